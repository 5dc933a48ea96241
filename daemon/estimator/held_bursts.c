#include "held_bursts.h"

#include <math.h>
#include <string.h>

#include "lib/base/util.h"

/* Bursts must be this many brackets apart to give a rate worth having. */
#define LEAST_BASELINE_BRACKETS 10
#define MOST_RATE_RATIO 1.5 /* a rate that is known less well cannot count wraps */
#define MOST_GAP_RATIO 60
/* The rate sharpens the intervals, and they sharpen the rate. */
#define PASSES 4
#define MOST_BENDS MOST_HELD /* one false burst spoils each triple that it is in */

/* What a slope can hold, with room for the host's slew. */
static const struct rate_range any_rate = { 2e-3, 1.5e9 };

static struct rate_range rate_around(double ns_per_tick, double factor)
{
	return (struct rate_range){ ns_per_tick / factor, ns_per_tick * factor };
}

/* Rough, but it counts the wraps of a narrow counter whose nominal rate is far out. */
static struct rate_range rate_within(const struct raw_burst *raw, const struct counter_shape *shape)
{
	const struct timesync_reading *first = raw->readings;
	const struct timesync_reading *last = first + raw->count - 1;
	double ticks = (double)((last->ticks - first->ticks) & shape->mask);
	double step = (double)shape->step_ticks;

	if (ticks <= step)
		return any_rate;
	return (struct rate_range){ (double)(last->before_ns - first->after_ns) / (ticks + step),
				    (double)(last->after_ns - first->before_ns) / (ticks - step) };
}

static bool is_new_speed(const struct expectation *expected, struct rate_range rate)
{
	if (!expected->known_rate)
		return false;
	rate = rate_overlap(rate, rate_widen(*expected->known_rate, MOST_WANDER));
	return rate.least > rate.most;
}

/* Vets each burst at @rate, and counts the wraps between them at @hint. */
static bool vet_in_a_row(const struct raw_burst *raws, const struct expectation *expected,
			 struct rate_range hint, struct rate_range rate, struct agreement *out)
{
	for (size_t i = 0; i < out->count; i++) {
		struct vetted_burst *burst = &out->bursts[i];
		struct burst_interval interval;

		if (!burst_vet(&raws[i], &expected->shape, rate, burst))
			return false;
		/* The speed may have changed in the middle of the first burst that shows it. */
		if (i == 0 && is_new_speed(expected, rate)) {
			struct raw_burst last = { .host = burst->host,
						  .count = 1,
						  .readings = {
							  burst->readings[burst->count - 1] } };

			if (!burst_vet(&last, &expected->shape, rate, burst))
				return false;
		}
		if (i == 0)
			continue;
		interval = burst->interval;
		if (!interval_count_wraps(&burst[-1].interval, &interval, expected->shape.mask,
					  hint) ||
		    interval.ticks == burst[-1].interval.ticks)
			return false;
		burst_renumber(burst, interval.ticks);
	}
	return true;
}

static struct rate_range rate_across(const struct burst_interval *first,
				     const struct burst_interval *last, double wander)
{
	double change = wander_over(wander, last->latest_ns - first->earliest_ns);

	return rate_overlap(rate_widen(interval_mean_rate(first, last), change), any_rate);
}

/* Across a gap far longer than the next, the allowance would let a counter that restarted pass. */
static bool may_span_restart(const struct agreement *agreement)
{
	const struct vetted_burst *bursts = agreement->bursts;
	int64_t first_ns = bursts[1].interval.latest_ns - bursts[0].interval.latest_ns;
	int64_t second_ns = bursts[2].interval.latest_ns - bursts[1].interval.latest_ns;
	struct rate_range shared = rate_overlap(
		rate_widen(interval_mean_rate(&bursts[0].interval, &bursts[1].interval),
			   CRYSTAL_TOLERANCE),
		interval_mean_rate(&bursts[1].interval, &bursts[2].interval));

	return MAX(first_ns, second_ns) / MOST_GAP_RATIO >
		       MAX(MIN(first_ns, second_ns), NS_PER_S) &&
	       shared.least > shared.most;
}

/* The hint only finds the counter. What is then known of the rate comes from the brackets alone. */
static bool measure(const struct raw_burst *raws, size_t count, const struct expectation *expected,
		    struct rate_range hint, struct agreement *out)
{
	struct rate_range rate = hint = rate_overlap(hint, any_rate);

	out->count = count;
	for (int pass = 0; pass < PASSES; pass++) {
		if (rate.least > rate.most || !vet_in_a_row(raws, expected, hint, rate, out))
			return false;
		rate = rate_across(&out->bursts[0].interval, &out->bursts[count - 1].interval,
				   expected->wander);
	}
	return rate.least <= rate.most && rate.most <= MOST_RATE_RATIO * rate.least &&
	       (count < MOST_HELD || !may_span_restart(out));
}

bool agreement_line_up(struct agreement *agreement, double wander)
{
	const struct burst_interval *first = &agreement->bursts[0].interval;
	const struct burst_interval *last = &agreement->bursts[agreement->count - 1].interval;

	agreement->wander = wander;
	rate_bounds_begin(&agreement->bounds, wander, first, rate_across(first, last, wander));
	for (size_t i = 1; i < agreement->count; i++) {
		struct burst_interval interval = agreement->bursts[i].interval;

		if (!rate_bounds_place(&agreement->bounds, wander, UINT64_MAX, &interval) ||
		    !rate_bounds_advance(&agreement->bounds, wander, &interval))
			return false;
	}
	return true;
}

void agreement_renumber(struct agreement *agreement, uint64_t shift_ticks)
{
	for (size_t i = 0; i < agreement->count; i++)
		burst_renumber(&agreement->bursts[i],
			       agreement->bursts[i].interval.ticks + shift_ticks);
	rate_bounds_renumber(&agreement->bounds, shift_ticks);
}

/* Any two points lie on a line, so two bursts agree only at a rate that was expected. */
static bool two_agree(const struct raw_burst pair[2], const struct expectation *expected,
		      struct agreement *out)
{
	struct rate_range hint = expected->known_rate ? *expected->known_rate :
							rate_around(expected->nominal_ns_per_tick,
								    1 + CRYSTAL_TOLERANCE);

	return measure(pair, 2, expected, hint, out) && agreement_line_up(out, expected->wander);
}

/* For a rate that was given in the wrong unit. It is too weak a hint to count wraps by. */
static struct rate_range rate_in_other_unit(const struct held_bursts *held,
					    const struct expectation *expected, double factor)
{
	struct rate_range rate = rate_around(expected->nominal_ns_per_tick * factor, 1.02);
	int64_t span_ns = held->bursts[MOST_HELD - 1].readings[0].after_ns -
			  held->bursts[0].readings[0].before_ns;

	return (double)span_ns < (double)expected->shape.mask * rate.least ? rate : any_rate;
}

static bool measure_three(const struct held_bursts *held, const struct expectation *expected,
			  struct agreement *out)
{
	double nominal = expected->nominal_ns_per_tick;
	double believed = expected->known_rate ? rate_middle(*expected->known_rate) : nominal;
	/* From the likeliest down. A narrow counter's wraps cannot be counted with a wide one. */
	const struct rate_range hints[] = {
		rate_around(believed, 1 + MOST_WANDER),
		rate_around(believed, 1.02),
		rate_within(&held->bursts[MOST_HELD - 1], &expected->shape),
		rate_around(believed, 4),
		rate_around(nominal, 1.02),
		any_rate,
		rate_in_other_unit(held, expected, 1e3),
		rate_in_other_unit(held, expected, 1e-3),
		/* A dip may have set the rate that is believed. */
		rate_around(nominal, 1 + CRYSTAL_TOLERANCE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		if (measure(held->bursts, MOST_HELD, expected, hints[i], out))
			return true;
	return false;
}

static double least_wander(struct agreement *agreement, double wander)
{
	while (!agreement_line_up(agreement, wander))
		if ((wander *= 2) > MOST_WANDER)
			return INFINITY;
	return wander;
}

double held_wander_needed(const struct held_bursts *held, const struct expectation *expected,
			  struct agreement *out)
{
	/* Order has counted the wraps of such a counter already, however slowly it runs. */
	struct rate_range slower = { expected->nominal_ns_per_tick, any_rate.most };

	assert(held->count == MOST_HELD);
	if (!measure_three(held, expected, out) &&
	    !measure(held->bursts, MOST_HELD, expected, slower, out))
		return INFINITY;
	return least_wander(out, expected->wander);
}

/* One false burst bends a line too, so the allowance is doubted only when that keeps happening. */
static bool three_agree(struct held_bursts *held, const struct expectation *expected,
			struct agreement *out)
{
	double needed;

	if (!measure_three(held, expected, out))
		return false;
	needed = least_wander(out, expected->wander);
	if (needed == expected->wander)
		return true;
	held->has_bent = true;
	held->most_needed = MAX(held->most_needed, needed);
	return held->bends++ >= MOST_BENDS && isfinite(held->most_needed) &&
	       agreement_line_up(out, WANDER_MARGIN * held->most_needed);
}

/* A false burst need not cost the true one before it, unless the oscillator may be the cause. */
static bool outer_two_agree(const struct held_bursts *held, const struct expectation *expected,
			    struct agreement *out)
{
	struct raw_burst pair[2];

	if (held->needs_third || held->bends || expected->known_rate)
		return false;
	pair[0] = held->bursts[0];
	pair[1] = held->bursts[MOST_HELD - 1];
	return two_agree(pair, expected, out);
}

bool held_add(struct held_bursts *held, const struct raw_burst *raw,
	      const struct expectation *expected)
{
	if (held->count) {
		const struct raw_burst *newest = &held->bursts[held->count - 1];
		double step_ns = (double)expected->shape.step_ticks * expected->nominal_ns_per_tick;
		double old_ns = (double)raw_burst_narrowest_ns(newest) + step_ns;
		double new_ns = (double)raw_burst_narrowest_ns(raw) + step_ns;
		int64_t apart_ns = raw_burst_last(raw)->after_ns - raw_burst_last(newest)->after_ns;

		if (apart_ns < 0) {
			held->count = 0;
		} else if ((double)apart_ns < LEAST_BASELINE_BRACKETS * (old_ns + new_ns)) {
			if (4 * new_ns > old_ns) {
				held->spare_readings += raw->count;
				return false;
			}
			held_wait(held);
		}
	}
	if (held->count == MOST_HELD)
		memmove(held->bursts, held->bursts + 1, --held->count * sizeof(*raw));
	held->bursts[held->count++] = *raw;
	return true;
}

bool held_agree(struct held_bursts *held, const struct expectation *expected, struct agreement *out)
{
	if (held->count < 2)
		return false;
	/* Wide brackets may let just the last two pass for the nominal rate. */
	if (held->count == MOST_HELD && !expected->known_rate &&
	    measure_three(held, expected, out) && agreement_line_up(out, expected->wander))
		return true;
	if (!held->needs_third && two_agree(&held->bursts[held->count - 2], expected, out))
		return true;
	return held->count == MOST_HELD &&
	       (three_agree(held, expected, out) || outer_two_agree(held, expected, out));
}

static double rough_ns_per_tick(const struct raw_burst *from, const struct raw_burst *to)
{
	const struct timesync_reading *a = raw_burst_last(from), *b = raw_burst_last(to);

	return (double)(b->after_ns - a->after_ns) / (double)MAX(b->ticks - a->ticks, 1);
}

double held_rough_ns_per_tick(const struct held_bursts *held, const struct raw_burst *next,
			      double otherwise)
{
	const struct raw_burst *end = held->bursts + held->count;
	double before, after;

	if (held->count < 2)
		return otherwise;
	before = rough_ns_per_tick(end - 2, end - 1);
	after = rough_ns_per_tick(end - 1, next);
	return after >= any_rate.least && after <= any_rate.most && fabs(before / after - 1) < 0.1 ?
		       after :
		       otherwise;
}

void held_wait(struct held_bursts *held)
{
	held->spare_readings += held->bursts[--held->count].count;
}

void held_keep_newest(struct held_bursts *held)
{
	held->bursts[0] = held->bursts[held->count - 1];
	held->count = 1;
}

size_t held_readings(const struct held_bursts *held)
{
	size_t readings = 0;

	for (size_t i = 0; i < held->count; i++)
		readings += held->bursts[i].count;
	return readings;
}

void held_clear(struct held_bursts *held)
{
	held->count = 0;
	held->bends = 0;
	held->most_needed = 0;
}
