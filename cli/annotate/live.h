/* Places the stamps of a log that is being written now, by the time at which each line arrives. */
#pragma once

#include "line_stamp.h"
#include "cli/stamps/converter.h"

/* Start it as all zero, but for the first two. */
struct live_log {
	struct converter *converter;
	bool is_live; /* the lines at hand were stamped just before they arrived */
	bool saw_stamp;
	struct timesync_cursor cursor;
	int64_t arrival_realtime_ns;
	int64_t arrival_ns, last_ns; /* on the timeline's clock */
	int64_t next_settle_monotonic_ns;
	int64_t in_pace_since_monotonic_ns; /* 0 if the last stamps could not be live */
};

/* Call after each read, with a reader that stands at the first of its lines. */
void live_log_note_arrival(struct live_log *log, const struct stamp_finder *finder,
			   const struct line_reader *lines);

/* Returns NULL, or why there is no time. */
const char *live_log_convert(struct live_log *log, uint64_t ticks, struct timesync_time *out);
