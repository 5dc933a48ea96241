/* Reading a timeline in order. */
#pragma once

#include "view.h"

/* Reads at least one and up to @count knots from @position, which must lie in the view, without
 * filling the knot cache. Returns how many, or an error. */
ssize_t history_read_knots(struct view *view, uint64_t position, struct knot *out, size_t count);

/* The first position whose CLOCK_REALTIME is not before @ns, and the position after the last whose
 * time is not after it. They differ by more than one only where the clock was stepped back. */
int history_find_time(struct view *view, int64_t ns, uint64_t *first_at, uint64_t *end_at);

/* @previous is NULL if there is none. */
void history_describe_knot(const struct view *view, uint64_t position, const struct knot *previous,
			   const struct knot *knot, struct timesync_dev_time_info *out);
/* Reads no knot before the position @first, and so sees no clock step that only those show. */
int history_describe_newest(struct view *view, uint64_t first, struct timesync_dev_time_info *out);
