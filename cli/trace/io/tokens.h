/* The reader's state, between what feeds yajl and what yajl calls back. */
#pragma once

#include <yajl/yajl_parse.h>

#include "reader.h"

#define MAX_ARG_KEY_BYTES 63

/* What the next value is, other than a field of an event. */
enum {
	KEY_OTHER = TRACE_FIELD_COUNT,
	KEY_ID2,
	KEY_ARGS,
	KEY_EVENTS,
	KEY_BASE,
	KEY_HOST_NAME,
	KEY_DISTRIBUTED,
	KEY_RANK,
};

struct trace_reader {
	const char *name;
	const struct trace_visitor *visitor;
	struct trace_summary *summary;
	yajl_handle parser;
	struct trace_event event;
	unsigned int depth; /* open objects and arrays */
	unsigned int event_depth; /* that of an event's keys while in the array of events, else 0 */
	unsigned int key;
	unsigned int parent_key, parent_depth; /* of the open object whose keys matter, if any */
	uint32_t args_by_length[MAX_ARG_KEY_BYTES + 1]; /* a bit for each of the visitor's rows */
	bool saw_events, saw_token, finishing;
	const char *chunk;
	uint64_t chunk_offset, token_chunk_offset;
	size_t counted; /* line is that of chunk[counted] */
	uint64_t line;
};

extern const yajl_callbacks tokens_callbacks;

/* Brings the line up to that of chunk[@up_to]. */
void tokens_count_lines(struct trace_reader *reader, size_t up_to);
/* Reports a problem at the present place. Returns 0, which is how a callback stops yajl. */
int tokens_refuse(struct trace_reader *reader, const char *problem);
