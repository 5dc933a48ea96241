#include "knots.h"

#include <math.h>

#include "cli/io/format.h"
#include "cli/io/report.h"
#include "lib/format/knot.h"

int range_check(const struct time_range *range)
{
	if (range->from_ns <= range->to_ns)
		return 0;
	return report_usage("--from %s is later than --to %s", ISO(range->from_ns),
			    ISO(range->to_ns));
}

static void check_result(struct knot_walk *walk, int r)
{
	if (r < 0 && walk->status == 0)
		walk->status = data_source_fail(walk->data_source, "read the history", r);
}

void knots_start(struct knot_walk *walk, const struct data_source *data_source,
		 struct timesync_device *device, struct time_range range, uint64_t newest)
{
	uint64_t end = 0;

	*walk = (struct knot_walk){ .data_source = data_source, .device = device, .range = range };
	if (range.from_ns != INT64_MIN)
		check_result(walk, timesync_seek_history(device, range.from_ns, &walk->position));
	if (newest)
		check_result(walk, timesync_seek_history(
					   device, MIN(range.to_ns, INT64_MAX - 1) + 1, &end));
	if (end > newest)
		walk->position = MAX(walk->position, end - newest);
}

const struct timesync_dev_time_info *knots_next(struct knot_walk *walk)
{
	while (walk->status == 0) {
		/* A later knot does not end the walk, as the host clock may have stepped back. */
		while (walk->next < walk->count) {
			const struct timesync_dev_time_info *knot = &walk->knots[walk->next++];

			if (knot->start_realtime_ns >= walk->range.from_ns &&
			    knot->start_realtime_ns <= walk->range.to_ns)
				return knot;
		}
		walk->next = walk->count = 0;
		check_result(walk, timesync_read_history(walk->device, &walk->position, walk->knots,
							 ARRAY_SIZE(walk->knots), &walk->count));
		if (walk->count == 0)
			break;
		walk->knots_read += walk->count;
		report_progress("history", walk->knots_read * sizeof(struct knot), 0);
	}
	return NULL;
}

uint64_t knot_counter(const struct timesync_dev_time_info *knot,
		      const struct timesync_device_info *info)
{
	return knot->start_ticks & counter_mask(CLAMP(info->bits, 1, 64));
}

int64_t knot_bound_ns(const struct timesync_dev_time_info *knot)
{
	return MAX(knot->start_realtime_ns - knot->earliest_ns,
		   knot->latest_ns - knot->start_realtime_ns);
}

double knot_drift_ppm(const struct timesync_dev_time_info *knot,
		      const struct timesync_device_info *info)
{
	return info->nominal_hz > 0 ? (knot->frequency_hz / info->nominal_hz - 1) * 1e6 : NAN;
}

void knot_to_json(struct json *json, const struct timesync_dev_time_info *knot,
		  const struct timesync_device_info *info)
{
	json_uint(json, "position", knot->position);
	json_uint(json, "epoch", knot->epoch);
	json_uint(json, "ticks", knot->start_ticks);
	json_uint(json, "counter", knot_counter(knot, info));
	json_text(json, "time", ISO(knot->start_realtime_ns));
	json_int(json, "realtime_ns", knot->start_realtime_ns);
	json_int(json, "earliest_ns", knot->earliest_ns);
	json_int(json, "latest_ns", knot->latest_ns);
	json_int(json, "monotonic_ns", knot->start_monotonic_ns);
	json_int(json, "raw_ns", knot->start_raw_ns);
	json_int(json, "boottime_ns", knot->start_boottime_ns);
	json_real(json, "frequency_hz", knot->frequency_hz, 6);
	json_real(json, "drift_ppm", knot_drift_ppm(knot, info), 6);
	json_int(json, "bound_ns", knot_bound_ns(knot));
	json_uint(json, "bracket_ns", knot->bracket_ns);
	json_int(json, "host_step_ns", knot->host_step_ns);
	json_bool(json, "warming_up", knot->flags & TIMESYNC_KNOT_WARMING_UP);
	json_bool(json, "void", knot->flags & TIMESYNC_KNOT_VOID);
	json_bool(json, "after_loss", knot->flags & TIMESYNC_KNOT_AFTER_LOSS);
}
