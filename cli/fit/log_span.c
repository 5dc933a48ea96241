#include "log_span.h"

#include "daemon/estimator/burst_span.h"
#include "daemon/estimator/rate_bounds.h"

static const struct timesync_reading *narrowest(const struct reading_log *log, size_t burst)
{
	return narrowest_reading(&log->readings[log->bursts[burst].first],
				 log->bursts[burst].count);
}

bool log_burst_is_blank(const struct reading_log *log, size_t burst)
{
	const struct counter_shape shape = { .mask = log->mask };

	return counter_is_blank(&shape, narrowest(log, burst)->ticks);
}

struct log_span log_span_between(const struct reading_log *log, size_t first, size_t last,
				 double tick_ns, uint64_t step_ticks)
{
	const struct counter_shape shape = { .mask = log->mask,
					     .lap_ticks = log->lap_ticks,
					     .step_ticks = step_ticks };
	const struct timesync_reading *from = narrowest(log, first), *to = narrowest(log, last);
	const struct burst_span span = burst_span_between(from, to, &shape, tick_ns);
	const double most_ns = (double)(to->after_ns - from->before_ns);

	return (struct log_span){
		.ns = span.ns,
		.gain_ns = span.gain_ns,
		.doubt_ns = span.doubt_ns,
		.is_sound = span.is_sound,
		.fits_wrap = (1 + MOST_RC_ERROR) * most_ns > (double)counter_top(&shape) * tick_ns,
		.shows_less = counter_shown(&shape, to->ticks) < counter_shown(&shape, from->ticks),
		.fits_restart = (double)counter_shown(&shape, to->ticks) * tick_ns <= most_ns,
	};
}
