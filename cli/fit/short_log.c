#include "short_log.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"
#include "log_span.h"

#define MOST_BURSTS 32
/* A larger change between two spans is an event, and no wander. */
#define MOST_CHANGE (2 * MOST_WANDER)
/* The margin grows until only one log in so many shows changes that are all that small. */
#define ODDS 1000

static bool is_usable(const struct log_span *span)
{
	return span->is_sound && fabs(span->gain_ns) <= MOST_RC_ERROR * span->ns;
}

static struct log_span add_up(const struct log_span *spans, size_t count)
{
	struct log_span sum = { 0 };

	for (const struct log_span *span = spans; span < spans + count; span++) {
		if (!is_usable(span))
			continue;
		sum.ns += span->ns;
		sum.gain_ns += span->gain_ns;
		sum.doubt_ns = MAX(sum.doubt_ns, span->doubt_ns);
	}
	return sum;
}

/* Most spans must show it too, or one pause would do. */
static bool is_off_nominal(const struct log_span *spans, size_t count, const struct log_span *sum)
{
	size_t votes = 0;

	for (const struct log_span *span = spans; span < spans + count; span++)
		votes += is_usable(span) &&
			 span->gain_ns * copysign(1, sum->gain_ns) > CRYSTAL_TOLERANCE * span->ns;
	return 2 * votes > count &&
	       fabs(sum->gain_ns) - sum->doubt_ns > CRYSTAL_TOLERANCE * sum->ns;
}

double short_log_wander(const struct reading_log *log, uint64_t step_ticks)
{
	struct log_span spans[MOST_BURSTS], sum;
	double seen = 0, hidden = INFINITY, looks = 0;
	size_t count = 0, bends = 0, leaps = 0;

	if (log->burst_count > MOST_BURSTS)
		return 0;
	for (size_t i = 1; i < log->burst_count; i++)
		spans[count++] = log_span_between(log, i - 1, i, 1e9 / log->nominal_hz, step_ticks);
	sum = add_up(spans, count);
	/* One that is this slow may sleep, which a large allowance would hide. */
	if (sum.gain_ns < -OSCILLATOR_TOLERANCE * sum.ns)
		return 0;
	for (const struct log_span *a = spans, *b = a + 1; b < spans + count; a++, b++) {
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
	/* A few of either are false bursts or events. Many leaps leave only order to go by. */
	if (looks == 0 || 4 * leaps > count ||
	    !(is_off_nominal(spans, count, &sum) || 4 * bends > count))
		return 0;
	return WANDER_MARGIN * MIN((seen + hidden) * pow(ODDS, 1 / looks), MOST_CHANGE);
}
