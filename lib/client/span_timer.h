/* Gives stored spans and marks their times. Neighbours mostly share a segment, which it keeps. */
#pragma once

#include "lib/timeline/segment.h"

/* Set @view, and the rest to zero. */
struct span_timer {
	struct view *view;
	struct placement placement;
};

struct span_times {
	struct timesync_time begin; /* ns is INT64_MIN for ticks that have no time */
	struct timesync_time end;
	int64_t duration_ns; /* -1 unless both have one */
};

struct span_times span_times_unknown(uint32_t epoch);
/* Ticks with no time are no error; a failure to fetch knots is. */
int span_timer_convert(struct span_timer *timer, uint32_t epoch, uint64_t begin_ticks,
		       uint64_t length_ticks, struct span_times *out);
