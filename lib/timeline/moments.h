/* Turns a time of the wall clock, which may have been stepped, into a query's moments. */
#pragma once

#include "query.h"

/* Every moment at which the wall clock may have shown the time; else the nearest that it came. */
int moments_find(struct view *view, int64_t realtime_ns, struct query *query);
/* For a live view. */
int moments_add_present(struct view *view, struct query *query);
