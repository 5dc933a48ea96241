/* Copies a trace with new times in the places that evidence_read() kept, and a mark. */
#pragma once

#include "cli/io/json.h"
#include "cli/trace/evidence/evidence.h"

struct time_edits {
	/* Changes the two times, or leaves them. Returns 0, or a failure that it has reported. */
	int (*edit)(void *context, const struct time_place *place, int64_t *start_ns,
		    int64_t *end_ns);
	/* The mark is a key of the trace's object, or in a bare array a last metadata event. It
	 * holds what write_mark() adds to an open object. With no name there is none. */
	const char *mark;
	void (*write_mark)(void *context, struct json *json);
	void *context;
};

int time_edits_write(const struct time_edits *edits, struct evidence *evidence,
		     struct trace_source *source, struct output *output);
