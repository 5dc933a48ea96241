/* Moves a burst's readings from CLOCK_REALTIME to CLOCK_MONOTONIC_RAW, widening them for doubt. */
#pragma once

#include "host_log.h"

/* The host's clocks around one burst, as a straight line. Rates are fractions. */
struct host_view {
	int64_t raw_ns;
	int64_t monotonic_ns;
	int64_t realtime_offset_ns;
	int64_t boottime_offset_ns;
	uint64_t stepped_ns; /* the sizes of all steps so far, added up */
	double slew;
	double spread; /* how far the true slew may be from that */
};

/* A burst's readings on CLOCK_MONOTONIC_RAW. There is at least one. */
struct raw_burst {
	struct host_view host;
	size_t count;
	struct timesync_reading readings[TIMESYNC_MAX_BURST];
	bool had_no_width; /* the last bracket, as it was given */
};

/* Call after logging the burst's samples. Fails if no reading's time can be trusted. */
bool raw_burst_take(const struct host_log *log, const struct burst *burst, enum tracker_mode mode,
		    uint64_t mask, struct raw_burst *out);
const struct timesync_reading *narrowest_reading(const struct timesync_reading *readings,
						 size_t count);
int64_t raw_burst_narrowest_ns(const struct raw_burst *raw);

static inline const struct timesync_reading *raw_burst_last(const struct raw_burst *raw)
{
	return &raw->readings[raw->count - 1];
}

int64_t host_view_monotonic_ns(const struct host_view *view, int64_t raw_ns);
/* Whether the host's clocks are still where @view says that they would be. */
bool host_view_holds(const struct host_view *view, const struct host_log *log);
