/* A trace that is read more than once. One that comes from a pipe is kept in a scratch file. */
#pragma once

#include "reader.h"

/* Start it as all zero, but for the path. */
struct trace_source {
	const char *path;
	const char *name; /* for messages; set by the first read */
	bool is_read_once; /* set it to spare a pipe's copy */
	FILE *copy;
};

/* As trace_read(). The first read's visitor must have no on_bytes(). */
int trace_source_read(struct trace_source *source, const struct trace_visitor *visitor,
		      struct trace_summary *summary);
/* Opens it from its start, after the first read. */
int trace_source_reopen(struct trace_source *source, struct input **out);
void trace_source_close(struct trace_source *source);
