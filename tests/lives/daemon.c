#include "daemon.h"

#include <errno.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdlib.h>

#include "world.h"
#include "daemon/base/log.h"
#include "daemon/device/sampler.h"
#include "lib/base/random.h"

#define BURST_READINGS 3

struct daemon the_daemon;

static struct event_base *base;
static struct mailbox *mailbox;
static sem_t store_may_run, store_is_idle;
static int64_t store_due_ns;

void log_message(int priority, const char *device, const char *format, ...)
{
	va_list arguments;

	if (!getenv("TIMESYNC_TEST_TRACE"))
		return;
	va_start(arguments, format);
	printf("# %.6f s: ", (double)world.now_ns / 1e9);
	vprintf(format, arguments);
	printf("\n");
	va_end(arguments);
}

int sampler_start(struct source *source)
{
	return 0;
}

/* Only the store thread waits in this way. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock,
			   const struct timespec *until)
{
	store_due_ns = until->tv_sec * NS_PER_S + until->tv_nsec;
	pthread_mutex_unlock(lock);
	sem_post(&store_is_idle);
	sem_wait(&store_may_run);
	pthread_mutex_lock(lock);
	return ETIMEDOUT;
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *until)
{
	sem_post(&store_may_run);
	return pthread_join(thread, result);
}

void daemon_run_store(void)
{
	sem_post(&store_may_run);
	sem_wait(&store_is_idle);
}

static void register_counter(void)
{
	const struct counter_run *run = &world.runs[world.run];
	struct timesync_counter counter = { "dut", run->nominal_hz, .bits = run->bits };

	REQUIRE(daemon_call(NULL, &(struct wire_call){ WIRE_REGISTER, &counter, sizeof(counter),
						       .reply = NULL }) == 0);
	the_daemon.is_open = true;
}

void daemon_start(void)
{
	static struct device_spec spec;
	struct daemon *daemon = &the_daemon;
	struct service *service = &daemon->service;
	struct problem problem;

	if (!base) {
		base = event_base_new();
		REQUIRE(mailbox_new(base, &mailbox) == 0 &&
			spec_parse("sim:name=dut", &spec, &problem) == 0);
		sem_init(&store_may_run, 0, 0);
		sem_init(&store_is_idle, 0, 0);
	}
	daemon->config.devices = &spec;
	daemon->config.device_count = !daemon->is_pushed;
	*service = (struct service){ .runtime = &daemon->runtime,
				     .device_list = &daemon->device_list };
	REQUIRE(runtime_open(&daemon->runtime, daemon->config.runtime_dir, &problem) == 0);
	REQUIRE(store_thread_new(&daemon->config, &daemon->runtime, mailbox, &service->store_thread,
				 &problem) == 0);
	daemon->device_list = (struct device_list){ .context = { &daemon->runtime,
								 service->store_thread, mailbox },
						    .config = &daemon->config };
	device_list_recover(&daemon->device_list);
	REQUIRE(runtime_publish(&daemon->runtime, 0, &problem) == 0);
	REQUIRE(store_thread_start(service->store_thread) == 0);
	sem_wait(&store_is_idle);
	device_list_configure(&daemon->device_list);
	daemon->is_running = true;
	/* A pusher goes on without a word, unless it is told that the name is unknown. */
	if (!daemon->is_pushed)
		daemon->is_open = false;
	else if (!device_list_find(&daemon->device_list, "dut"))
		register_counter();
	daemon->source = device_list_find(&daemon->device_list, "dut");
	REQUIRE(daemon->source);
}

void daemon_stop(bool is_clean)
{
	struct daemon *daemon = &the_daemon;

	if (is_clean)
		REQUIRE(device_list_stop(&daemon->device_list));
	REQUIRE(store_thread_stop(daemon->service.store_thread));
	event_base_loop(base, EVLOOP_NONBLOCK);
	device_list_free(&daemon->device_list);
	runtime_close(&daemon->runtime);
	daemon->source = NULL;
	daemon->is_running = false;
}

void daemon_set_released(bool is_released)
{
	source_set_released(the_daemon.source, is_released);
	the_daemon.is_open = false;
}

int64_t daemon_burst_due_ns(void)
{
	struct source *source = the_daemon.source;

	if (!source || source->is_released)
		return INT64_MAX;
	if (!the_daemon.is_pushed)
		return source_due_ns(source);
	return world_clock_ns(CLOCK_MONOTONIC) +
	       (the_daemon.pushed_ns + the_daemon.config.period_ns - world.now_ns);
}

static void push_burst(void)
{
	struct {
		struct wire_name name;
		struct timesync_reading readings[BURST_READINGS];
	} push = { .name = { "dut" } };
	struct wire_call call = { WIRE_PUSH, &push, sizeof(push), .reply = NULL };
	int r;

	if (!the_daemon.is_open)
		register_counter();
	the_daemon.pushed_ns = world.now_ns;
	world_read_burst(push.readings, BURST_READINGS);
	world.now_ns += (int64_t)random_below(&world.random, MOST_PUSH_DELAY_NS);
	r = daemon_call(NULL, &call);
	if (r == -ENODEV) {
		register_counter();
		r = daemon_call(NULL, &call);
	}
	REQUIRE(r == 0);
}

static void poll_burst(struct source *source)
{
	const struct counter_run *run = &world.runs[world.run];
	struct timesync_reading readings[BURST_READINGS];
	struct burst burst;

	if (!the_daemon.is_open)
		REQUIRE(source_on_open(source,
				       &(struct counter_traits){ .nominal_hz = run->nominal_hz,
								 .bits = run->bits,
								 .step_ticks = 1 }) == 0);
	the_daemon.is_open = true;
	source_begin_burst(source);
	burst = world_read_burst(readings, BURST_READINGS);
	source_end_burst(source, &burst, 0, NULL);
}

size_t daemon_take_burst(void)
{
	struct source *source = the_daemon.source;
	uint64_t end = source->page->end;
	uint32_t epoch = source->info.epoch;

	if (the_daemon.is_pushed)
		push_burst();
	else
		poll_burst(source);
	if (source->info.epoch != epoch || world_clock_ns(CLOCK_MONOTONIC) >= store_due_ns)
		daemon_run_store();
	return source->page->end - end;
}

struct pending_call {
	struct client_request request;
	struct wire_call *call;
	int status;
};

static void finish(struct client_request *request, int status, const void *reply, size_t size)
{
	struct pending_call *pending = (struct pending_call *)request;

	pending->status = status;
	pending->call->reply_size = status ? 0 : size;
	REQUIRE(pending->call->reply_size <= pending->call->reply_capacity);
	if (pending->call->reply_size)
		memcpy(pending->call->reply, reply, size);
}

int daemon_call(struct timesync *ts, struct wire_call *call)
{
	static uint64_t reply[WIRE_MAX_REPLY_SIZE / sizeof(uint64_t)];
	struct token_bucket rations[2][RATION_COUNT] = { 0 };
	struct pending_call pending = { { .service = &the_daemon.service,
					  .job.call = *call,
					  .rations = { rations[0], rations[1] },
					  .finish = finish },
					call,
					REQUEST_PENDING };
	int r;

	if (!the_daemon.is_running)
		return -ECONNREFUSED;
	pending.request.job.call.reply = reply;
	pending.request.job.call.reply_capacity = sizeof(reply);
	r = request_handle(&pending.request);
	if (r != REQUEST_PENDING) {
		finish(&pending.request, r, reply, pending.request.job.call.reply_size);
	} else {
		daemon_run_store();
		event_base_loop(base, EVLOOP_NONBLOCK);
	}
	REQUIRE(pending.status != REQUEST_PENDING);
	return pending.status;
}
