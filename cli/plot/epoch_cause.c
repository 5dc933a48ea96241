#include "epoch_cause.h"

#include "lib/base/util.h"

/* More than an oscillator strays, and than a resync's own error adds. */
#define RATE_ROOM 0.02

/* A log that was fitted may have no CLOCK_BOOTTIME. */
static bool has_host_rebooted(struct timesync_device *device,
			      const struct timesync_dev_time_info *last,
			      const struct timesync_dev_time_info *first)
{
	struct timesync_device_info info;

	if (timesync_describe_device(device, &info) < 0 ||
	    info.missing_clocks >> CLOCK_BOOTTIME & 1)
		return false;
	return first->start_boottime_ns < last->start_boottime_ns ||
	       ((double)first->start_realtime_ns - (double)first->start_boottime_ns >
			(double)last->start_realtime_ns &&
		!first->host_step_ns);
}

static const char *counter_cause(const struct timesync_dev_time_info *last,
				 const struct timesync_dev_time_info *first, unsigned int bits)
{
	uint64_t mask = counter_mask(CLAMP(bits, 1u, 64u));
	double gap_ticks = ((double)first->start_raw_ns - (double)last->start_raw_ns) / 1e9 *
			   last->frequency_hz;
	uint64_t rise = (first->start_ticks - last->start_ticks) & mask;

	if ((double)(first->start_ticks & mask) <= gap_ticks * (1 + RATE_ROOM))
		return gap_ticks < (double)mask ? "counter restarted" : "gap longer than a wrap";
	if (rise > mask / 2)
		return "counter went back";
	if ((double)rise > gap_ticks * (1 + RATE_ROOM))
		return "counter jumped";
	return (double)rise < gap_ticks * (1 - RATE_ROOM) ? "counter paused" :
							    "restart or change of speed";
}

const char *epoch_cause(struct timesync_device *device, const struct timesync_dev_time_info *last,
			const struct timesync_dev_time_info *first)
{
	struct timesync_epoch_info before = { .bits = 64 }, after = before;

	if (!last->epoch)
		return first->position == 0 ? "first resync" : NULL;
	if (has_host_rebooted(device, last, first))
		return "host rebooted";
	if (first->flags & TIMESYNC_KNOT_AFTER_LOSS)
		return "history lost";
	if (timesync_describe_epoch(device, last->epoch, &before) == 0 &&
	    timesync_describe_epoch(device, first->epoch, &after) == 0 &&
	    (before.nominal_hz != after.nominal_hz || before.bits != after.bits))
		return before.bits != after.bits ? "new width" : "new nominal rate";
	return counter_cause(last, first, before.bits);
}
