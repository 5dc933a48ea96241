#include "held_bursts.h"

#include <math.h>
#include <string.h>

#include "lib/base/util.h"

/* Any two points lie on a line, so two bursts agree only at a rate that was expected. */
#define CRYSTAL_TOLERANCE 200e-6
/* Bursts must be this many brackets apart to give a rate worth having. */
#define LEAST_BASELINE_BRACKETS 10
#define MOST_RATE_RATIO 1.5
/* The rate sharpens the fixes, and they sharpen the rate. */
#define PASSES 4
#define BENDS_BEFORE_DOUBTING_THE_ALLOWANCE 3

/* What a slope can hold, with room for the host's slew. */
static const struct rate_range any_rate = { 2e-3, 1.5e9 };

static struct rate_range rate_overlap(struct rate_range a, struct rate_range b)
{
	return (struct rate_range){ MAX(a.least, b.least), MIN(a.most, b.most) };
}

static struct rate_range rate_around(double ns_per_tick, double factor)
{
	return (struct rate_range){ ns_per_tick / factor, ns_per_tick * factor };
}

/* Rough, but it counts the wraps of a narrow counter whose nominal rate is far out. */
static struct rate_range rate_within(const struct sighting *sighting,
				     const struct counter_shape *shape)
{
	const struct timesync_reading *first = sighting->readings;
	const struct timesync_reading *last = first + sighting->count - 1;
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

/* The speed may have changed in the middle of the first burst that shows it. */
static bool keep_last_reading(struct vetted_burst *burst, const struct counter_shape *shape,
			      struct rate_range rate)
{
	struct sighting last = { burst->host, 1, { burst->readings[burst->count - 1] } };

	return fix_vet(&last, shape, rate, burst);
}

/* Vets each burst at @rate, and counts the wraps between them at @hint. */
static bool vet_in_a_row(const struct sighting *sightings, const struct expectation *expected,
			 struct rate_range hint, struct rate_range rate, struct agreement *out)
{
	for (size_t i = 0; i < out->count; i++) {
		struct vetted_burst *burst = &out->bursts[i];
		struct fix fix;

		if (!fix_vet(&sightings[i], &expected->shape, rate, burst))
			return false;
		if (i == 0 && is_new_speed(expected, rate) &&
		    !keep_last_reading(burst, &expected->shape, rate))
			return false;
		if (i == 0)
			continue;
		fix = burst->fix;
		if (!fix_count_wraps(&burst[-1].fix, &fix, expected->shape.mask, hint) ||
		    fix.ticks == burst[-1].fix.ticks)
			return false;
		fix_renumber(burst, fix.ticks);
	}
	return true;
}

static struct rate_range rate_across(const struct fix *first, const struct fix *last, double wander)
{
	double change = wander_over(wander, last->latest_ns - first->earliest_ns);

	return rate_overlap(rate_widen(fix_mean_rate(first, last), change), any_rate);
}

/* The hint only finds the counter. What is then known of the rate comes from the brackets alone. */
static bool measure(const struct sighting *sightings, size_t count,
		    const struct expectation *expected, struct rate_range hint,
		    struct agreement *out)
{
	struct rate_range rate = hint = rate_overlap(hint, any_rate);

	out->count = count;
	for (int pass = 0; pass < PASSES; pass++) {
		if (rate.least > rate.most || !vet_in_a_row(sightings, expected, hint, rate, out))
			return false;
		rate = rate_across(&out->bursts[0].fix, &out->bursts[count - 1].fix,
				   expected->wander);
	}
	return rate.least <= rate.most && rate.most <= MOST_RATE_RATIO * rate.least;
}

static bool line_up(struct agreement *agreement, double wander)
{
	const struct fix *first = &agreement->bursts[0].fix;
	const struct fix *last = &agreement->bursts[agreement->count - 1].fix;

	agreement->wander = wander;
	course_begin(&agreement->course, wander, first, rate_across(first, last, wander));
	for (size_t i = 1; i < agreement->count; i++) {
		struct fix fix = agreement->bursts[i].fix;

		if (!course_place(&agreement->course, wander, UINT64_MAX, &fix) ||
		    !course_advance(&agreement->course, wander, &fix))
			return false;
	}
	return true;
}

static bool two_agree(const struct sighting pair[2], const struct expectation *expected,
		      struct agreement *out)
{
	struct rate_range hint = expected->known_rate ? *expected->known_rate :
							rate_around(expected->nominal_ns_per_tick,
								    1 + CRYSTAL_TOLERANCE);

	return measure(pair, 2, expected, hint, out) && line_up(out, expected->wander);
}

/* One false burst bends a line too, so the allowance is doubted only when that keeps happening. */
static bool line_up_three(struct candidate *candidate, double wander, struct agreement *out)
{
	if (line_up(out, wander))
		return true;
	candidate->has_bent = true;
	if (candidate->bends++ < BENDS_BEFORE_DOUBTING_THE_ALLOWANCE)
		return false;
	while ((wander *= 2) <= MOST_WANDER)
		if (line_up(out, wander))
			return line_up(out, 4 * wander);
	return false;
}

/* For a rate that was given in the wrong unit. It is too weak a hint to count wraps by. */
static struct rate_range rate_in_other_unit(const struct candidate *candidate,
					    const struct expectation *expected, double factor)
{
	struct rate_range rate = rate_around(expected->nominal_ns_per_tick * factor, 1.02);
	int64_t span_ns = candidate->held[CANDIDATE_BURSTS - 1].readings[0].after_ns -
			  candidate->held[0].readings[0].before_ns;

	return (double)span_ns < (double)expected->shape.mask * rate.least ? rate : any_rate;
}

static bool three_agree(struct candidate *candidate, const struct expectation *expected,
			struct agreement *out)
{
	double nominal = expected->nominal_ns_per_tick;
	double believed = expected->known_rate ? rate_middle(*expected->known_rate) : nominal;
	/* From the likeliest down. A narrow counter's wraps cannot be counted with a wide one. */
	const struct rate_range hints[] = {
		rate_around(believed, 1 + MOST_WANDER),
		rate_around(believed, 1.02),
		rate_within(&candidate->held[CANDIDATE_BURSTS - 1], &expected->shape),
		rate_around(believed, 4),
		rate_around(nominal, 1.02),
		any_rate,
		rate_in_other_unit(candidate, expected, 1e3),
		rate_in_other_unit(candidate, expected, 1e-3),
	};

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		if (measure(candidate->held, CANDIDATE_BURSTS, expected, hints[i], out))
			return line_up_three(candidate, expected->wander, out);
	return false;
}

/* A false burst need not cost the true one before it. If all three bend, it may be the oscillator.
 */
static bool outer_two_agree(const struct candidate *candidate, const struct expectation *expected,
			    struct agreement *out)
{
	struct sighting pair[2];

	if (candidate->needs_third || candidate->bends || expected->known_rate)
		return false;
	pair[0] = candidate->held[0];
	pair[1] = candidate->held[CANDIDATE_BURSTS - 1];
	return two_agree(pair, expected, out);
}

/* Returns false if the burst came too soon after the newest one to add anything. */
static bool hold(struct candidate *candidate, const struct sighting *sighting,
		 const struct expectation *expected)
{
	if (candidate->count) {
		const struct sighting *newest = &candidate->held[candidate->count - 1];
		double step_ns = (double)expected->shape.step_ticks * expected->nominal_ns_per_tick;
		double old_ns = (double)sighting_narrowest_ns(newest) + step_ns;
		double new_ns = (double)sighting_narrowest_ns(sighting) + step_ns;
		int64_t apart_ns = sighting_end_ns(sighting) - sighting_end_ns(newest);

		if (apart_ns < 0) {
			candidate->count = 0;
		} else if ((double)apart_ns < LEAST_BASELINE_BRACKETS * (old_ns + new_ns)) {
			if (4 * new_ns > old_ns) {
				candidate->spare_readings += sighting->count;
				return false;
			}
			candidate_wait(candidate);
		}
	}
	if (candidate->count == CANDIDATE_BURSTS)
		memmove(candidate->held, candidate->held + 1,
			--candidate->count * sizeof(*sighting));
	candidate->held[candidate->count++] = *sighting;
	return true;
}

bool candidate_offer(struct candidate *candidate, const struct sighting *sighting,
		     const struct expectation *expected, struct agreement *out)
{
	if (!hold(candidate, sighting, expected) || candidate->count < 2)
		return false;
	if (!candidate->needs_third &&
	    two_agree(&candidate->held[candidate->count - 2], expected, out))
		return true;
	return candidate->count == CANDIDATE_BURSTS &&
	       (three_agree(candidate, expected, out) || outer_two_agree(candidate, expected, out));
}

static double rough_ns_per_tick(const struct sighting *from, const struct sighting *to)
{
	return (double)(sighting_end_ns(to) - sighting_end_ns(from)) /
	       (double)MAX(to->readings[to->count - 1].ticks -
				   from->readings[from->count - 1].ticks,
			   1);
}

double candidate_rough_ns_per_tick(const struct candidate *candidate, const struct sighting *next,
				   double otherwise)
{
	const struct sighting *end = candidate->held + candidate->count;
	double before, after;

	if (candidate->count < 2)
		return otherwise;
	before = rough_ns_per_tick(end - 2, end - 1);
	after = rough_ns_per_tick(end - 1, next);
	return after >= any_rate.least && after <= any_rate.most && fabs(before / after - 1) < 0.1 ?
		       after :
		       otherwise;
}

void candidate_wait(struct candidate *candidate)
{
	candidate->spare_readings += candidate->held[--candidate->count].count;
}

size_t candidate_readings(const struct candidate *candidate)
{
	size_t readings = 0;

	for (size_t i = 0; i < candidate->count; i++)
		readings += candidate->held[i].count;
	return readings;
}

void candidate_clear(struct candidate *candidate)
{
	candidate->count = 0;
	candidate->bends = 0;
}
