#include "first_spans.h"

#include <math.h>

#include "held_bursts.h"

/* A larger change between two spans is an event, and no wander. */
#define MOST_CHANGE (2 * MOST_WANDER)
/* The margin grows until only one oscillator in so many shows changes that are all that small. */
#define ODDS 1000
#define BLURRED 4 /* times as wide as the next */

static double width_ns(const struct timesync_reading *reading)
{
	return (double)(reading->after_ns - reading->before_ns);
}

static bool is_usable(const struct burst_span *span)
{
	return span->is_sound && fabs(span->gain_ns) <= MOST_RC_ERROR * span->ns;
}

static struct burst_span add_up(const struct burst_span *spans, size_t count)
{
	struct burst_span sum = { 0 };

	for (const struct burst_span *span = spans; span < spans + count; span++) {
		if (!is_usable(span))
			continue;
		sum.ns += span->ns;
		sum.gain_ns += span->gain_ns;
		sum.doubt_ns = MAX(sum.doubt_ns, span->doubt_ns);
	}
	return sum;
}

/* Most spans must show it too, or one pause would do. */
static bool is_off_nominal(const struct burst_span *spans, size_t count,
			   const struct burst_span *sum)
{
	size_t votes = 0;

	for (const struct burst_span *span = spans; span < spans + count; span++)
		votes += is_usable(span) &&
			 span->gain_ns * copysign(1, sum->gain_ns) > CRYSTAL_TOLERANCE * span->ns;
	return 2 * votes > count &&
	       fabs(sum->gain_ns) - sum->doubt_ns > CRYSTAL_TOLERANCE * sum->ns;
}

void first_spans_add(struct first_spans *first, const struct timesync_reading *readings,
		     size_t count, const struct counter_shape *shape, double nominal_hz)
{
	const struct timesync_reading *next;

	if (first->bursts > FIRST_BURSTS || ++first->bursts > FIRST_BURSTS)
		return;
	next = narrowest_reading(readings, count);
	/* A first push that comes late is so blurred that it would only hide what follows. */
	if (first->bursts == 2 && width_ns(&first->last) > BLURRED * width_ns(next))
		first->bursts = 1;
	if (first->bursts > 1)
		first->spans[first->bursts - 2] =
			burst_span_between(&first->last, next, shape, 1e9 / nominal_hz);
	first->last = *next;
}

struct first_spans_verdict first_spans_judge(const struct first_spans *first)
{
	const struct burst_span *spans = first->spans;
	struct first_spans_verdict verdict = { 0 };
	double seen = 0, hidden = MOST_CHANGE, looks = 0, most = MOST_CHANGE;
	size_t count = first->bursts - 1, bends = 0, leaps = 0;
	struct burst_span sum;

	if (!first->bursts || first->bursts > FIRST_BURSTS)
		return verdict;
	sum = add_up(spans, count);
	for (const struct burst_span *a = spans, *b = a + 1; b < spans + count; a++, b++) {
		double apart_s = MAX((a->ns + b->ns) / 2e9, 1), doubt, change;

		if (!is_usable(a) || !is_usable(b))
			continue;
		doubt = a->doubt_ns / a->ns + b->doubt_ns / b->ns;
		change = fabs(a->gain_ns / a->ns - b->gain_ns / b->ns) - doubt;
		if (change > MOST_CHANGE) {
			leaps++;
			continue;
		}
		seen = MAX(seen, change / apart_s);
		hidden = MIN(hidden, doubt / apart_s);
		bends += change / apart_s > TRACKER_DEFAULT_WANDER_PPB / 1e9;
		looks++;
	}
	/* A few leaps or bends are false bursts or events. */
	verdict.may_be_unsteady = 4 * leaps > count || sum.gain_ns < -OSCILLATOR_TOLERANCE * sum.ns;
	if (4 * leaps <= count && 4 * bends <= count && !is_off_nominal(spans, count, &sum))
		return verdict;
	if (4 * leaps <= count && looks > 0)
		most = MIN((seen + hidden) * pow(ODDS, 1 / looks), most);
	verdict.wander = WANDER_MARGIN * most;
	return verdict;
}
