/* The calls that make the daemon do something with a device. */
#include <errno.h>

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
	const struct page *page;
	int r;

	if (!device->timeline->ts->runtime_dir)
		return 0;
	r = ask_about(device, WIRE_SETTLE, &newest, sizeof(newest));
	if (r < 0)
		return r;

	/* A page that lacks the daemon's newest knot is one that it no longer writes. */
	page = device->timeline->page;
	if (newest.position >= page->end ||
	    page_slot(page, newest.position)->realtime_ns != newest.start_realtime_ns)
		timeline_follow_new_page(device->timeline);
	return newest.epoch == device->epoch ? 0 : -EIDRM;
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
