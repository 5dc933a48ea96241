#include "sampler.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "board_log.h"
#include "host_clock.h"
#include "source_spans.h"

/* A slow link gets fewer readings rather than a late knot. */
#define LONGEST_BURST_NS (250 * NS_PER_MS)

/* It has its own copy of all that the driver sees, as it may outlive the source's settings. */
struct sampler {
	struct source *source;
	struct device_spec spec;
	struct counter_address address;
	struct counter_listener listener;
	struct board_log log;
	struct thread_bell bell; /* with a descriptor if the driver has one to wait for */
	struct counter *counter; /* NULL while closed */
	bool needs_reopen;
	unsigned int burst_readings;
	struct problem problem;
};

/* The source's lock is held everywhere but between these two. */
static void enter_driver(struct sampler *sampler)
{
	if (sampler->source->sampler == &sampler->bell)
		sampler->source->driver_call_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&sampler->source->lock);
}

/* Returns false if the sampler was dismissed meanwhile. */
static bool leave_driver(struct sampler *sampler)
{
	board_log_flush(&sampler->log);
	pthread_mutex_lock(&sampler->source->lock);
	if (sampler->source->sampler != &sampler->bell)
		return false;
	sampler->source->driver_call_ns = 0;
	sampler->source->is_opening = false;
	return true;
}

static void on_span(void *context, const struct counter_span *span)
{
	struct sampler *sampler = context;

	pthread_mutex_lock(&sampler->source->lock);
	if (sampler->source->sampler == &sampler->bell)
		source_add_span(sampler->source, span);
	else
		source_add_lost_spans(sampler->source, 1, "as the device was closed");
	pthread_mutex_unlock(&sampler->source->lock);
}

static void on_spans_lost(void *context, uint64_t count)
{
	struct sampler *sampler = context;

	pthread_mutex_lock(&sampler->source->lock);
	source_add_lost_spans(sampler->source, count, "on the link");
	pthread_mutex_unlock(&sampler->source->lock);
}

static size_t unstored_spans(void *context)
{
	const struct source *source = ((struct sampler *)context)->source;

	return store_thread_unstored_spans(source->context->store_thread, source->name);
}

static void on_boot(void *context)
{
	board_log_note_boot(&((struct sampler *)context)->log);
}

static void on_text(void *context, uint8_t byte)
{
	board_log_add(&((struct sampler *)context)->log, byte);
}

static bool close_counter(struct sampler *sampler)
{
	enter_driver(sampler);
	if (sampler->counter)
		sampler->spec.driver->close(sampler->counter);
	sampler->counter = NULL;
	return leave_driver(sampler);
}

static bool close_after_error(struct sampler *sampler, int error)
{
	sampler->needs_reopen =
		error == -ECONNRESET && sampler->counter && sampler->spec.driver->reopen;
	return sampler->needs_reopen || close_counter(sampler);
}

/* Returns -ECANCELED if the sampler was dismissed. */
static int open_counter(struct sampler *sampler)
{
	struct counter_traits traits = { 0 };
	struct counter *counter = sampler->counter;
	int r = 0;

	sampler->source->is_opening = true;
	enter_driver(sampler);
	sampler->needs_reopen = false;
	if (counter)
		sampler->spec.driver->reopen(counter, &traits);
	else if (sampler->spec.driver->prints_text)
		r = board_log_open(&sampler->log, &sampler->problem);
	if (!counter && r == 0)
		r = sampler->spec.driver->open(&sampler->spec, &sampler->address,
					       &sampler->listener, &traits, &counter,
					       &sampler->problem);
	sampler->counter = r == 0 ? counter : NULL;
	if (!leave_driver(sampler))
		return -ECANCELED;
	if (r < 0)
		return r;
	driver_complete_traits(&sampler->spec, &traits);
	board_log_describe(&sampler->log, &traits);
	sampler->burst_readings =
		CLAMP(traits.burst_readings, 1u, (unsigned int)TIMESYNC_MAX_BURST);
	r = source_on_open(sampler->source, &traits);
	return r < 0 ? problem_set(&sampler->problem, r, "cannot track a counter like this one") :
		       0;
}

/* Returns the error that ended the burst early, if one did. */
static int read_burst(struct sampler *sampler, struct timesync_reading *readings,
		      struct burst *burst, size_t *failed_reads)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + LONGEST_BURST_NS;
	int r = 0;

	host_clock_sample(&burst->before);
	for (unsigned int i = 0; r == 0 && i < sampler->burst_readings; i++) {
		r = sampler->spec.driver->read(sampler->counter, &readings[burst->count],
					       &sampler->problem);
		burst->count += r == 0;
		*failed_reads += r < 0;
		if (r == -EAGAIN)
			r = 0;
		if (clock_ns(CLOCK_MONOTONIC_COARSE) > deadline_ns)
			break;
	}
	host_clock_sample(&burst->after);
	/* They may be from either side of the restart. */
	if (r == -ECONNRESET)
		burst->count = 0;
	return r;
}

static int take_burst(struct sampler *sampler, bool is_last_try)
{
	const struct counter_driver *driver = sampler->spec.driver;
	struct source *source = sampler->source;
	struct timesync_reading readings[TIMESYNC_MAX_BURST];
	struct burst burst = { .readings = readings };
	struct timesync_event_sample events = { 0 };
	size_t failed_reads = 0;
	uint64_t end;
	int r;

	enter_driver(sampler);
	r = read_burst(sampler, readings, &burst, &failed_reads);
	if (r == 0 && burst.count && driver->read_events &&
	    driver->read_events(sampler->counter, &events, &sampler->problem) < 0)
		events.count = 0;
	if (!leave_driver(sampler))
		return -ECANCELED;
	if (r == -ECONNRESET && !is_last_try)
		return r;

	end = source->page->end;
	source->info.failed_reads += failed_reads;
	source_end_burst(source, &burst, r, sampler->problem.text);
	if (events.count && source->page->end > end) {
		events.position = source->page->end - 1;
		store_thread_add_events(source->context->store_thread, source->name, &events);
	}
	return r;
}

/* The tracker goes on following the host's clocks, or the gap's bound would allow for any slew. */
static void report_failed_open(struct sampler *sampler, int error)
{
	struct burst burst = { 0 };

	host_clock_sample(&burst.before);
	burst.after = burst.before;
	publisher_withhold(sampler->source->page, true);
	source_end_burst(sampler->source, &burst, error, sampler->problem.text);
}

static void resync(struct sampler *sampler)
{
	source_begin_burst(sampler->source);
	for (bool is_last_try = false;; is_last_try = true) {
		int r = sampler->counter && !sampler->needs_reopen ? 0 : open_counter(sampler);
		bool should_reopen = false;

		if (r == 0) {
			r = take_burst(sampler, is_last_try);
			should_reopen = r == -ECONNRESET && !is_last_try;
		} else if (r != -ECANCELED) {
			report_failed_open(sampler, r);
		}
		if (r == 0 || !close_after_error(sampler, r) || !should_reopen)
			return;
	}
}

/* Waits until something may have changed, and lets the driver deal with what its device sends. */
static void serve_for(struct sampler *sampler, int64_t wait_ns)
{
	const struct counter_driver *driver = sampler->spec.driver;
	struct pollfd waits[] = {
		{ .fd = sampler->bell.descriptor, .events = POLLIN },
		{ .fd = sampler->counter ? driver->descriptor(sampler->counter) : -1,
		  .events = POLLIN },
	};
	struct timespec timeout = timespec_from_ns(wait_ns);
	eventfd_t unused;
	int r;

	pthread_mutex_unlock(&sampler->source->lock);
	ppoll(waits, ARRAY_SIZE(waits), &timeout, NULL);
	if (waits[0].revents)
		eventfd_read(sampler->bell.descriptor, &unused);
	pthread_mutex_lock(&sampler->source->lock);
	if (!waits[1].revents)
		return;

	enter_driver(sampler);
	r = driver->serve(sampler->counter, &sampler->problem);
	if (leave_driver(sampler) && r < 0 && r != -EAGAIN && close_after_error(sampler, r))
		source_hurry(sampler->source);
}

static void sampler_free(struct sampler *sampler)
{
	if (sampler->bell.descriptor >= 0)
		close(sampler->bell.descriptor);
	pthread_cond_destroy(&sampler->bell.condition);
	board_log_close(&sampler->log);
	free(sampler);
}

static void *run(void *context)
{
	struct sampler *sampler = context;
	struct source *source = sampler->source;

	pthread_mutex_lock(&source->lock);
	while (source->sampler == &sampler->bell) {
		int64_t due_ns = source_due_ns(source), now_ns = clock_ns(CLOCK_MONOTONIC);
		struct timespec due = timespec_from_ns(due_ns);

		if (due_ns <= now_ns)
			resync(sampler);
		else if (sampler->bell.descriptor >= 0)
			serve_for(sampler, due_ns - now_ns);
		else
			pthread_cond_timedwait(&sampler->bell.condition, &source->lock, &due);
	}
	close_counter(sampler);
	sampler_free(sampler);
	source->sampler_count--;
	/* A successor may have found the device busy. */
	if (source->sampler && !state_is_usable(source->info.state))
		source_hurry(source);
	source_tell_waiters(source);
	pthread_mutex_unlock(&source->lock);
	return NULL;
}

int sampler_start(struct source *source)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));
	bool needs_bell = source->spec->driver->descriptor != NULL;
	int r;

	if (!sampler)
		return -ENOMEM;
	sampler->source = source;
	sampler->spec = *source->spec;
	sampler->address = source->address;
	board_log_init(&sampler->log, &sampler->spec, source->context->runtime->path, source->name);
	sampler->listener = (struct counter_listener){ .on_span = on_span,
						       .on_spans_lost = on_spans_lost,
						       .unstored_spans = unstored_spans,
						       .on_text = on_text,
						       .on_boot = on_boot,
						       .context = sampler };
	thread_init_condition(&sampler->bell.condition);
	sampler->bell.descriptor = needs_bell ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
	r = needs_bell && sampler->bell.descriptor < 0 ?
		    -errno :
		    thread_start(source->name, run, sampler, NULL);
	if (r < 0) {
		sampler_free(sampler);
		return r;
	}
	source->sampler = &sampler->bell;
	source->sampler_count++;
	source_hurry(source);
	return 0;
}
