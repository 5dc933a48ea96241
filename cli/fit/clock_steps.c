#include "clock_steps.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"
#include "lib/base/util.h"

/* With fewer, a reset could too easily pass for a step. */
#define LEAST_INTERVALS_PER_WRAP 16

static double usual_interval_ns(const struct clock_steps *clock_steps)
{
	const int64_t *ns = clock_steps->intervals_ns;

	return (double)CLAMP(ns[0], MIN(ns[1], ns[2]), MAX(ns[1], ns[2]));
}

static void note_interval(struct clock_steps *clock_steps, int64_t ns)
{
	for (size_t i = RECENT_INTERVALS - 1; i > 0; i--)
		clock_steps->intervals_ns[i] =
			clock_steps->intervals_ns[0] ? clock_steps->intervals_ns[i - 1] : ns;
	clock_steps->intervals_ns[0] = ns;
}

static double counted_ns(const struct knot *from, uint64_t ticks)
{
	return (double)ticks * slope_to_double(from->raw_slope);
}

static bool keeps_interval(const struct clock_steps *clock_steps, double elapsed_ns, size_t bursts,
			   double within_ns)
{
	double interval_ns = usual_interval_ns(clock_steps);

	return fabs(elapsed_ns - (double)bursts * interval_ns) < MIN(within_ns, interval_ns / 4);
}

bool clock_steps_is_one_interval(const struct clock_steps *clock_steps, uint64_t ticks)
{
	return usual_interval_ns(clock_steps) > 2 * TRACKER_MIN_PERIOD_NS &&
	       keeps_interval(clock_steps, counted_ns(&clock_steps->last, ticks), 1, INFINITY);
}

/* How far the truth may be from a knot's forecast. */
static double forecast_doubt_ns(const struct knot *knot, double age_ns)
{
	return age_ns * (knot->spread_ppb + knot->wander_ppb * age_ns / 2e9) / 1e9;
}

static bool have_one_rate(const struct knot *a, const struct knot *b)
{
	double change = slope_to_double(a->raw_slope) / slope_to_double(b->raw_slope) - 1;

	return fabs(change) <= ((double)a->spread_ppb + b->spread_ppb) / 1e9 + MOST_WANDER;
}

/* Bursts come at a steady beat, so whichever of the two clocks missed it is the one that jumped. */
static bool host_stepped(const struct clock_steps *clock_steps, const struct knot *knot,
			 uint64_t ticks, size_t bursts)
{
	const struct knot *last = &clock_steps->last;
	double elapsed_ns = counted_ns(last, ticks), interval_ns = usual_interval_ns(clock_steps);
	double step_ns = (double)(knot->realtime_ns - last->realtime_ns) - elapsed_ns;
	double usual_ns = (double)bursts * interval_ns;

	if (!have_one_rate(last, knot) ||
	    counted_ns(last, counter_mask(knot->bits)) < LEAST_INTERVALS_PER_WRAP * interval_ns)
		return false;
	if (clock_steps->time_ran_back)
		return elapsed_ns < usual_ns + last->lifetime_ms * 1e6;
	/* A step within a burst cuts it in two. */
	if (bursts == 1 && elapsed_ns < TRACKER_MIN_PERIOD_NS / 2.0 && step_ns > 2 * elapsed_ns)
		return true;
	/* A long leap shows even if the beat is uneven. */
	if (knot->bits == 64 && elapsed_ns < 3 * usual_ns && step_ns > 3 * usual_ns)
		return true;
	return keeps_interval(clock_steps, elapsed_ns, bursts, fabs(step_ns) / 2);
}

/* After false readings have been taken out: the ticks since the last knot, or 0 if it broke. */
static uint64_t ticks_if_in_line(const struct knot *last, const struct knot *knot)
{
	int64_t span_ns = knot->realtime_ns - last->realtime_ns;
	uint64_t mask = counter_mask(knot->bits);
	double slack_ns = forecast_doubt_ns(last, (double)span_ns) + last->early_ns +
			  last->late_ns + knot->early_ns + knot->late_ns;
	uint64_t least, ticks;

	if ((double)span_ns <= slack_ns || 100 * slack_ns > counted_ns(last, mask))
		return 0;
	least = slope_ticks_in(last->raw_slope, (uint64_t)((double)span_ns - slack_ns));
	ticks = least + ((knot->ticks - last->ticks - least) & mask);
	return ticks >= least && counted_ns(last, ticks) <= (double)span_ns + slack_ns ? ticks : 0;
}

/* Sets the shifts for a new epoch of the tracker's. Returns whether the last epoch goes on. */
static bool join(struct clock_steps *clock_steps, struct knot *knot, size_t bursts,
		 bool follows_retraction)
{
	const struct knot *last = &clock_steps->last;
	uint64_t ticks = follows_retraction ? ticks_if_in_line(last, knot) : 0;
	int64_t span_ns = knot->realtime_ns - last->realtime_ns;

	if (ticks) {
		/* The false readings may also have been a step of the clock that was undone. */
		knot->bow_ns = (uint64_t)ceil(
			wander_bow_ns(MAX(last->wander_ppb, knot->wander_ppb) / 1e9, span_ns) +
			(clock_steps->break_ns < (double)span_ns ? clock_steps->break_ns : 0));
	} else {
		ticks = (knot->ticks - last->ticks) & counter_mask(knot->bits);
		if (!ticks || follows_retraction || (knot->flags & KNOT_AFTER_PAUSE) ||
		    !host_stepped(clock_steps, knot, ticks, bursts))
			return false;
		/* Only the counter says how long this took. */
		span_ns = (int64_t)ceil(counted_ns(last, ticks));
		knot->bow_ns = (uint64_t)ceil(forecast_doubt_ns(last, (double)span_ns)) + 1;
	}
	clock_steps->shift_ticks = last->ticks + ticks - knot->ticks;
	clock_steps->shift_ns = last->raw_ns + span_ns - knot->raw_ns;
	return last->ticks + ticks > last->ticks;
}

static double size_of_break_ns(const struct knot *last, const struct knot *knot)
{
	double span_ns = (double)(knot->realtime_ns - last->realtime_ns);
	double miss_ns = counted_ns(last, knot->ticks - last->ticks) - span_ns;

	if (knot->ticks < last->ticks)
		miss_ns = -counted_ns(last, last->ticks - knot->ticks) - span_ns;
	return fabs(remainder(miss_ns, counted_ns(last, counter_mask(knot->bits)))) +
	       forecast_doubt_ns(last, fabs(span_ns)) + knot->early_ns + knot->late_ns;
}

/* How much longer than the clock shows a break may have lasted. Bounds in the gap allow for it. */
static int64_t hidden_step_back_ns(const struct clock_steps *clock_steps, const struct knot *knot,
				   size_t bursts)
{
	const struct knot *last = &clock_steps->last;
	double span_ns = (double)(knot->realtime_ns - last->realtime_ns);
	double longest_ns = (double)bursts * usual_interval_ns(clock_steps);
	/* A little less, so that neither epoch reaches the other's knots. */
	double elapsed_ns = 0.99 * counted_ns(last, knot->ticks - last->ticks);

	if (knot->bits == 64 && elapsed_ns < NS_PER_DAY && have_one_rate(last, knot))
		longest_ns = MAX(longest_ns, elapsed_ns);
	return longest_ns > 1.1 * span_ns ? (int64_t)(MIN(longest_ns, 0x1p60) - span_ns) : 0;
}

static void clock_steps_knot(struct clock_steps *clock_steps, struct knot *knot, size_t bursts,
			     bool follows_retraction)
{
	const struct knot *last = &clock_steps->last;
	uint32_t epoch = last->epoch;

	if (knot->epoch != clock_steps->tracker_epoch) {
		clock_steps->tracker_epoch = knot->epoch;
		clock_steps->former = *last;
		if (!epoch || !join(clock_steps, knot, bursts, follows_retraction)) {
			clock_steps->shift_ticks = knot->bow_ns = 0;
			clock_steps->shift_ns =
				last->raw_ns - last->realtime_ns +
				(epoch ? hidden_step_back_ns(clock_steps, knot, bursts) : 0);
			clock_steps->break_ns = epoch ? size_of_break_ns(last, knot) : 0;
			epoch++;
		}
		clock_steps->follows_step = epoch == last->epoch && !follows_retraction;
	} else if (bursts == 1) {
		note_interval(clock_steps, knot->realtime_ns - last->realtime_ns);
	}
	knot->epoch = epoch;
	knot->ticks += clock_steps->shift_ticks;
	knot->raw_ns += clock_steps->shift_ns;
	knot->monotonic_ns += clock_steps->shift_ns;
	knot_link(knot, last);
	clock_steps->last = *knot;
}

void clock_steps_result(struct clock_steps *clock_steps, struct tracker_result *result)
{
	clock_steps->bursts++;
	if (!result->knot_count)
		return;
	/* To the tracker, a step that is undone looks like a spell of false readings. */
	if (result->retract_count && clock_steps->follows_step) {
		result->retract_count = 0;
		result->notice = NULL;
	}
	/* Only whole epochs of the tracker's are ever retracted. */
	if (result->retract_count)
		clock_steps->last = clock_steps->former;
	for (size_t i = 0; i < result->knot_count; i++)
		clock_steps_knot(clock_steps, &result->knots[i],
				 i ? 1 : clock_steps->bursts + 1 - result->knot_count,
				 result->retract_count > 0);
	clock_steps->bursts = 0;
	clock_steps->time_ran_back = false;
}
