#include "control.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "handle.h"
#include "lib/timeline/view.h"

static int ask_about(const struct timesync_device *device, enum wire_type type, void *reply,
		     size_t reply_size)
{
	const struct timeline *timeline = device->timeline;

	return handle_ask(timeline->ts, type, timeline->name, sizeof(struct wire_name), reply,
			  reply_size);
}

int timesync_settle(struct timesync_device *device)
{
	struct timesync_dev_time_info newest;
	int r;

	if (!device->timeline->ts->runtime_dir)
		return 0;
	r = ask_about(device, WIRE_SETTLE, &newest, sizeof(newest));
	timeline_follow_new_page(device->timeline);
	if (r < 0)
		return r;
	return newest.epoch == device->epoch ? 0 : -EIDRM;
}

bool device_is_anothers(const struct timesync_device_info *info)
{
	return strcmp(info->driver, PUSH_DRIVER_NAME) == 0 && info->owner_uid != geteuid();
}

bool device_may_settle(const struct timesync_device_info *info)
{
	return info->state != TIMESYNC_STATE_ABSENT && info->state != TIMESYNC_STATE_RELEASED;
}

/* The devices of one request. */
struct settle_batch {
	struct timesync *ts;
	int first_error;
	size_t count;
	struct timeline *timelines[WIRE_MAX_SETTLES];
	int *results[WIRE_MAX_SETTLES];
	struct wire_name names[WIRE_MAX_SETTLES];
	struct wire_settled replies[WIRE_MAX_SETTLES];
};

static void note_result(struct settle_batch *batch, int *result, int r)
{
	if (result)
		*result = r;
	if (!batch->first_error)
		batch->first_error = r;
}

static void send_batch(struct settle_batch *batch)
{
	int r = batch->count ? handle_ask(batch->ts, WIRE_SETTLE_MANY, batch->names,
					  batch->count * sizeof(*batch->names), batch->replies,
					  batch->count * sizeof(*batch->replies)) :
			       0;

	for (size_t i = 0; i < batch->count; i++) {
		int status = r < 0 ? r : MIN(batch->replies[i].status, 0);
		struct timesync_dev_time_info unused;

		/* A daemon that has run since before an upgrade settles one at a time. */
		if (status == -ENOSYS)
			status = handle_ask(batch->ts, WIRE_SETTLE, &batch->names[i],
					    sizeof(batch->names[i]), &unused, sizeof(unused));
		if (status == 0)
			timeline_follow_new_page(batch->timelines[i]);
		note_result(batch, batch->results[i], status);
	}
	batch->count = 0;
}

static void add_to_batch(struct settle_batch *batch, struct timeline *timeline, int *result)
{
	batch->timelines[batch->count] = timeline;
	batch->results[batch->count] = result;
	memcpy(&batch->names[batch->count], timeline->name, sizeof(*batch->names));
	if (++batch->count == WIRE_MAX_SETTLES)
		send_batch(batch);
}

static void add_all_to_batch(struct settle_batch *batch)
{
	struct timesync_device_info info;
	struct timeline *timeline = NULL;

	note_result(batch, NULL, handle_list_timelines(batch->ts, &timeline));
	for (; timeline; timeline = timeline->next)
		if (page_read_info(timeline->page, &info) == 0 && device_may_settle(&info) &&
		    !device_is_anothers(&info))
			add_to_batch(batch, timeline, NULL);
}

int timesync_settle_devices(struct timesync *ts, const char *const *names, size_t name_count,
			    int *results)
{
	struct settle_batch *batch = calloc(1, sizeof(*batch));
	struct timeline *timeline;
	int r;

	if (!batch)
		return -ENOMEM;
	batch->ts = ts;
	if (!name_count && ts->runtime_dir)
		add_all_to_batch(batch);
	for (size_t i = 0; i < name_count; i++) {
		r = handle_find_timeline(ts, names[i], &timeline);
		if (r == 0 && ts->runtime_dir)
			add_to_batch(batch, timeline, results ? &results[i] : NULL);
		else
			note_result(batch, results ? &results[i] : NULL, r);
	}
	send_batch(batch);
	r = batch->first_error;
	free(batch);
	return r;
}

int timesync_release_device(struct timesync_device *device)
{
	return ask_about(device, WIRE_RELEASE, NULL, 0);
}

int timesync_resume_device(struct timesync_device *device)
{
	return ask_about(device, WIRE_RESUME, NULL, 0);
}

int timesync_register_counter(struct timesync *ts, const struct timesync_counter *counter,
			      struct timesync_device **out)
{
	int r;

	if (!memchr(counter->name, '\0', sizeof(counter->name)))
		return -EINVAL;
	r = handle_ask(ts, WIRE_REGISTER, counter, sizeof(*counter), NULL, 0);
	return r < 0 ? r : timesync_get_device(ts, counter->name, out);
}

int timesync_unregister_counter(struct timesync_device *device)
{
	return ask_about(device, WIRE_UNREGISTER, NULL, 0);
}

int timesync_push_readings(struct timesync_device *device, const struct timesync_reading *readings,
			   size_t count)
{
	struct {
		struct wire_name name;
		struct timesync_reading readings[TIMESYNC_MAX_BURST];
	} push;

	if (count == 0 || count > TIMESYNC_MAX_BURST)
		return -EINVAL;
	memcpy(&push.name, device->timeline->name, sizeof(push.name));
	memcpy(push.readings, readings, count * sizeof(*readings));
	return handle_ask(device->timeline->ts, WIRE_PUSH, &push,
			  sizeof(push.name) + count * sizeof(*readings), NULL, 0);
}
