/* Pairs the ends of a trace's flows, in whichever order they come, and sums up the backward ones.
 */
#pragma once

#include "cli/trace/io/reader.h"
#include "cli/trace/io/table.h"

#define FLOW_ID_SHOWN_BYTES 64

struct flow_category {
	uint64_t flows, backward_flows;
	int64_t worst_ns; /* how long before its start a flow ends; the rest describe that flow */
	char worst_id[FLOW_ID_SHOWN_BYTES];
	uint64_t worst_line;
};

struct flow_process {
	int64_t shift_ns; /* the worst of the backward flows that end in it */
	int64_t room_ns; /* the shortest of the flows that leave it, if has_room */
	bool has_room;
};

struct trace_flows {
	struct trace_table categories; /* of struct flow_category, by name */
	struct trace_table processes; /* of struct flow_process, by pid */
	uint64_t unmatched; /* flows with one end only */
	const char *input_name;
	struct trace_table open;
	struct trace_table
		late_steps; /* keys whose flows a second pass keeps open for their steps */
	struct byte_buffer key;
};

/* Reads the trace. Release @flows even if that fails. */
int trace_flows_read(const char *path, struct trace_flows *flows, struct trace_summary *summary);
void trace_flows_release(struct trace_flows *flows);
