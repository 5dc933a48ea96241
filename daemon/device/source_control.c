#include "source_control.h"

#include <errno.h>
#include <stdlib.h>

#include "sampler.h"
#include "source_push.h"
#include "daemon/base/log.h"

#define HUNG_NS (2 * NS_PER_S)
/* Some vendor libraries take this long to wake a device. */
#define SLOW_OPEN_NS (30 * NS_PER_S)
#define OVERDUE_NS (30 * NS_PER_S)
#define MOST_SAMPLERS 8

static bool is_hung(const struct source *source, int64_t now_ns)
{
	return source->driver_call_ns && now_ns - source->driver_call_ns > HUNG_NS;
}

static bool has_settled_for(const struct source *source, const struct source_waiter *waiter)
{
	return source->settled_burst >= waiter->burst &&
	       (source->spec || publisher_newest(source->page)->raw_ns >= waiter->asked_raw_ns);
}

/* Returns 1 while the wait must go on. */
static int outcome(const struct source *source, const struct source_waiter *waiter, int64_t now_ns)
{
	if (waiter->event == WAIT_FOR_CLOSE && (!source->sampler_count || !source->is_released))
		return 0;
	if (waiter->event == WAIT_FOR_KNOT) {
		if (has_settled_for(source, waiter))
			return 0;
		if (source->failed_burst >= waiter->burst || is_hung(source, now_ns))
			return -EIO;
		if (!source->sampler &&
		    !(source_is_pushed(source) && source->info.state != TIMESYNC_STATE_ABSENT &&
		      !source->is_released))
			return -EIO;
	}
	return now_ns < waiter->deadline_ns ? 1 : -ETIMEDOUT;
}

static void answer_waiters(struct letter *letter)
{
	struct source *source = CONTAINER_OF(letter, struct source, progress);
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct source_waiter *waiter, *next;
	bool has_settled = false;

	for (waiter = LIST_FIRST(&source->waiters); waiter; waiter = next) {
		int status;

		next = LIST_NEXT(waiter, link);
		pthread_mutex_lock(&source->lock);
		status = outcome(source, waiter, now_ns);
		pthread_mutex_unlock(&source->lock);
		if (status > 0)
			continue;
		has_settled |= status == 0 && waiter->event == WAIT_FOR_KNOT &&
			       settlers_take_commit(&source->settlers, waiter->uid, now_ns);
		LIST_REMOVE(waiter, link);
		waiter->done(waiter, source, status);
	}
	pthread_mutex_lock(&source->lock);
	source->is_awaited = !LIST_EMPTY(&source->waiters);
	pthread_mutex_unlock(&source->lock);
	/* Whoever settles may look in the store next. */
	if (has_settled)
		store_thread_commit_soon(source->context->store_thread, source->watch);
}

static void book_resync(struct source *source, const struct source_waiter *waiter, int64_t now_ns)
{
	bool is_planned = source->urgent_tries && source->urgent_burst > source->bursts_begun;

	source_hurry_at(source,
			settlers_book_resync(&source->settlers, waiter->uid, waiter->pid, now_ns,
					     is_planned ? source->urgent_ns : INT64_MAX));
}

void source_wait(struct source *source, struct source_waiter *waiter)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int status;

	waiter->asked_raw_ns =
		clock_ns(CLOCK_MONOTONIC_RAW) - source->context->runtime->time_offsets.monotonic_ns;
	pthread_mutex_lock(&source->lock);
	waiter->burst = source->bursts_begun + 1;
	status = outcome(source, waiter, now_ns);
	if (status > 0) {
		source->is_awaited = true;
		LIST_INSERT_HEAD(&source->waiters, waiter, link);
		if (waiter->event == WAIT_FOR_KNOT)
			book_resync(source, waiter, now_ns);
	}
	pthread_mutex_unlock(&source->lock);
	if (status <= 0)
		waiter->done(waiter, source, status);
}

static void move_to_page(struct source *source, struct page *page)
{
	source->page = page;
	source->info.epoch = publisher_newest(page)->epoch;
	publisher_describe(page, &source->info);
	/* The store's last epoch may have had another rate, and no driver is about to say so. */
	source->has_restarted |= page->loss_position == page->end;
	if (source->tracker)
		source_renew_tracker(source);
	source_hurry(source);
	store_thread_replace_page(source->context->store_thread, source->watch, page);
}

/* The store that has come within reach has given the page's epoch numbers to other stretches. */
static void renumber(void *owner)
{
	struct source *source = owner;
	struct writer *writer = store_thread_writer(source->context->store_thread);
	struct page *page;
	int r;

	pthread_mutex_lock(&source->lock);
	r = publisher_renumber(source->context->runtime, &source->watch->seed,
			       epoch_file_newest(&writer->epoch_file, source->name),
			       source->period_ns ?: NS_PER_S, source->page, &page);
	if (r < 0)
		log_message(LOG_ERR, source->name, "cannot make its page: %s", strerror(-r));
	else
		move_to_page(source, page);
	pthread_mutex_unlock(&source->lock);
}

int source_new(const struct source_context *context, const char *name, struct page *page,
	       struct source **out)
{
	struct source *source = calloc(1, sizeof(*source));
	struct timesync_device_info *info;

	if (source)
		source->watch =
			store_thread_watch(context->store_thread, name, page, renumber, source);
	if (!source || !source->watch) {
		free(source);
		return -ENOMEM;
	}
	SET_TEXT(source->name, "%s", name);
	source->context = context;
	source->progress.deliver = answer_waiters;
	pthread_mutex_init(&source->lock, NULL);
	source->page = page;

	info = &source->info;
	page_read_info(page, info);
	SET_TEXT(info->name, "%s", name);
	info->resyncs = info->rejected_readings = info->failed_reads = info->lost_spans = 0;
	info->epoch = publisher_newest(page) ? publisher_newest(page)->epoch : 0;
	/* A daemon that crashed in the middle of a GPU reset must not grab the device again. */
	source->is_released = info->state == TIMESYNC_STATE_RELEASED;
	if (!source->is_released) {
		info->state = TIMESYNC_STATE_ABSENT;
		SET_TEXT(info->problem, "%s",
			 source_is_pushed(source) ? "nobody pushes readings" :
						    "not found, or not configured");
		source_expect_pushes(source);
	}
	publisher_describe(page, info);
	*out = source;
	return 0;
}

void source_free(struct source *source)
{
	if (source->tracker)
		tracker_free(source->tracker);
	page_unmap(source->page);
	pthread_mutex_destroy(&source->lock);
	free(source->departure.job.call.reply);
	free(source->path);
	free(source->spec);
	free(source);
}

static void start_sampler(struct source *source)
{
	if (source->spec && !source->is_released && !source->sampler &&
	    source->sampler_count < MOST_SAMPLERS && sampler_start(source) < 0)
		source_set_state(source, TIMESYNC_STATE_FAILING, "cannot start a thread for it");
}

/* The thread closes its device and ends, when its driver lets it. It publishes nothing more. */
static void dismiss_sampler(struct source *source)
{
	if (source->sampler)
		thread_bell_ring(source->sampler);
	source->sampler = NULL;
	source->driver_call_ns = 0;
}

/* Such a change of state is no fault, so it is not logged as one. */
static void stop(struct source *source, enum timesync_state state, const char *reason)
{
	dismiss_sampler(source);
	source->info.state = state;
	source_set_state(source, state, reason);
	source_tell_waiters(source);
}

int64_t source_period_ns(const struct device_spec *spec, const struct config *config)
{
	int64_t period_ns = spec_duration_ns(spec, "period");

	return MAX(period_ns ? period_ns : config->period_ns, TRACKER_MIN_PERIOD_NS);
}

void source_enable(struct source *source, const struct device_spec *spec,
		   const struct counter_address *address, const struct config *config)
{
	struct timesync_device_info *info = &source->info;
	int64_t old_period_ns;

	pthread_mutex_lock(&source->lock);
	old_period_ns = source->period_ns;
	if (!source->spec || memcmp(source->spec, spec, sizeof(*spec)) != 0) {
		dismiss_sampler(source);
		if (!source->spec)
			source->spec = malloc(sizeof(*spec));
		if (source->spec)
			*source->spec = *spec;
		free(source->path);
		source->path = strdup(spec_text(spec, "path", ""));
		SET_TEXT(info->driver, "%s", spec->driver->name);
		/* An identity other than the address is a UUID that only the open device tells. */
		if (!address->pci_address[0] || strcmp(info->pci_address, address->identity) != 0)
			SET_TEXT(info->identity, "%s", address->identity);
		SET_TEXT(info->pci_address, "%s", address->pci_address);
		info->owner_uid = 0;
		if (!source->is_released)
			source_set_state(source, TIMESYNC_STATE_STARTING, NULL);
	}
	source->address = *address;
	source_set_periods(source, source_period_ns(spec, config), config);
	if (source->period_ns != old_period_ns)
		source_hurry(source);
	start_sampler(source);
	pthread_mutex_unlock(&source->lock);
}

void source_hurry_last(struct source *source)
{
	pthread_mutex_lock(&source->lock);
	source->extra_resyncs = (struct token_bucket){ 0 };
	source_hurry(source);
	pthread_mutex_unlock(&source->lock);
}

bool source_is_hurrying(struct source *source)
{
	bool is_hurrying;

	pthread_mutex_lock(&source->lock);
	is_hurrying = source->sampler && source->urgent_tries && !source->is_opening &&
		      !is_hung(source, clock_ns(CLOCK_MONOTONIC));
	pthread_mutex_unlock(&source->lock);
	return is_hurrying;
}

void source_disable(struct source *source, const char *reason)
{
	pthread_mutex_lock(&source->lock);
	free(source->spec);
	source->spec = NULL;
	/* Only `timesync resume` ends a release. The page tells the next daemon of it. */
	if (!source->is_released)
		stop(source, TIMESYNC_STATE_ABSENT, reason);
	pthread_mutex_unlock(&source->lock);
}

void source_retire(struct source *source)
{
	pthread_mutex_lock(&source->lock);
	publisher_withhold(source->page, true);
	pthread_mutex_unlock(&source->lock);
	source_disable(source, "nobody pushes readings");
	answer_waiters(&source->progress);
}

void source_set_released(struct source *source, bool is_released)
{
	pthread_mutex_lock(&source->lock);
	if (is_released != source->is_released) {
		log_message(LOG_NOTICE, source->name, is_released ? "released" : "resumed");
		source->is_released = is_released;
		/* It is released in order to be reset, so its last knot says nothing of what
		 * follows. */
		publisher_withhold(source->page, true);
		if (is_released)
			stop(source, TIMESYNC_STATE_RELEASED, "closed until `timesync resume`");
		else if (source->spec)
			stop(source, TIMESYNC_STATE_STARTING, NULL);
		else
			stop(source, TIMESYNC_STATE_ABSENT, "not found, or not configured");
		start_sampler(source);
	}
	pthread_mutex_unlock(&source->lock);
}

struct timesync_device_info source_info(struct source *source)
{
	struct timesync_device_info info;

	pthread_mutex_lock(&source->lock);
	info = source->info;
	pthread_mutex_unlock(&source->lock);
	return info;
}

size_t source_sampler_count(struct source *source)
{
	size_t count;

	pthread_mutex_lock(&source->lock);
	count = source->sampler_count;
	pthread_mutex_unlock(&source->lock);
	return count;
}

void source_on_clock_step(struct source *source)
{
	pthread_mutex_lock(&source->lock);
	source->stepped_burst = source->bursts_begun;
	publisher_withhold(source->page, true);
	source_hurry(source);
	pthread_mutex_unlock(&source->lock);
}

/* The thread cannot be stopped, but another may find that the device has recovered. */
static void replace_hung_sampler(struct source *source, int64_t hung_ns)
{
	publisher_withhold(source->page, true);
	source_set_state(source, TIMESYNC_STATE_FAILING, "a call to its driver has not returned");
	if (hung_ns <
		    (source->is_opening ? SLOW_OPEN_NS : HUNG_NS << (source->sampler_count - 1)) ||
	    source->sampler_count == MOST_SAMPLERS)
		return;
	source->info.failed_reads++;
	dismiss_sampler(source);
}

bool source_check(struct source *source)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool is_alive;

	if (!source->is_leaving && source->watch->wants_renumbering)
		renumber(source);
	pthread_mutex_lock(&source->lock);
	if (is_hung(source, now_ns))
		replace_hung_sampler(source, now_ns - source->driver_call_ns);
	start_sampler(source);
	if (source_pushes_have_ceased(source, now_ns))
		stop(source, TIMESYNC_STATE_ABSENT, "nobody pushes readings");
	is_alive = !source->sampler || source->driver_call_ns || !source->bursts_begun ||
		   now_ns < source->last_burst_ns + source->period_ns + OVERDUE_NS;
	source_tell_waiters(source);
	pthread_mutex_unlock(&source->lock);
	return is_alive;
}
