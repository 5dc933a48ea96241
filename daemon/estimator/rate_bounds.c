#include "rate_bounds.h"

#include <math.h>

#include "lib/base/util.h"

/* No oscillator wanders further than this, however long it is left: that is a change of speed. */
#define MOST_CHANGE 0.01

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
	double factor = 1 - MIN(change, MOST_CHANGE);

	return (struct rate_range){ rate.least * factor, rate.most / factor };
}

/* A longer baseline dilutes the brackets, but lets more wander in. */
static int64_t best_baseline_ns(const struct course *course, double wander)
{
	double width_s = (double)(course->last.latest_ns - course->last.earliest_ns) / 1e9;

	return (int64_t)(CLAMP(sqrt(2 * width_s / wander), 1, 3600) * 1e9);
}

void course_begin(struct course *course, double wander, const struct fix *fix,
		  struct rate_range rate)
{
	course->last = course->anchors[0] = *fix;
	course->anchors_taken = 1;
	course->rate = rate;
	course->wander = wander;
	course->began_ns = fix->latest_ns;
}

struct rate_range course_rate_at(const struct course *course, double wander, int64_t raw_ns)
{
	double age_s = (double)(raw_ns - course->last.earliest_ns) / 1e9;
	double change = wander * MAX(age_s, 0);

	/* A larger allowance would have left a wider range to start from. */
	if (wander > course->wander)
		change += wander_over(wander - course->wander, best_baseline_ns(course, wander));
	return rate_widen(course->rate, change);
}

struct fix course_sharpest_fix(const struct course *course)
{
	struct fix best = course->last;

	for (size_t i = 0; i < MIN(course->anchors_taken, COURSE_ANCHORS); i++) {
		const struct fix *anchor = &course->anchors[i];

		if (anchor->latest_ns - anchor->earliest_ns < best.latest_ns - best.earliest_ns)
			best = *anchor;
	}
	return best;
}

bool course_has_passed(const struct course *course, double wander, uint64_t mask,
		       const struct fix *fix)
{
	int64_t span_ns = course->last.latest_ns - fix->earliest_ns;
	struct rate_range rate = rate_widen(course->rate, wander_over(wander, span_ns));
	double slack_ticks = (double)span_ns / rate.least - (double)span_ns / rate.most;
	struct fix last = course->last;

	/* Far enough back, as after a step in a log, a counter that wraps would fit by chance. */
	return span_ns >= 0 && 1000 * slack_ticks < (double)mask &&
	       fix_count_wraps(fix, &last, mask, rate);
}

bool course_place(const struct course *course, double wander, uint64_t mask, struct fix *fix)
{
	int64_t halfway_ns =
		course->last.earliest_ns + (fix->latest_ns - course->last.earliest_ns) / 2;

	return fix_count_wraps(&course->last, fix, mask,
			       course_rate_at(course, wander, halfway_ns));
}

static void narrow_rate(struct rate_range *rate, double wander, const struct fix *from,
			const struct fix *to)
{
	double change = wander_over(wander, to->latest_ns - from->earliest_ns);
	struct rate_range measured = rate_widen(fix_mean_rate(from, to), change);

	rate->least = MAX(rate->least, measured.least);
	rate->most = MIN(rate->most, measured.most);
}

bool course_advance(struct course *course, double wander, const struct fix *fix)
{
	const struct fix *newest = &course->anchors[(course->anchors_taken - 1) % COURSE_ANCHORS];
	struct rate_range rate = course_rate_at(course, wander, fix->latest_ns);

	if (fix->ticks <= course->last.ticks)
		return false;
	narrow_rate(&rate, wander, &course->last, fix);
	for (size_t i = 0; i < MIN(course->anchors_taken, COURSE_ANCHORS); i++)
		narrow_rate(&rate, wander, &course->anchors[i], fix);
	if (rate.least > rate.most)
		return false;

	course->last = *fix;
	course->rate = rate;
	course->wander = wander;
	/* However fast the bursts come, the ring reaches back two best baselines. */
	if (fix->latest_ns - newest->latest_ns >=
	    2 * best_baseline_ns(course, wander) / COURSE_ANCHORS)
		course->anchors[course->anchors_taken++ % COURSE_ANCHORS] = *fix;
	return true;
}

void course_loosen(struct course *course, int64_t ns)
{
	int64_t age_ns = course->last.latest_ns - course->began_ns;

	course->last.earliest_ns -= ns;
	for (size_t i = 0; i < MIN(course->anchors_taken, COURSE_ANCHORS); i++)
		course->anchors[i].earliest_ns -= ns;
	course->rate = rate_widen(course->rate, (double)ns / (double)CLAMP(age_ns, 1, NS_PER_S));
}

bool course_is_mature(const struct course *course, double wander)
{
	return course->last.latest_ns - course->began_ns >= best_baseline_ns(course, wander) / 2;
}
