/* Reads the counter's value from a cell of a table. */
#pragma once

#include "table_options.h"

struct table_count {
	uint64_t ticks;
	int64_t doubt_ns; /* how far that may be from the counter's own, if the cell has a time */
};

/* Returns NULL, or what is wrong. */
const char *table_count_parse(const char *text, size_t length, const struct table_options *options,
			      char other_point, struct table_count *out);
