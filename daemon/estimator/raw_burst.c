#include "raw_burst.h"

#include <math.h>
#include <stdlib.h>

/* A knot's margins are 32 bits wide. */
#define WIDEST_BRACKET_NS (2 * NS_PER_S)

static struct host_view present_view(const struct host_log *log)
{
	const struct host_point *now = host_log_newest(log);

	return (struct host_view){
		.raw_ns = now->raw_ns,
		.monotonic_ns = now->raw_ns + now->gain_ns,
		.realtime_offset_ns = log->realtime.ns,
		.boottime_offset_ns = log->boottime.ns,
		.stepped_ns = log->stepped_ns,
		.slew = now->slew + log->hidden_slew,
		/* A slew that has only just begun has gained too little to be measured. */
		.spread = now->slew_doubt + fabs(log->hidden_slew) +
			  (log->kernel_is_silent ? ADJTIME_SLEW : DITHER),
	};
}

/* How far the host's clocks may have been from the present view at any time since @monotonic_ns. */
static int64_t view_error_ns(const struct host_log *log, const struct host_view *view,
			     int64_t monotonic_ns)
{
	const struct host_point *now = host_log_newest(log), *point = now;
	double age_ns = (double)MAX(view->monotonic_ns - monotonic_ns, 0) / (1 - MOST_SLEW);
	double off_line_ns = 0, bow_ns = 0, swing = DITHER, error_ns;

	for (; point > log->points && point->raw_ns + point->gain_ns > monotonic_ns; point--) {
		double height = fabs(host_height_ns(&point[-1], now, view->slew));

		off_line_ns = MAX(off_line_ns, height - point[-1].doubt_ns - now->doubt_ns);
		bow_ns = MAX(bow_ns, point->bow_ns);
		swing = MAX(swing, point->swing + fabs(point->slew - view->slew));
	}
	if (point->raw_ns + point->gain_ns > monotonic_ns)
		error_ns = age_ns * (MOST_SLEW + fabs(view->slew));
	else
		error_ns = MIN(off_line_ns + bow_ns, age_ns * swing);
	return (int64_t)ceil((error_ns + now->doubt_ns) / (1 + view->slew));
}

/* Whether a time that maps to @monotonic_ns may have been read before the last step. */
static bool may_predate_step(const struct host_log *log, int64_t monotonic_ns, int64_t since_ns)
{
	int64_t otherwise_ns = monotonic_ns + log->step_ns;

	if (!log->step_seen_ns || log->step_seen_ns <= since_ns)
		return false;
	return log->step_ns == 0 || monotonic_ns < log->step_seen_ns ||
	       (otherwise_ns >= since_ns && otherwise_ns <= log->step_seen_ns);
}

static int64_t view_raw_ns(const struct host_view *view, int64_t monotonic_ns)
{
	int64_t age_ns = monotonic_ns - view->monotonic_ns;

	return view->raw_ns + age_ns - (int64_t)((double)age_ns * view->slew / (1 + view->slew));
}

static void keep_reading(struct raw_burst *out, int64_t before_ns, uint64_t ticks, int64_t after_ns)
{
	if (after_ns >= before_ns && (uint64_t)after_ns - (uint64_t)before_ns <= WIDEST_BRACKET_NS)
		out->readings[out->count++] =
			(struct timesync_reading){ before_ns, ticks, after_ns };
}

/* How far the offset may have been from the present one at any time since @monotonic_ns. */
static int64_t offset_doubt_ns(const struct host_log *log, int64_t monotonic_ns)
{
	const struct host_point *point = host_log_newest(log);

	while (point > log->points && point->raw_ns + point->gain_ns > monotonic_ns)
		point--;
	return log->realtime.doubt_ns + log->small_steps_ns - point->small_steps_ns;
}

static void translate_readings(const struct host_log *log, const struct burst *burst, bool pushed,
			       uint64_t mask, struct raw_burst *out)
{
	const struct host_view *view = &out->host;
	int64_t since_ns =
		pushed ? view->monotonic_ns - LATEST_PUSH_NS : burst->before.monotonic_ns;
	int64_t doubt_ns = offset_doubt_ns(log, since_ns), error_ns = -1;

	for (size_t i = 0; i < burst->count; i++) {
		const struct timesync_reading *reading = &burst->readings[i];
		int64_t before_ns = reading->before_ns - view->realtime_offset_ns;
		int64_t after_ns = reading->after_ns - view->realtime_offset_ns;

		if (before_ns < since_ns - doubt_ns || after_ns > view->monotonic_ns + doubt_ns ||
		    after_ns < before_ns || may_predate_step(log, before_ns, since_ns))
			continue;
		if (error_ns < 0)
			error_ns = view_error_ns(log, view, before_ns + doubt_ns) +
				   (int64_t)ceil((double)(doubt_ns + log->boottime.doubt_ns) /
						 (1 + view->slew));
		keep_reading(out, view_raw_ns(view, before_ns) - error_ns, reading->ticks & mask,
			     view_raw_ns(view, after_ns) + error_ns);
	}
}

bool raw_burst_take(const struct host_log *log, const struct burst *burst, enum tracker_mode mode,
		    uint64_t mask, struct raw_burst *out)
{
	out->count = 0;
	out->had_no_width = burst->readings[burst->count - 1].before_ns ==
			    burst->readings[burst->count - 1].after_ns;
	if (mode != TRACKER_LOGGED) {
		out->host = present_view(log);
		translate_readings(log, burst, mode == TRACKER_PUSHED, mask, out);
	} else {
		out->host =
			(struct host_view){ .realtime_offset_ns = burst->after.realtime_offset_ns,
					    .stepped_ns =
						    (uint64_t)-burst->after.realtime_offset_ns };
		for (size_t i = 0; i < burst->count; i++)
			keep_reading(out, burst->readings[i].before_ns,
				     burst->readings[i].ticks & mask, burst->readings[i].after_ns);
	}
	return out->count > 0;
}

bool host_view_holds(const struct host_view *view, const struct host_log *log)
{
	struct host_view now;
	double slack_ns;

	if (!log->count)
		return true;
	now = present_view(log);
	slack_ns = 4 * host_log_newest(log)->doubt_ns +
		   view->spread * (double)(now.raw_ns - view->raw_ns);
	return now.stepped_ns == view->stepped_ns &&
	       fabs(now.slew - view->slew) + now.spread <= view->spread + DITHER &&
	       (double)llabs(now.monotonic_ns - host_view_monotonic_ns(view, now.raw_ns)) <=
		       slack_ns;
}

int64_t host_view_monotonic_ns(const struct host_view *view, int64_t raw_ns)
{
	int64_t age_ns = raw_ns - view->raw_ns;

	return view->monotonic_ns + age_ns + (int64_t)((double)age_ns * view->slew);
}

const struct timesync_reading *narrowest_reading(const struct timesync_reading *readings,
						 size_t count)
{
	const struct timesync_reading *best = readings;

	for (const struct timesync_reading *other = best; other < readings + count; other++)
		if (other->after_ns - other->before_ns < best->after_ns - best->before_ns)
			best = other;
	return best;
}

int64_t raw_burst_narrowest_ns(const struct raw_burst *raw)
{
	const struct timesync_reading *best = narrowest_reading(raw->readings, raw->count);

	return best->after_ns - best->before_ns;
}
