/*
 * Joins the epochs that the tracker finds in a log, where the counter did not in fact break. A log
 * has one clock, so to the tracker a step of that clock looks like a jump of the counter.
 */
#pragma once

#include "daemon/estimator/tracker.h"

#define RECENT_INTERVALS 3

/* All zero to begin. */
struct clock_steps {
	struct knot last; /* as given out */
	struct knot former; /* what that was before the tracker's present epoch */
	uint32_t tracker_epoch;
	bool follows_step; /* that epoch began at a step of the clock, */
	double break_ns; /* or else this far off the line before it */
	uint64_t shift_ticks; /* these two are added to the tracker's knots */
	int64_t shift_ns;
	int64_t intervals_ns[RECENT_INTERVALS]; /* between the latest bursts that made knots */
	size_t bursts; /* since the last knot's */
	bool time_ran_back; /* since the last knot; the caller sets it */
};

/* Rewrites the knots of each result. Retracted knots must be removed, not just marked. */
void clock_steps_result(struct clock_steps *clock_steps, struct tracker_result *result);

/* Whether the counter moved by as much as it usually does from one burst to the next. */
bool clock_steps_is_one_interval(const struct clock_steps *clock_steps, uint64_t ticks);
