#include "log_span.h"

#include <math.h>

#include "daemon/estimator/burst_span.h"
#include "daemon/estimator/rate_bounds.h"

#define LEAST_BURSTS_PER_BEND 16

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

bool log_bends_often(const struct reading_log *log, const struct timesync_device_info *device)
{
	const double wander = (device->wander_ppb ?: TRACKER_DEFAULT_WANDER_PPB) / 1e9;
	struct log_span a = { 0 }, b;
	size_t bends = 0;

	for (size_t i = 1; i < log->burst_count; i++, a = b) {
		b = log_span_between(log, i - 1, i, 1e9 / log->nominal_hz,
				     MAX(device->step_ticks, 1));
		bends += a.is_sound && b.is_sound &&
			 fabs(a.gain_ns / a.ns - b.gain_ns / b.ns) >
				 a.doubt_ns / a.ns + b.doubt_ns / b.ns +
					 wander_over(wander, (int64_t)(a.ns + b.ns));
	}
	return LEAST_BURSTS_PER_BEND * bends > log->burst_count;
}
