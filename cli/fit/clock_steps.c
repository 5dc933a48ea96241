#include "clock_steps.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"
#include "daemon/estimator/knot_maker.h"

#define LEAST_LIFETIME_NS (10 * NS_PER_S)
/* With fewer, any value could too easily pass for the usual move. */
#define LEAST_INTERVALS_PER_WRAP 16

static double wrap_ns(const struct clock_steps *steps)
{
	return (double)counter_mask(steps->last.bits) * slope_to_double(steps->last.raw_slope);
}

/* Whether a reading is where the knot @last says it would be, so that it is only out of order. */
static bool is_on_line(const struct clock_steps *steps, const struct knot *last,
		       const struct timesync_reading *reading)
{
	uint64_t mask = counter_mask(last->bits);
	double tick_ns = slope_to_double(last->raw_slope);
	double span_ns = (double)(reading->after_ns - last->realtime_ns);
	double moved = (double)(int64_t)((reading->ticks - last->ticks) & mask);
	double gain_ns = remainder(moved - span_ns / tick_ns, (double)mask + 1) * tick_ns;
	double bracket_ns = (double)(reading->after_ns - reading->before_ns);

	/* The margins of a counter that may stand still are room to lag, not to gain. */
	if (last->spread_ppb == SPREAD_UNKNOWN_PPB &&
	    span_ns + gain_ns > (1 + MOST_RC_ERROR) * MAX(span_ns, 0) + bracket_ns +
					last->bracket_ns + 2 * tick_ns)
		return false;
	/* Far enough away, a counter that wraps would fit by chance. */
	return (mask == UINT64_MAX || fabs(span_ns) < (double)steps->lifetime_ns) &&
	       fabs(gain_ns) <=
		       bracket_ns + last->early_ns + last->late_ns + MOST_WANDER * fabs(span_ns);
}

/*
 * Order proves nothing of a counter that wraps within a few bursts. If a burst of one comes early
 * and off its line, the times before it may have been shown twice, unless false replies have ended.
 */
static bool may_hide_step(const struct clock_steps *steps, const struct timesync_reading *first)
{
	const int64_t *ns = steps->intervals_ns;
	double least_ns = (double)MIN(ns[0], MIN(ns[1], ns[2]));

	return steps->last.spread_ppb != SPREAD_UNKNOWN_PPB && wrap_ns(steps) < 4 * least_ns &&
	       (double)(first->after_ns - steps->last_ns) < 0.75 * least_ns &&
	       !(steps->former.epoch && is_on_line(steps, &steps->former, first));
}

/* One that wraps may have gone round while the logger slept, unless it moved as it usually does. */
static double longest_measured_ns(const struct clock_steps *steps)
{
	const int64_t *ns = steps->intervals_ns;
	double most_ns = 1.25 * (double)MAX(ns[0], MAX(ns[1], ns[2]));

	if (steps->last.bits == 64)
		return (double)steps->lifetime_ns;
	return wrap_ns(steps) > LEAST_INTERVALS_PER_WRAP * most_ns ? most_ns : 0;
}

enum clock_step clock_steps_find(struct clock_steps *steps, const struct timesync_reading *first,
				 const struct timesync_reading *next)
{
	const struct knot *last = &steps->last;
	int64_t middle_ns = first->before_ns + (first->after_ns - first->before_ns) / 2;
	double counted_ns;
	bool is_measured;

	if (!last->epoch || (first->after_ns >= steps->last_ns && !may_hide_step(steps, first)))
		return CLOCK_STEP_NONE;
	/* One burst with a false time is no step. */
	if (!next || is_on_line(steps, last, first) || is_on_line(steps, last, next))
		return CLOCK_STEP_NONE;
	counted_ns = (double)((first->ticks - last->ticks) & counter_mask(last->bits)) *
		     slope_to_double(last->raw_slope);
	is_measured =
		last->lifetime_ms && counted_ns > 0 && counted_ns <= longest_measured_ns(steps);
	/* Failing that, the gap is given two of the usual intervals. */
	steps->shift_ns = last->raw_ns +
			  (is_measured ? (int64_t)counted_ns : steps->lifetime_ns / 5) - middle_ns;
	steps->last.realtime_ns = last->raw_ns - steps->shift_ns;
	steps->last_ns = first->before_ns;
	steps->intervals_ns[0] = 0;
	return is_measured ? CLOCK_STEP_MEASURED : CLOCK_STEP_UNMEASURED;
}

void clock_steps_note_knot(struct clock_steps *steps, const struct knot *knot,
			   const struct timesync_reading *reading)
{
	steps->intervals_ns[2] = steps->intervals_ns[1];
	steps->intervals_ns[1] = steps->intervals_ns[0];
	steps->intervals_ns[0] = steps->last.epoch ? knot->raw_ns - steps->last.raw_ns : 0;
	if (steps->last.epoch && !is_on_line(steps, &steps->last, reading))
		steps->former = steps->last;
	steps->last = *knot;
	steps->last_ns = reading->before_ns;
	if (knot->lifetime_ms || !steps->lifetime_ns)
		steps->lifetime_ns = MAX(knot->lifetime_ms * NS_PER_MS, LEAST_LIFETIME_NS);
}
