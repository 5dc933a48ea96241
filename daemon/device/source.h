/*
 * One device in the daemon: its page, its tracker, and when it is next to be read. A sampler thread
 * feeds it, or a client's pushes do. It lives until the daemon stops, or its name is given up.
 */
#pragma once

#include "settlers.h"
#include "daemon/base/thread.h"
#include "daemon/estimator/tracker.h"
#include "daemon/runtime/publisher.h"
#include "daemon/store/store_jobs.h"

/* What all sources share. */
struct source_context {
	const struct runtime *runtime;
	struct store_thread *store_thread;
	struct mailbox *mailbox;
};

struct source {
	char name[TIMESYNC_NAME_SIZE];
	const struct source_context *context;
	struct watched_device *watch; /* the store thread's */
	struct source *next; /* those down to the lock are the event loop's */
	struct device_spec *spec; /* NULL unless a driver has the device */
	char *path; /* from its last spec, or NULL */
	struct counter_address address;
	LIST_HEAD(, source_waiter) waiters;
	struct letter progress;
	struct settlers settlers;
	struct store_departure departure;
	struct source_waiter *departure_waiter; /* or NULL */
	bool is_leaving; /* its name is being given up, so no request may use it */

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

	struct thread_bell *sampler; /* stands for the sampler; any other has been dismissed */
	size_t sampler_count; /* with the dismissed ones, which may be stuck in a driver */
	int64_t driver_call_ns; /* when the sampler entered the driver; 0 while it is outside */
	bool is_opening;
	bool is_released;
	bool is_awaited;

	int64_t period_ns;
	int64_t min_period_ns;
	int64_t last_burst_ns; /* on CLOCK_MONOTONIC, as are all of the daemon's deadlines */
	int64_t next_period_ns;
	struct token_bucket extra_resyncs; /* spent on knots that the store does not have yet */
	uint64_t stored_end;
	unsigned int urgent_tries; /* bursts still to take at once, until one leaves a knot */
	uint64_t urgent_burst; /* the first that counts as such a try */
	int64_t urgent_ns; /* and when it may begin */
	uint64_t bursts_begun;
	uint64_t settled_burst; /* the last that left a knot, and the last that gave up trying */
	uint64_t failed_burst;
	uint64_t stepped_burst; /* the last that began before the host clock was stepped */
};

static inline bool state_is_usable(uint32_t state)
{
	return state == TIMESYNC_STATE_WARMING_UP || state == TIMESYNC_STATE_TRACKING;
}

/* Pacing, tracking and publishing. The caller of each holds the source's lock. */

/* When the next burst may and should begin. */
int64_t source_due_ns(struct source *source);
/* When the page has room for a knot that comes sooner than the period. */
int64_t source_room_ns(struct source *source);
/* Asks for a knot as soon as one may be made. */
void source_hurry(struct source *source);
void source_hurry_at(struct source *source, int64_t due_ns);
void source_set_periods(struct source *source, int64_t period_ns, const struct config *config);
/* Starts again from the page's newest knot. */
int source_renew_tracker(struct source *source);
int source_on_open(struct source *source, const struct counter_traits *traits);
void source_begin_burst(struct source *source);
/* @problem is why the device could not be opened or read, or NULL. */
void source_end_burst(struct source *source, struct burst *burst, int error, const char *problem);
void source_tell_waiters(struct source *source);
void source_set_state(struct source *source, enum timesync_state state, const char *problem);
