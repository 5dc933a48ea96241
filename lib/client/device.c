#include "device.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/timeline/epochs.h"

int timesync_get_device(struct timesync *ts, const char *name, struct timesync_device **out)
{
	struct timesync_device_info info;
	struct timesync_device *device;
	struct timeline *timeline;
	struct view view;
	int r = handle_find_current_timeline(ts, name, &timeline);

	if (r == -ENODEV && handle_await_daemon(ts))
		r = handle_find_current_timeline(ts, name, &timeline);
	if (r == 0)
		r = view_open(timeline, &view);
	if (r == 0)
		r = page_read_info(view.page, &info);
	if (r != 0)
		return r;
	device = timeline_device(timeline, view_present_epoch(&view), &info);
	if (!device)
		return -ENOMEM;
	*out = device;
	return 0;
}

int timesync_describe_device(struct timesync_device *device, struct timesync_device_info *out)
{
	return page_read_info(device->timeline->page, out);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(((const struct timesync_device_info *)a)->name,
			  ((const struct timesync_device_info *)b)->name);
}

int timesync_list_devices(struct timesync *ts, struct timesync_device_info *out, size_t capacity,
			  size_t *count)
{
	struct timesync_device_info *all;
	struct timeline *newest;
	size_t total = 0;
	int r = handle_list_timelines(ts, &newest);

	for (struct timeline *timeline = newest; timeline; timeline = timeline->next)
		total++;
	all = calloc(total + 1, sizeof(*all));
	if (!all)
		return -ENOMEM;

	total = 0;
	for (struct timeline *timeline = newest; timeline && r == 0; timeline = timeline->next)
		r = page_read_info(timeline->page, &all[total++]);
	if (r == 0) {
		qsort(all, total, sizeof(*all), compare_names);
		for (size_t i = 0; i < MIN(total, capacity); i++)
			out[i] = all[i];
		*count = total;
	}
	free(all);
	return r;
}

int locate_for_device(struct timesync_device *device, uint64_t ticks,
		      const struct timesync_query *query, struct view *view, struct placement *out)
{
	struct query request;
	int r = timeline_open_view(device->timeline, view);

	if (r == 0)
		r = resolve_for_device(device, view, query, &request);
	return r != 0 ? r : locate_ticks(view, &request, ticks, out);
}

int timesync_list_candidates(struct timesync_device *device, uint64_t ticks,
			     const struct timesync_query *query, struct timesync_candidate *out,
			     size_t capacity, size_t *count)
{
	struct query resolved;
	struct view view;
	int r = timeline_open_view(device->timeline, &view);

	if (r == 0)
		r = resolve_for_device(device, &view, query, &resolved);
	return r != 0 ? r : locate_candidates(&view, &resolved, NULL, ticks, out, capacity, count);
}

int timesync_describe_epoch(struct timesync_device *device, uint32_t epoch,
			    struct timesync_epoch_info *out)
{
	struct epoch_record record;
	struct knot first, last;
	struct view view;
	int r = timeline_open_view(device->timeline, &view);

	if (r == 0 && device->epoch == EPOCH_GONE)
		return -EIDRM;
	if (r == 0)
		r = epochs_find_ends(&view, epoch ? epoch : device->epoch, &first, &last);
	if (r == 0)
		r = epochs_get_for_knot(&view, &last, &record);
	if (r == 0)
		*out = (struct timesync_epoch_info){ .epoch = record.epoch,
						     .bits = record.bits,
						     .nominal_hz = record.nominal_hz,
						     .step_ticks = record.step_ticks,
						     .first_ticks = first.ticks,
						     .last_ticks = last.ticks,
						     .first_ns = first.realtime_ns,
						     .last_ns = last.realtime_ns };
	return r;
}
