#include "clock_steps.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"

#define LEAST_LIFETIME_NS (10 * NS_PER_S)

/* Whether a reading is where the last knot says it would be, so that it is only out of order. */
static bool is_on_line(const struct clock_steps *steps, const struct timesync_reading *reading)
{
	const struct knot *last = &steps->last;
	uint64_t mask = counter_mask(last->bits);
	double tick_ns = slope_to_double(last->raw_slope);
	double span_ns = (double)(reading->after_ns - last->realtime_ns);
	double moved = (double)(int64_t)((reading->ticks - last->ticks) & mask);
	double off_ns = remainder(moved - span_ns / tick_ns, (double)mask + 1) * tick_ns;

	/* Far enough away, a counter that wraps would fit by chance. */
	return (mask == UINT64_MAX || fabs(span_ns) < (double)steps->lifetime_ns) &&
	       fabs(off_ns) <= (double)(reading->after_ns - reading->before_ns) + last->early_ns +
				       last->late_ns + MOST_WANDER * fabs(span_ns);
}

enum clock_step clock_steps_find(struct clock_steps *steps, const struct timesync_reading *first,
				 const struct timesync_reading *next)
{
	const struct knot *last = &steps->last;
	double counted_ns = (double)(first->ticks - last->ticks) * slope_to_double(last->raw_slope);
	bool is_measured;

	/* One burst with a false time is no step. */
	if (!last->epoch || first->after_ns >= steps->last_ns || !next ||
	    is_on_line(steps, first) || is_on_line(steps, next))
		return CLOCK_STEP_NONE;
	/* One that wraps may have gone round any number of times while the logger slept. */
	is_measured = last->bits == 64 && last->lifetime_ms && first->ticks > last->ticks &&
		      counted_ns <= (double)steps->lifetime_ns;
	steps->shift_ns = last->raw_ns + (is_measured ? (int64_t)counted_ns : steps->lifetime_ns) -
			  first->before_ns;
	steps->last.realtime_ns = last->raw_ns - steps->shift_ns;
	steps->last_ns = first->before_ns;
	return is_measured ? CLOCK_STEP_MEASURED : CLOCK_STEP_UNMEASURED;
}

void clock_steps_note_knot(struct clock_steps *steps, const struct knot *knot,
			   const struct timesync_reading *reading)
{
	steps->last = *knot;
	steps->last_ns = reading->before_ns;
	if (knot->lifetime_ms || !steps->lifetime_ns)
		steps->lifetime_ns = MAX(knot->lifetime_ms * NS_PER_MS, LEAST_LIFETIME_NS);
}
