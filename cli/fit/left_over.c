#include "left_over.h"

#include <math.h>

#include "daemon/estimator/knot_maker.h"
#include "log_span.h"

/* Whether the counter stopped or slowed between two bursts, and never fell or ran ahead. */
static bool only_loses_time(const struct reading_log *log, size_t first, size_t last,
			    uint64_t step_ticks)
{
	size_t losses = 0, restarts = 0;
	double counted_ns = 0;

	for (size_t burst = first + 1; burst <= last; burst++) {
		struct log_span span = log_span_to(log, burst, step_ticks);
		double usual_ns = span.doubt_ns + OSCILLATOR_TOLERANCE * span.ns;

		if (!span.is_sound || span.gain_ns > usual_ns || span.gain_ns < -span.ns - 1)
			return false;
		counted_ns += span.ns + span.gain_ns;
		if (span.gain_ns < -usual_ns)
			++*(span.fits_restart ? &restarts : &losses);
	}
	/* One that never moves may be replies that stick. */
	return losses > restarts && counted_ns > 1e9 / log->nominal_hz / 2;
}

static bool mark_if_losing(struct reading_log *log, size_t first, size_t last, uint64_t step_ticks)
{
	if (!only_loses_time(log, first, last, step_ticks))
		return false;
	for (size_t i = first; i <= last; i++) {
		log->bursts[i].is_unsteady = true;
		log->bursts[i].false_since_pass = 0;
	}
	return true;
}

bool left_over_mark(struct reading_log *log, bool is_refused, uint64_t step_ticks)
{
	size_t first = 0, last = log->burst_count - 1, end = last;
	bool has_marked;

	if (is_refused)
		return log->burst_count > 2 && mark_if_losing(log, 0, end, step_ticks);
	while (first < end && !log->bursts[first].knots)
		first++;
	while (last > first && !log->bursts[last].knots)
		last--;
	/* The first burst with knots also brought those of the bursts that were held for it. */
	first -= MIN(first, log->bursts[first].knots - 1u);
	has_marked = mark_if_losing(log, 0, first, step_ticks);
	return mark_if_losing(log, last, end, step_ticks) || has_marked;
}

void left_over_widen_first(const struct reading_log *log, struct knot *first)
{
	const struct counter_shape shape = { .mask = log->mask };
	const double tick_ns = slope_to_double(first->raw_slope);

	for (const struct timesync_reading *reading = log->readings;
	     reading < log->readings + log->reading_count &&
	     reading->after_ns < first->realtime_ns - first->early_ns;
	     reading++) {
		double ticks_ns = (double)((first->ticks - reading->ticks) & log->mask) * tick_ns;
		double miss_ns = fabs((double)(first->realtime_ns - reading->before_ns) - ticks_ns);
		double spread_ppb = MIN(miss_ns / MAX(ticks_ns, 1) * 1e9, SPREAD_UNKNOWN_PPB - 1);

		if (!counter_is_blank(&shape, reading->ticks))
			first->spread_ppb = MAX(first->spread_ppb, (uint32_t)spread_ppb);
	}
}
