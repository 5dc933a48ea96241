/*
 * One device in the daemon: its page, its tracker, and when it is next to be read. A sampler thread
 * feeds it, or a client's pushes do. It lives until the daemon stops.
 */
#pragma once

#include "daemon/estimator/tracker.h"
#include "daemon/runtime/publisher.h"
#include "daemon/store/store_thread.h"

#define PUSH_DRIVER_NAME "push"

/* What all sources share. */
struct source_context {
	const struct runtime *runtime;
	struct store_thread *store_thread;
	struct mailbox *mailbox;
};

struct source;

/* A client that waits for a source. It is the event loop's alone. */
struct source_waiter {
	enum { WAIT_FOR_KNOT, WAIT_FOR_CLOSE } event;
	uint64_t burst; /* the first burst that will do */
	int64_t asked_raw_ns; /* a pushed burst may have been read before this */
	int64_t deadline_ns;
	void (*done)(struct source_waiter *waiter, struct source *source, int status);
	LIST_ENTRY(source_waiter) link;
};

struct source {
	char name[TIMESYNC_NAME_SIZE];
	const struct source_context *context;
	struct watched_device *watch; /* the store thread's */
	struct source *next; /* this and the next four are the event loop's */
	struct device_spec *spec; /* NULL unless a driver has the device */
	struct counter_address address;
	LIST_HEAD(, source_waiter) waiters;
	struct letter progress;

	pthread_mutex_t lock; /* guards the rest, and is never held across a driver's call */
	struct page *page;
	struct timesync_device_info info;
	char warning[TIMESYNC_TEXT_SIZE]; /* the driver's */
	char notice[TIMESYNC_TEXT_SIZE]; /* the tracker's last */
	struct tracker *tracker;
	struct tracker_config tracker_config;
	uint64_t boot_identity;
	bool has_restarted; /* the device has said so, and the tracker has yet to hear */
	bool awaits_new_epoch; /* it has heard, and has yet to give a knot */
	struct host_sample last_push;

	struct sampler *sampler; /* any other sampler of this source has been dismissed */
	size_t sampler_count; /* with the dismissed ones, which may be stuck in a driver */
	int64_t driver_call_ns; /* when the sampler entered the driver; 0 while it is outside */
	bool is_opening;
	bool is_released;

	int64_t period_ns;
	int64_t min_period_ns;
	int64_t last_burst_ns; /* on CLOCK_MONOTONIC, as are all of the daemon's deadlines */
	int64_t next_period_ns;
	struct token_bucket extra_resyncs;
	unsigned int urgent_tries; /* bursts still to take at once, until one leaves a knot */
	uint64_t urgent_burst; /* the first that counts as such a try */
	uint64_t bursts_begun;
	uint64_t settled_burst; /* the last that left a knot, and the last that gave up trying */
	uint64_t failed_burst;
	uint64_t stepped_burst; /* the last that began before the host clock was stepped */
	bool is_awaited;
};

static inline bool state_is_usable(uint32_t state)
{
	return state == TIMESYNC_STATE_WARMING_UP || state == TIMESYNC_STATE_TRACKING;
}

/* All of these are for the event loop's thread. */

/* Takes the page. */
int source_new(const struct source_context *context, const char *name, struct page *page,
	       struct source **out);
/* No sampler may be left. */
void source_free(struct source *source);

int64_t source_period_ns(const struct device_spec *spec, const struct config *config);
/* Has a driver read the device. Does nothing more than set the periods if it already does so. */
void source_enable(struct source *source, const struct device_spec *spec,
		   const struct counter_address *address, const struct config *config);
/* Stops reading it; its history stays. */
void source_disable(struct source *source, const char *reason);
void source_set_released(struct source *source, bool is_released);

int source_register_push(struct source *source, const struct timesync_counter *counter,
			 uint32_t uid, const struct config *config);
int source_push(struct source *source, const struct timesync_reading *readings, size_t count,
		uint32_t uid, const struct config *config);

struct timesync_device_info source_info(struct source *source);
size_t source_sampler_count(struct source *source);
void source_on_clock_step(struct source *source);
/* Call once a second. Replaces a sampler that hangs in its driver, and returns false if one has
 * stopped for no such reason. */
bool source_check(struct source *source);

/* The waiter's done() is called exactly once, perhaps from within this call. */
void source_wait(struct source *source, struct source_waiter *waiter);
