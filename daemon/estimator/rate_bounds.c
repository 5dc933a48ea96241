#include "rate_bounds.h"

#include <math.h>

#include "lib/base/util.h"

/*
 * Moments u seconds apart differ in rate by at most ceil(u) allowances. Over a span, ceil(u)
 * averages at most u + 1, and at most u + 1/2 plus a ripple that fades with the span's length.
 */
double wander_over(double wander, int64_t span_ns)
{
	double span_s = (double)MAX(span_ns, 1) / 1e9;

	return wander * (span_s / 2 + MIN(1, 0.5 + 0.125 / span_s));
}

double wander_bow_ns(double wander, int64_t span_ns)
{
	double span_s = (double)span_ns / 1e9;

	/* The factor bounds how much the mean rates on the two sides of any moment differ. */
	return wander * (1 + CLAMP(span_s - 1, 0, span_s / 2)) * (double)span_ns / 4;
}

struct rate_range rate_widen(struct rate_range rate, double change)
{
	double factor = 1 - MIN(change, OSCILLATOR_TOLERANCE);

	return (struct rate_range){ rate.least * factor, rate.most / factor };
}

/* A longer baseline dilutes the brackets, but lets more wander in. */
static int64_t best_baseline_ns(const struct rate_bounds *bounds, double wander)
{
	double width_s = (double)(bounds->last.latest_ns - bounds->last.earliest_ns) / 1e9;

	return (int64_t)(CLAMP(sqrt(2 * width_s / wander), 1, 3600) * 1e9);
}

void rate_bounds_begin(struct rate_bounds *bounds, double wander,
		       const struct burst_interval *interval, struct rate_range rate)
{
	assert(interval->earliest_ns <= interval->latest_ns && wander > 0);
	bounds->last = bounds->anchors[0] = *interval;
	bounds->anchors_taken = 1;
	bounds->rate = rate;
	bounds->wander = wander;
	bounds->began_ns = interval->latest_ns;
}

struct rate_range rate_bounds_at(const struct rate_bounds *bounds, double wander, int64_t raw_ns)
{
	double age_s = (double)(raw_ns - bounds->last.earliest_ns) / 1e9;
	double change = wander * MAX(age_s, 0);

	/* A larger allowance would have left a wider range to start from. */
	if (wander > bounds->wander)
		change += wander_over(wander - bounds->wander, best_baseline_ns(bounds, wander));
	return rate_widen(bounds->rate, change);
}

struct rate_range rate_bounds_mean(const struct rate_bounds *bounds)
{
	struct rate_range best = { 0, INFINITY };

	for (size_t i = 0; i < MIN(bounds->anchors_taken, RATE_ANCHORS); i++) {
		struct rate_range mean;

		if (bounds->anchors[i].ticks >= bounds->last.ticks)
			continue;
		mean = interval_mean_rate(&bounds->anchors[i], &bounds->last);
		if (mean.most - mean.least < best.most - best.least)
			best = mean;
	}
	return isinf(best.most) ? bounds->rate : best;
}

struct burst_interval rate_bounds_narrowest(const struct rate_bounds *bounds)
{
	struct burst_interval best = bounds->last;

	for (size_t i = 0; i < MIN(bounds->anchors_taken, RATE_ANCHORS); i++) {
		const struct burst_interval *anchor = &bounds->anchors[i];

		if (anchor->latest_ns - anchor->earliest_ns < best.latest_ns - best.earliest_ns)
			best = *anchor;
	}
	return best;
}

bool rate_bounds_run_straight(const struct rate_bounds *bounds)
{
	const size_t count = MIN(bounds->anchors_taken, RATE_ANCHORS);
	struct rate_range rate = { 0, INFINITY };

	for (size_t i = 0; i < count; i++) {
		const struct burst_interval *from = &bounds->anchors[i];

		for (size_t j = 0; j <= count; j++) {
			const struct burst_interval *to =
				j < count ? &bounds->anchors[j] : &bounds->last;

			if (to->ticks > from->ticks)
				rate = rate_overlap(rate, interval_mean_rate(from, to));
		}
	}
	return rate.least <= rate.most;
}

bool rate_bounds_has_passed(const struct rate_bounds *bounds, double wander, uint64_t mask,
			    const struct burst_interval *interval)
{
	int64_t span_ns = bounds->last.latest_ns - interval->earliest_ns;
	struct rate_range rate = rate_widen(bounds->rate, wander_over(wander, span_ns));
	double slack_ticks = (double)span_ns / rate.least - (double)span_ns / rate.most;
	struct burst_interval last = bounds->last;

	/* Far enough back, as after a step in a log, a counter that wraps would fit by chance. */
	return span_ns >= 0 && 1000 * slack_ticks < (double)mask &&
	       interval_count_wraps(interval, &last, mask, rate);
}

bool rate_bounds_place(const struct rate_bounds *bounds, double wander, uint64_t mask,
		       struct burst_interval *interval)
{
	int64_t halfway_ns =
		bounds->last.earliest_ns + (interval->latest_ns - bounds->last.earliest_ns) / 2;

	return interval_count_wraps(&bounds->last, interval, mask,
				    rate_bounds_at(bounds, wander, halfway_ns));
}

static void narrow_rate(struct rate_range *rate, double wander, const struct burst_interval *from,
			const struct burst_interval *to)
{
	double change = wander_over(wander, to->latest_ns - from->earliest_ns);
	struct rate_range measured = rate_widen(interval_mean_rate(from, to), change);

	rate->least = MAX(rate->least, measured.least);
	rate->most = MIN(rate->most, measured.most);
}

bool rate_bounds_advance(struct rate_bounds *bounds, double wander,
			 const struct burst_interval *interval)
{
	const struct burst_interval *newest =
		&bounds->anchors[(bounds->anchors_taken - 1) % RATE_ANCHORS];
	struct rate_range rate = rate_bounds_at(bounds, wander, interval->latest_ns);

	if (interval->ticks <= bounds->last.ticks)
		return false;
	narrow_rate(&rate, wander, &bounds->last, interval);
	for (size_t i = 0; i < MIN(bounds->anchors_taken, RATE_ANCHORS); i++)
		narrow_rate(&rate, wander, &bounds->anchors[i], interval);
	if (rate.least > rate.most)
		return false;

	bounds->last = *interval;
	bounds->rate = rate;
	bounds->wander = wander;
	/* However fast the bursts come, the ring reaches back two best baselines. */
	if (interval->latest_ns - newest->latest_ns >=
	    2 * best_baseline_ns(bounds, wander) / RATE_ANCHORS)
		bounds->anchors[bounds->anchors_taken++ % RATE_ANCHORS] = *interval;
	return true;
}

bool rate_bounds_fit(struct rate_bounds bounds, double wander, uint64_t mask,
		     struct burst_interval interval)
{
	return rate_bounds_place(&bounds, wander, mask, &interval) &&
	       rate_bounds_advance(&bounds, wander, &interval);
}

void rate_bounds_renumber(struct rate_bounds *bounds, uint64_t shift_ticks)
{
	bounds->last.ticks += shift_ticks;
	for (size_t i = 0; i < RATE_ANCHORS; i++)
		bounds->anchors[i].ticks += shift_ticks;
}

void rate_bounds_loosen(struct rate_bounds *bounds, int64_t ns)
{
	int64_t age_ns = bounds->last.latest_ns - bounds->began_ns;

	bounds->last.earliest_ns -= ns;
	for (size_t i = 0; i < MIN(bounds->anchors_taken, RATE_ANCHORS); i++)
		bounds->anchors[i].earliest_ns -= ns;
	bounds->rate = rate_widen(bounds->rate, (double)ns / (double)CLAMP(age_ns, 1, NS_PER_S));
}

bool rate_bounds_is_mature(const struct rate_bounds *bounds, double wander)
{
	return bounds->last.latest_ns - bounds->began_ns >= best_baseline_ns(bounds, wander) / 2;
}
