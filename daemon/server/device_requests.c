#include "device_requests.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/device/pushed_names.h"
#include "lib/timeline/history.h"

struct settle_group {
	struct client_request *client_request;
	size_t count;
	size_t unanswered;
	struct settle_member {
		struct source_waiter waiter;
		struct settle_group *group;
		struct wire_settled result;
	} members[];
};

static int describe_newest(struct store_thread *store_thread, const char *name,
			   struct timesync_dev_time_info *out)
{
	struct view view;
	int r = store_thread_open_view(store_thread, name, &view);

	/* Only to see a step does it need the knot before, which a new page lacks. */
	return r < 0 ? r : history_describe_newest(&view, view.ring_first, out);
}

int handle_dev_time_info(struct client_request *client_request, struct source *source)
{
	client_request->job.call.reply_size = sizeof(struct timesync_dev_time_info);
	return describe_newest(client_request->service->store_thread, source->name,
			       client_request->job.call.reply);
}

static struct source_waiter waiter_for(const struct client_request *client_request,
				       void (*done)(struct source_waiter *, struct source *, int))
{
	return (struct source_waiter){
		.event = WAIT_FOR_KNOT,
		.uid = client_request->job.uid,
		.pid = client_request->job.pid,
		.deadline_ns = clock_ns(CLOCK_MONOTONIC) + SOURCE_LONGEST_WAIT_NS,
		.done = done,
	};
}

static void on_settled(struct source_waiter *waiter, struct source *source, int status)
{
	struct client_request *client_request = CONTAINER_OF(waiter, struct client_request, waiter);
	struct timesync_dev_time_info newest;

	if (status == 0)
		status = describe_newest(source->context->store_thread, source->name, &newest);
	client_request->finish(client_request, status, &newest, sizeof(newest));
}

int handle_settle(struct client_request *client_request, struct source *source)
{
	client_request->waiter = waiter_for(client_request, on_settled);
	source_wait(source, &client_request->waiter);
	return REQUEST_PENDING;
}

static void count_down(struct settle_group *group)
{
	struct client_request *client_request = group->client_request;
	struct wire_settled results[WIRE_MAX_SETTLES];
	size_t count = group->count;

	if (--group->unanswered)
		return;
	for (size_t i = 0; i < count; i++)
		results[i] = group->members[i].result;
	free(group);
	client_request->settles = NULL;
	client_request->finish(client_request, 0, results, count * sizeof(*results));
}

static void on_member_settled(struct source_waiter *waiter, struct source *source, int status)
{
	struct settle_member *member = CONTAINER_OF(waiter, struct settle_member, waiter);
	struct timesync_dev_time_info newest = { 0 };

	if (status == 0)
		status = describe_newest(source->context->store_thread, source->name, &newest);
	member->result = (struct wire_settled){ status, newest.epoch };
	count_down(member->group);
}

int handle_settle_many(struct client_request *client_request, struct source *unused)
{
	const struct wire_name *names = client_request->job.call.request;
	size_t count = client_request->job.call.request_size / sizeof(*names);
	struct settle_group *group;

	for (size_t i = 0; i < count; i++)
		if (i == WIRE_MAX_SETTLES || !memchr(&names[i], '\0', sizeof(*names)))
			return -EINVAL;
	group = malloc(sizeof(*group) + count * sizeof(*group->members));
	if (!group)
		return -ENOMEM;
	/* One more keeps the group until this loop has ended. */
	*group = (struct settle_group){ client_request, count, count + 1 };
	client_request->settles = group;
	for (size_t i = 0; i < count; i++) {
		struct source *source =
			device_list_find(client_request->service->device_list, names[i].device);
		struct settle_member *member = &group->members[i];

		member->waiter = waiter_for(client_request, on_member_settled);
		member->group = group;
		member->result = (struct wire_settled){ .status = -ENODEV };
		if (source && !source->is_leaving)
			source_wait(source, &member->waiter);
		else
			group->unanswered--;
	}
	count_down(group);
	return REQUEST_PENDING;
}

int handle_register(struct client_request *client_request, struct source *unused)
{
	const struct timesync_counter *counter = client_request->job.call.request;

	if (!memchr(counter->name, '\0', sizeof(counter->name)))
		return -EINVAL;
	return pushed_names_register(client_request->service->device_list, counter,
				     client_request->job.uid);
}

int handle_push(struct client_request *client_request, struct source *source)
{
	const struct wire_push *push = client_request->job.call.request;
	size_t count =
		(client_request->job.call.request_size - sizeof(*push)) / sizeof(*push->readings);

	if (count == 0 || count > TIMESYNC_MAX_BURST)
		return -EINVAL;
	return source_push(source, push->readings, count, client_request->job.uid,
			   client_request->service->device_list->config);
}

static void on_done(struct source_waiter *waiter, struct source *source, int status)
{
	struct client_request *client_request = CONTAINER_OF(waiter, struct client_request, waiter);

	client_request->finish(client_request, status, NULL, 0);
}

int handle_unregister(struct client_request *client_request, struct source *source)
{
	int r;

	client_request->waiter = waiter_for(client_request, on_done);
	r = pushed_names_give_up(client_request->service->device_list, source,
				 &client_request->waiter);
	return r < 0 ? r : REQUEST_PENDING;
}

/* The device is let go whether or not its last resync worked. */
static void close_device(struct source_waiter *waiter, struct source *source, int status)
{
	source_set_released(source, true);
	waiter->event = WAIT_FOR_CLOSE;
	waiter->deadline_ns += SOURCE_LONGEST_WAIT_NS - DEVICE_LIST_LAST_RESYNC_NS;
	waiter->done = on_done;
	source_wait(source, waiter);
}

int handle_release(struct client_request *client_request, struct source *source)
{
	struct source_waiter *waiter = &client_request->waiter;

	*waiter = waiter_for(client_request, close_device);
	waiter->deadline_ns -= SOURCE_LONGEST_WAIT_NS - DEVICE_LIST_LAST_RESYNC_NS;
	if (source->spec)
		source_wait(source, waiter);
	else
		close_device(waiter, source, 0);
	return REQUEST_PENDING;
}

int handle_resume(struct client_request *client_request, struct source *source)
{
	source_set_released(source, false);
	discovery_scan(&client_request->service->device_list->discovery);
	return 0;
}
