/*
 * The best guess of a counter's phase and rate. It is given only readings that the tracker has
 * vetted, and bounds never depend on it.
 */
#pragma once

#include "read_path.h"
#include "timesync.h"

/* One burst of one epoch. Times are CLOCK_MONOTONIC_RAW, and ticks are extended to 64 bits. */
struct filter_burst {
	const struct timesync_reading *readings; /* in time order */
	size_t count;
	uint64_t step_ticks;
	uint64_t ticks; /* the last reading's */
	int64_t earliest_ns; /* the hard interval in which the counter reached @ticks */
	int64_t latest_ns;
	double ns_per_tick; /* the middle of the hard range of the rate, */
	double rate_doubt; /* and its half width as a fraction */
};

struct filter_estimate {
	int64_t ns; /* when the counter reached the burst's ticks; inside its hard interval */
	double ns_per_tick; /* the best rate to extrapolate with until the next burst */
	bool rate_is_moving; /* resyncing sooner would pay */
};

/* Phases are counted from the line through (ticks, origin_ns) with the slope ns_per_tick. */
struct filter {
	bool running; /* clear it to start afresh */
	uint64_t ticks;
	int64_t origin_ns;
	double ns_per_tick;
	double floor_ns;
	struct oscillator oscillator;
	struct path path;
};

/* Bursts may be 10 ms or hours apart. */
void filter_update(struct filter *filter, const struct filter_burst *burst,
		   struct filter_estimate *out);
