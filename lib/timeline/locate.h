/* Decides which epoch, and which wrap of the counter, a caller's ticks belong to. */
#pragma once

#include "query.h"
#include "segment.h"

/* The segment is in the caller's own tick values, and covers only those that place the same way. */
int locate_ticks(struct view *view, const struct query *query, uint64_t ticks,
		 struct placement *out);

/* The reverse: the counter's value at a time on the query's clock. */
int locate_time(struct view *view, const struct query *query, int64_t ns, uint64_t *ticks);
