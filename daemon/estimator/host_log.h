/*
 * What the host's clocks did against CLOCK_MONOTONIC_RAW since a device's last knot, and how far
 * they may have strayed between the samples. Rates are fractions.
 */
#pragma once

#include "tracker_types.h"
#include "lib/base/util.h"

#define HOST_LOG_POINTS 16
#define LATEST_PUSH_NS (6 * NS_PER_S) /* the daemon refuses pushes older than five */
/* The kernel's limits added up: tick 10%, the PLL an eighth, frequency and adjtime 500 ppm each. */
#define MOST_SLEW 0.23
#define ADJTIME_SLEW 500e-6
/* The kernel steers by switching between neighbouring multipliers, this far apart. */
#define DITHER 200e-9

/* One sample, and the span that ends with it. */
struct host_point {
	int64_t raw_ns;
	int64_t gain_ns; /* CLOCK_MONOTONIC - CLOCK_MONOTONIC_RAW */
	double doubt_ns;
	double slew;
	double slew_doubt;
	int64_t small_steps_ns; /* the sizes of all small steps so far, added up */
	double bow_ns; /* how far the gain may have been from a straight line across the span */
	double swing; /* how far the slew may have been from @slew during it */
};

/* An offset between clocks, which changes only when a sample proves that it has. */
struct host_offset {
	int64_t ns;
	int64_t doubt_ns;
};

/* All zero to begin. */
struct host_log {
	size_t count;
	struct host_point points[HOST_LOG_POINTS];
	struct host_offset realtime;
	struct host_offset boottime;
	uint64_t stepped_ns;
	int64_t small_steps_ns;
	int64_t step_ns; /* the last large step, or 0 if several came close together */
	int64_t step_seen_ns; /* CLOCK_MONOTONIC of the first sample after it */
	bool has_gained; /* the two clocks have been seen apart */
	bool kernel_is_silent; /* about its slew */
	double slew_noise; /* of the last measurement, while it is */
	double hidden_slew; /* measured, on top of what the kernel reports */
	double lingering_doubt;
	int64_t lingers_until_ns;
};

/* Starts from where an earlier run of the daemon left off. */
void host_log_resume(struct host_log *log, const struct knot *last);
/* Samples further apart than @watch_ns say nothing about the time between them. */
void host_log_add(struct host_log *log, const struct host_sample *sample, int64_t watch_ns);
void host_log_forget_before(struct host_log *log, int64_t raw_ns);

/* How far CLOCK_MONOTONIC may have been from the straight line between two knots. */
double host_log_bow_ns(const struct host_log *log, const struct knot *from, const struct knot *to);

static inline const struct host_point *host_log_newest(const struct host_log *log)
{
	return &log->points[log->count - 1];
}

/*
 * In gVisor CLOCK_MONOTONIC_RAW is another name for CLOCK_MONOTONIC, and adjtimex() is refused.
 * Slews then show only in the device's readings.
 */
static inline bool host_log_raw_is_slewed(const struct host_log *log)
{
	return log->kernel_is_silent && !log->has_gained;
}

/* How far @point lies above the line through @origin. */
static inline double host_height_ns(const struct host_point *point, const struct host_point *origin,
				    double slope)
{
	return (double)(point->gain_ns - origin->gain_ns) -
	       (double)(point->raw_ns - origin->raw_ns) * slope;
}
