#include "snapshot.h"

#include <string.h>

#include "cli/io/report.h"

static int64_t live_bound_ns(struct timesync_device *device, int64_t now_ns)
{
	const struct timesync_query query = { .flags = TIMESYNC_NEAR, .near_ns = now_ns };
	struct timesync_time time;
	uint64_t ticks;

	if (timesync_to_ticks(device, now_ns, &query, &ticks) < 0 ||
	    timesync_convert(device, ticks, &query, &time) < 0)
		return -1;
	return MAX(time.ns - time.earliest_ns, time.latest_ns - time.ns);
}

static int64_t oldest_ns(struct timesync_device *device)
{
	struct timesync_dev_time_info knot;
	uint64_t position = 0;
	size_t count = 0;

	timesync_read_history(device, &position, &knot, 1, &count);
	return count ? knot.start_realtime_ns : INT64_MIN;
}

static struct device_snapshot look_at(const struct data_source *data_source,
				      const struct timesync_device_info *info)
{
	struct device_snapshot seen = { .info = *info,
					.oldest_ns = INT64_MIN,
					.live_bound_ns = -1 };
	struct timesync_device *device;
	int64_t now_ns;

	seen.has_knot = timesync_get_device(data_source->ts, info->name, &device) == 0 &&
			timesync_get_dev_time_info(device, &seen.knot) == 0;
	if (!seen.has_knot)
		return seen;
	now_ns = clock_ns(CLOCK_REALTIME);
	seen.age_ns = MAX(now_ns - seen.knot.start_realtime_ns, 0);
	if (data_source->file)
		seen.oldest_ns = oldest_ns(device);
	else
		seen.live_bound_ns = live_bound_ns(device, now_ns);
	return seen;
}

void snapshot_take(struct snapshot *snapshot, struct data_source *data_source)
{
	struct timesync_device_info *infos;
	int r = data_source_try_open(data_source);

	*snapshot = (struct snapshot){ .host.utc_error_ns = -1 };
	if (r == 0)
		r = timesync_describe_host(data_source->ts, &snapshot->host);
	if (r < 0) {
		const char *problem = data_source_strerror(data_source, r);

		snapshot->problem = must_resize(NULL, strlen(problem) + 1, 1);
		memcpy(snapshot->problem, problem, strlen(problem) + 1);
	}
	if (data_source->ts &&
	    data_source_list_devices(data_source, &infos, &snapshot->device_count) == 0) {
		snapshot->devices =
			must_resize(NULL, snapshot->device_count, sizeof(*snapshot->devices));
		for (size_t i = 0; i < snapshot->device_count; i++)
			snapshot->devices[i] = look_at(data_source, &infos[i]);
		free(infos);
	}
	data_source_close(data_source);
}

void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->problem);
	free(snapshot->devices);
}
