/* Decides which epoch, and which wrap of the counter, a caller's ticks belong to. */
#pragma once

#include "query.h"
#include "segment.h"

/* The segment is in the caller's own tick values, and covers only those that place the same way. */
int locate_ticks(struct view *view, const struct request *request, uint64_t ticks,
		 struct placement *out);

/* The reverse: the counter's value at a time on the request's clock. */
int locate_time(struct view *view, const struct request *request, int64_t ns, uint64_t *ticks);

/* Opens a view and places one value, following the daemon to a new page if that helps. */
int locate_for_device(struct timesync_device *device, uint64_t ticks,
		      const struct timesync_query *query, struct view *view, struct placement *out);
