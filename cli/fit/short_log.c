#include "short_log.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"

#define MOST_BURSTS 32
/* A larger change between two spans is an event, and no wander. */
#define MOST_CHANGE (2 * MOST_WANDER)
/* The margin grows until all the changes that were seen are that small only once in so many logs.
 */
#define ODDS 1000

/* From one burst to the next. */
struct span {
	double ns;
	double gain_ns; /* of the counter, at its nominal rate */
	double doubt_ns;
	bool is_usable;
};

static const struct timesync_reading *narrowest(const struct reading_log *log,
						const struct log_burst *burst)
{
	const struct timesync_reading *first = &log->readings[burst->first], *best = first;

	for (const struct timesync_reading *other = first; other < first + burst->count; other++)
		if (other->after_ns - other->before_ns < best->after_ns - best->before_ns)
			best = other;
	return best;
}

static struct span span_to(const struct reading_log *log, const struct log_burst *burst,
			   uint64_t step_ticks)
{
	const struct timesync_reading *from = narrowest(log, burst - 1),
				      *to = narrowest(log, burst);
	const double tick_ns = 1e9 / log->nominal_hz;
	const double least_ns = (double)(to->before_ns - from->after_ns);
	const double most_ns = (double)(to->after_ns - from->before_ns);
	const double moved_ns = (double)((to->ticks - from->ticks) & log->mask) * tick_ns;
	struct span span = { .ns = (least_ns + most_ns) / 2,
			     .doubt_ns = (most_ns - least_ns) / 2 + (double)step_ticks * tick_ns };

	span.gain_ns = remainder(moved_ns - span.ns, ((double)log->mask + 1) * tick_ns);
	/* Brackets with no width are times of arrival, which wander must not explain away. */
	span.is_usable =
		least_ns > 0 && most_ns > least_ns && fabs(span.gain_ns) <= MOST_RC_ERROR * span.ns;
	return span;
}

/* Most spans must show it too, or one pause would do. */
static bool is_off_nominal(const struct span *spans, size_t count)
{
	struct span sum = { 0 };
	size_t votes = 0;

	for (const struct span *span = spans; span < spans + count; span++) {
		if (!span->is_usable)
			continue;
		sum.ns += span->ns;
		sum.gain_ns += span->gain_ns;
		sum.doubt_ns = MAX(sum.doubt_ns, span->doubt_ns);
	}
	for (const struct span *span = spans; span < spans + count; span++)
		votes += span->is_usable &&
			 span->gain_ns * copysign(1, sum.gain_ns) > CRYSTAL_TOLERANCE * span->ns;
	return 2 * votes > count && fabs(sum.gain_ns) - sum.doubt_ns > CRYSTAL_TOLERANCE * sum.ns;
}

double short_log_wander(const struct reading_log *log, uint64_t step_ticks)
{
	struct span spans[MOST_BURSTS];
	double seen = 0, hidden = INFINITY, looks = 0;
	size_t count = 0, bends = 0, leaps = 0;

	if (log->burst_count > MOST_BURSTS)
		return 0;
	for (size_t i = 1; i < log->burst_count; i++)
		spans[count++] = span_to(log, &log->bursts[i], step_ticks);
	for (const struct span *a = spans, *b = a + 1; b < spans + count; a++, b++) {
		double apart_s = MAX((a->ns + b->ns) / 2e9, 1), doubt, change;

		if (!a->is_usable || !b->is_usable)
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
	if (looks == 0 || 4 * leaps > count || !(is_off_nominal(spans, count) || 4 * bends > count))
		return 0;
	return WANDER_MARGIN * MIN((seen + hidden) * pow(ODDS, 1 / looks), MOST_CHANGE);
}
