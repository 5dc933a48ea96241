/* The requests of the protocol. A new one needs a handler and a row in the table at the end. */
#include "requests.h"

#include <errno.h>
#include <stdlib.h>

#include "device_requests.h"
#include "span_requests.h"
#include "daemon/device/host_clock.h"
#include "lib/base/small_file.h"
#include "lib/format/span_stream.h"
#include "lib/timeline/locate.h"

/*
 * Ticks scattered over many epochs take long to place. Such a request moves from the event loop to
 * the store thread, where users take turns, and is cut short there. A user who has sent many of
 * them is served only by the store thread for a while.
 */
#define QUICK_CONVERT_NS (100 * NS_PER_US)
#define LOOP_CONVERT_NS NS_PER_MS
#define SLOW_CONVERTS ((struct rate_limit){ .interval_ns = 4 * LOOP_CONVERT_NS, .burst = 100 })
#define STORE_THREAD_CONVERT_NS (250 * NS_PER_MS)

/* For one connection, and for all of a user's: one greedy connection cannot starve the others. */
static const struct rate_limit ration_limits[RATION_COUNT][2] = {
	[RATION_LEASES] = { { NS_PER_S / 100, 200 }, { NS_PER_S / 2000, 4000 } },
	[RATION_MARKS] = { { NS_PER_S / 5000, 20000 }, { NS_PER_S / 20000, 80000 } },
	[RATION_PUSHES] = { { NS_PER_S / 5000, 5000 }, { NS_PER_S / 20000, 20000 } },
};

static void on_job_done(struct letter *letter)
{
	struct client_request *client_request =
		CONTAINER_OF(letter, struct client_request, job.done);
	struct wire_call call = client_request->job.call;

	store_thread_job_collected(client_request->service->store_thread);
	client_request->job.call.reply = NULL;
	client_request->finish(client_request, client_request->job.status, call.reply,
			       call.reply_size);
	free(call.reply);
}

static int pass_to_store_thread(struct client_request *client_request,
				int (*run)(struct store_thread *, struct store_job *))
{
	client_request->job.run = run;
	client_request->job.done.deliver = on_job_done;
	client_request->job.call.reply = NULL;
	store_thread_submit(client_request->service->store_thread, &client_request->job);
	return REQUEST_PENDING;
}

static int handle_from_store(struct client_request *client_request, struct source *source)
{
	return pass_to_store_thread(client_request, store_jobs_answer);
}

static int handle_host(struct client_request *client_request, struct source *unused)
{
	const struct service *service = client_request->service;
	struct timesync_host_info *host = client_request->job.call.reply;

	*host = service->runtime->host;
	host->utc_error_ns = host_clock_utc_error_ns();
	host->clock_steps = service->clock_steps;
	host->client_count = service->client_count;
	host->searching = discovery_is_busy(&service->device_list->discovery);
	store_thread_describe(service->store_thread, host);
	client_request->job.call.reply_size = sizeof(*host);
	return 0;
}

static int handle_devices(struct client_request *client_request, struct source *unused)
{
	struct wire_call *call = &client_request->job.call;
	struct wire_device *devices = call->reply;
	uint64_t skipped = *(const uint64_t *)call->request;
	size_t count = 0;

	for (struct source *source = client_request->service->device_list->sources;
	     source && count < call->reply_capacity / sizeof(*devices); source = source->next) {
		if (skipped)
			skipped--;
		else
			devices[count++] =
				(struct wire_device){ source_info(source), source->page->oldest,
						      source->page->end, source->page->withheld };
	}
	call->reply_size = count * sizeof(*devices);
	return 0;
}

static struct wire_time pack_time(const struct segment *segment, uint64_t ticks)
{
	struct timesync_time time;

	segment_convert(segment, ticks, &time);
	return (struct wire_time){ time.ns,    time.earliest_ns, time.latest_ns,
				   time.epoch, time.settled,	 time.warming_up,
				   0 };
}

/* Ticks that there is no time for get @overtime. -EINPROGRESS leaves it all to the store thread. */
static int convert(struct store_thread *store_thread, struct store_job *job, int64_t budget_ns,
		   int overtime)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + budget_ns;
	const struct wire_convert *ask = job->call.request;
	size_t count = (job->call.request_size - sizeof(*ask)) / sizeof(*ask->ticks);
	struct wire_time *times = job->call.reply;
	struct placement placement = { 0 };
	struct query request;
	struct view view;
	int r = store_thread_open_view(store_thread, ask->device, &view);

	if (r == 0)
		r = query_resolve(&view, 0, &ask->query, &request);
	if (r != 0)
		return r;
	for (size_t i = 0; i < count; i++) {
		if (line_covers(&placement.segment.line, ask->ticks[i]))
			r = 0;
		else if (i > 0 && clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			r = overtime;
		else
			r = locate_ticks(&view, &request, ask->ticks[i], &placement);
		if (r == -EINPROGRESS)
			return r;
		if (r == 0) {
			times[i] = pack_time(&placement.segment, ask->ticks[i]);
		} else {
			times[i] = (struct wire_time){ INT64_MIN, INT64_MIN, INT64_MIN,
						       .status = (int16_t)r };
			placement.segment.line.tick_count = 0;
		}
	}
	job->call.reply_size = count * sizeof(*times);
	return 0;
}

static int convert_as_store_thread(struct store_thread *store_thread, struct store_job *job)
{
	return convert(store_thread, job, STORE_THREAD_CONVERT_NS, -EBUSY);
}

static int handle_convert(struct client_request *client_request, struct source *source)
{
	struct token_bucket *slow_converts = &client_request->rations[1][RATION_SLOW_CONVERTS];
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	int r = -EINPROGRESS;

	if (start_ns >= token_bucket_ready_ns(slow_converts, SLOW_CONVERTS))
		r = convert(client_request->service->store_thread, &client_request->job,
			    LOOP_CONVERT_NS, r);
	if (clock_ns(CLOCK_MONOTONIC) - start_ns > QUICK_CONVERT_NS)
		token_bucket_take(slow_converts, SLOW_CONVERTS, start_ns);
	return r == -EINPROGRESS ? pass_to_store_thread(client_request, convert_as_store_thread) :
				   r;
}

static bool is_flooding_leases(const struct client_request *client_request)
{
	struct rate_limit modest = ration_limits[RATION_LEASES][1];

	modest.burst /= 16;
	return clock_ns(CLOCK_MONOTONIC) <
	       token_bucket_ready_ns(&client_request->rations[1][RATION_LEASES], modest);
}

static void lease_when_ready(evutil_socket_t unused, short what, void *context)
{
	const struct timeval pause = { .tv_usec = 1000 };
	struct client_request *client_request = context;
	struct service *service = client_request->service;
	const struct store_job *job = &client_request->job;
	struct timesync_lease lease = { .leased_ns = clock_ns(CLOCK_REALTIME),
					.pid = job->pid,
					.uid = job->uid };

	if (id_stock_lease(&service->ids, *(const uint64_t *)job->call.request, &lease) == 0) {
		read_text(lease.command, sizeof(lease.command), "/proc/%d/comm", job->pid);
		store_thread_add_lease(service->store_thread, &lease,
				       is_flooding_leases(client_request));
		client_request->finish(client_request, 0, &lease, sizeof(lease));
	} else if (event_base_once(service->base, -1, EV_TIMEOUT, lease_when_ready, context,
				   &pause) < 0) {
		client_request->finish(client_request, -ENOMEM, NULL, 0);
	}
}

static int handle_lease(struct client_request *client_request, struct source *unused)
{
	lease_when_ready(-1, 0, client_request);
	return REQUEST_PENDING;
}

static int handle_mark(struct client_request *client_request, struct source *source)
{
	const struct wire_mark *mark = client_request->job.call.request;

	if (!mark->id || !mark->epoch || mark->epoch > source_info(source).epoch ||
	    mark->reserved || !memchr(mark->label, '\0', sizeof(mark->label)))
		return -EINVAL;
	return pass_to_store_thread(client_request, store_jobs_record_mark);
}

static int handle_spans(struct client_request *client_request, struct source *source)
{
	if (!span_request_is_sound(&client_request->job.call, source_info(source).epoch))
		return -EINVAL;
	return pass_to_store_thread(client_request, store_jobs_record_spans);
}

static const struct handler {
	int (*handle)(struct client_request *client_request, struct source *source);
	size_t size; /* of the request, which any number of elements may follow */
	size_t element_size;
	enum ration ration;
	bool names_device;
	bool is_privileged;
} handlers[WIRE_TYPE_END] = {
	[WIRE_HOST] = { handle_host, .size = 0 },
	[WIRE_DEVICES] = { handle_devices, .size = sizeof(uint64_t) },
	[WIRE_DEV_TIME_INFO] = { handle_dev_time_info, sizeof(struct wire_name),
				 .names_device = true },
	[WIRE_CONVERT] = { handle_convert, sizeof(struct wire_convert), sizeof(uint64_t),
			   .names_device = true },
	[WIRE_SETTLE] = { handle_settle, sizeof(struct wire_name), .names_device = true },
	[WIRE_KNOTS] = { handle_from_store, sizeof(struct wire_range), .names_device = true },
	[WIRE_EPOCHS] = { handle_from_store, sizeof(struct wire_range), .names_device = true },
	[WIRE_EVENTS] = { handle_from_store, sizeof(struct wire_range), .names_device = true },
	[WIRE_LEASE] = { handle_lease, sizeof(uint64_t), .ration = RATION_LEASES },
	[WIRE_FIND_LEASE] = { handle_from_store, .size = sizeof(uint64_t) },
	[WIRE_MARK] = { handle_mark, sizeof(struct wire_mark), .ration = RATION_MARKS,
			.names_device = true },
	[WIRE_FIND_MARKS] = { handle_from_store, .size = sizeof(struct wire_find_marks) },
	[WIRE_RECORD_SPANS] = { handle_spans, sizeof(struct wire_record_spans), 1,
				.names_device = true },
	[WIRE_LIST_SPANS] = { handle_from_store, .size = sizeof(struct wire_list_spans) },
	[WIRE_REGISTER] = { handle_register, sizeof(struct timesync_counter),
			    .ration = RATION_LEASES },
	[WIRE_PUSH] = { handle_push, sizeof(struct wire_push), sizeof(struct timesync_reading),
			RATION_PUSHES, .names_device = true },
	[WIRE_RELEASE] = { handle_release, sizeof(struct wire_name), .names_device = true,
			   .is_privileged = true },
	[WIRE_RESUME] = { handle_resume, sizeof(struct wire_name), .names_device = true,
			  .is_privileged = true },
	[WIRE_UNREGISTER] = { handle_unregister, sizeof(struct wire_name), .ration = RATION_LEASES,
			      .names_device = true },
	[WIRE_SETTLE_MANY] = { handle_settle_many, sizeof(struct wire_name),
			       sizeof(struct wire_name) },
};

static bool has_right_size(const struct handler *handler, size_t size)
{
	if (!handler->element_size)
		return size == handler->size;
	return size >= handler->size && (size - handler->size) % handler->element_size == 0;
}

static bool is_within_ration(struct client_request *client_request, enum ration ration)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < ARRAY_SIZE(client_request->rations); i++)
		if (!token_bucket_take(&client_request->rations[i][ration],
				       ration_limits[ration][i], now_ns))
			return false;
	return true;
}

int request_handle(struct client_request *client_request)
{
	const struct wire_call *call = &client_request->job.call;
	const struct handler *handler = call->type < WIRE_TYPE_END ? &handlers[call->type] : NULL;
	struct source *source = NULL;

	if (!handler || !handler->handle)
		return -ENOSYS;
	if (!has_right_size(handler, call->request_size))
		return -EINVAL;
	if (handler->is_privileged && !runtime_is_operator(client_request->job.uid))
		return -EPERM;
	if (handler->ration && !is_within_ration(client_request, handler->ration))
		return -EBUSY;
	if (handler->names_device) {
		if (!memchr(call->request, '\0', sizeof(struct wire_name)))
			return -EINVAL;
		source = device_list_find(client_request->service->device_list, call->request);
		if (!source || source->is_leaving)
			return -ENODEV;
	}
	return handler->handle(client_request, source);
}
