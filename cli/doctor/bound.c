#include "bound.h"

#include "lib/base/util.h"

/* No oscillator is slower than this share of its nominal rate. */
#define SLOW_SHARE 0.99

static int64_t half_width_ns(int64_t earliest_ns, int64_t latest_ns)
{
	return (latest_ns - earliest_ns + 1) / 2;
}

/* Half the interval of @ticks past @knot, or -1. */
static int64_t bound_after(struct timesync_device *device, const struct timesync_device_info *info,
			   const struct timesync_dev_time_info *knot, uint64_t ticks,
			   clockid_t clock)
{
	const struct timesync_query query = {
		.clock = clock,
		.flags = TIMESYNC_NEAR,
		.near_ns = knot->start_realtime_ns +
			   (int64_t)(1e9 * (double)ticks / knot->frequency_hz),
	};
	const uint64_t value = (knot->start_ticks + ticks) & counter_mask(info->bits);
	struct timesync_time time;

	if (timesync_convert(device, value, &query, &time) < 0)
		return -1;
	return half_width_ns(time.earliest_ns, time.latest_ns);
}

static bool read_newest_pair(struct timesync_device *device, struct timesync_dev_time_info pair[2])
{
	uint64_t position;
	size_t count;

	if (timesync_get_dev_time_info(device, &pair[1]) < 0 || pair[1].position == 0)
		return false;
	position = pair[1].position - 1;
	return timesync_read_history(device, &position, pair, 1, &count) == 0 && count == 1 &&
	       pair[0].position < pair[1].position && pair[0].epoch == pair[1].epoch;
}

/*
 * Each bound holds the one before it and one more cause: at a knot the step, the reads and sleep
 * count, between knots also wander, and on CLOCK_REALTIME also what was done to that clock.
 */
bool bound_dissect(struct timesync_device *device, const struct timesync_device_info *info,
		   struct bound_anatomy *out)
{
	struct timesync_dev_time_info pair[2];
	int64_t raw_ns, knots_ns, step_ns, bracket_ns;
	uint64_t midway;

	if (!read_newest_pair(device, pair))
		return false;
	midway = (pair[1].start_ticks - pair[0].start_ticks + 1) / 2;
	out->settled_ns = bound_after(device, info, &pair[0], midway, CLOCK_REALTIME);
	raw_ns = bound_after(device, info, &pair[0], midway, CLOCK_MONOTONIC_RAW);
	if (out->settled_ns < 0 || raw_ns < 0)
		return false;

	raw_ns = MIN(raw_ns, out->settled_ns);
	knots_ns = MAX(half_width_ns(pair[0].earliest_ns, pair[0].latest_ns),
		       half_width_ns(pair[1].earliest_ns, pair[1].latest_ns));
	knots_ns = MIN(knots_ns, raw_ns);
	step_ns = (int64_t)(0.5e9 * (double)info->step_ticks / pair[1].frequency_hz);
	out->parts_ns[BOUND_STEP] = MIN(step_ns, knots_ns);
	out->parts_ns[BOUND_READS] = knots_ns - out->parts_ns[BOUND_STEP];
	/* What a slow counter's brackets and step cannot explain is an allowance for sleep. */
	bracket_ns = MAX(pair[0].bracket_ns, pair[1].bracket_ns);
	out->parts_ns[BOUND_SPEED] =
		pair[1].frequency_hz < SLOW_SHARE * info->nominal_hz ?
			MAX(out->parts_ns[BOUND_READS] - bracket_ns - step_ns, 0) :
			0;
	out->parts_ns[BOUND_READS] -= out->parts_ns[BOUND_SPEED];
	out->parts_ns[BOUND_WANDER] = raw_ns - knots_ns;
	out->parts_ns[BOUND_HOST_CLOCK] = out->settled_ns - raw_ns;
	out->widest = 0;
	for (enum bound_part part = 0; part < BOUND_PARTS; part++)
		if (out->parts_ns[part] > out->parts_ns[out->widest])
			out->widest = part;

	out->bracket_ns = pair[1].bracket_ns;
	out->frequency_hz = pair[1].frequency_hz;
	out->knot_gap_ns = pair[1].start_raw_ns - pair[0].start_raw_ns;
	out->provisional_ns = bound_after(
		device, info, &pair[1],
		(uint64_t)(1e-9 * (double)info->period_ns * pair[1].frequency_hz), CLOCK_REALTIME);
	/* A bound that only order gives has no parts, and the device's problem says why. */
	return out->provisional_ns >= 0 || out->settled_ns < out->knot_gap_ns / 4;
}
