#include "store_thread.h"

#include <errno.h>
#include <stdlib.h>

#include "store_thread_private.h"
#include "daemon/base/thread.h"

#define LEAST_COMMIT_GAP_NS (10 * NS_PER_MS)
#define SPAN_WAIT_NS NS_PER_S
#define RETRY_INTERVAL_NS NS_PER_S
#define STUCK_NS (120 * NS_PER_S)
#define STOP_WAIT_NS (3 * NS_PER_S)
/* The first may answer a store that has since been replaced by yet another. */
#define MOST_RENUMBERINGS_AT_STOP 2
#define MOST_WAITING_ENTRIES 4096
#define ENTRIES_IN_RESERVE 1024
#define MOST_UNCOLLECTED_JOBS 16

static void publish_status(struct store_thread *store_thread)
{
	struct timesync_host_info status = { 0 };

	writer_describe(&store_thread->writer, &status);
	pthread_mutex_lock(&store_thread->lock);
	status.store_write_errors = store_thread->writer.write_errors + store_thread->lost_entries;
	store_thread->status = status;
	/* Marks can come quickly enough to fill a small store between two passes. */
	if (status.store_bytes > store_thread->max_bytes)
		store_thread->prune_due_ns =
			MIN(store_thread->prune_due_ns, clock_ns(CLOCK_MONOTONIC) + NS_PER_S);
	pthread_mutex_unlock(&store_thread->lock);
}

static size_t free_entries(struct entry_list *entries)
{
	size_t count = 0;

	for (; !STAILQ_EMPTY(entries); count++) {
		struct entry *entry = STAILQ_FIRST(entries);

		STAILQ_REMOVE_HEAD(entries, link);
		free(entry);
	}
	return count;
}

/* Call with the lock held, and with all that was queued before it in hand. */
static void take_renumbered_pages(struct writer *writer)
{
	for (struct watched_device *device = writer->devices; device; device = device->next) {
		if (!device->next_page)
			continue;
		page_unmap(device->page);
		device->page = device->next_page;
		device->next_page = NULL;
		device->numbers = NUMBERS_RENEWED;
	}
}

/* Returns whether any device has waited for this commit to drop what it queued. */
static bool resume_renumbered(struct writer *writer)
{
	bool has_any = false;

	for (struct watched_device *device = writer->devices; device; device = device->next) {
		if (device->numbers != NUMBERS_RENEWED)
			continue;
		device->numbers = NUMBERS_AGREE;
		has_any = true;
	}
	return has_any;
}

static int commit(struct store_thread *store_thread, struct entry *extra, bool is_last)
{
	size_t written = 0;
	int r;

	pthread_mutex_lock(&store_thread->lock);
	STAILQ_CONCAT(&store_thread->entries_in_hand, &store_thread->entries);
	while (store_thread->new_devices) {
		struct watched_device *device = store_thread->new_devices;

		store_thread->new_devices = device->next;
		device->next = store_thread->writer.devices;
		store_thread->writer.devices = device;
	}
	take_renumbered_pages(&store_thread->writer);
	store_thread->commit_wanted = store_thread->has_spans = false;
	pthread_mutex_unlock(&store_thread->lock);

	if (extra)
		STAILQ_INSERT_HEAD(&store_thread->entries_in_hand, extra, link);
	store_thread->reader.fetches_left = SIZE_MAX;
	r = writer_commit(&store_thread->writer, &store_thread->entries_in_hand, is_last);
	store_thread->committed_ns = clock_ns(CLOCK_MONOTONIC);
	if (extra)
		STAILQ_REMOVE_HEAD(&store_thread->entries_in_hand, link);
	if (r == 0)
		written = free_entries(&store_thread->entries_in_hand);

	pthread_mutex_lock(&store_thread->lock);
	store_thread->entry_count -= written;
	store_thread->commit_wanted |= store_thread->writer.spans.has_backlog;
	pthread_mutex_unlock(&store_thread->lock);
	publish_status(store_thread);
	return r;
}

int store_thread_commit(struct store_thread *store_thread, struct entry *extra, bool is_last)
{
	int r = commit(store_thread, extra, is_last);

	/* After a second commit, an extra entry that was dropped would look as if it was taken. */
	if (r == 0 && resume_renumbered(&store_thread->writer) && !extra)
		r = commit(store_thread, NULL, is_last);
	return r;
}

static void run_job(struct store_thread *store_thread, struct store_job *job)
{
	job->call.reply_capacity = WIRE_MAX_REPLY_SIZE;
	job->call.reply_size = 0;
	job->call.reply = malloc(job->call.reply_capacity);
	store_thread->reader.fetches_left = MOST_FETCHES_PER_JOB;
	job->status = job->call.reply ? job->run(store_thread, job) : -ENOMEM;
	if (writer_finish_reading(&store_thread->writer) < 0) {
		job->status = -ENOSPC;
		publish_status(store_thread);
	}
	mailbox_post(store_thread->mailbox, &job->done);
}

/* The oldest job of the user who comes next, in a circle, after the one served last. */
static struct store_job *take_job(struct store_thread *store_thread)
{
	struct store_job *job, *chosen = NULL;

	if (store_thread->uncollected_jobs >= MOST_UNCOLLECTED_JOBS)
		return NULL;
	TAILQ_FOREACH(job, &store_thread->jobs, link)
		if (!chosen || job->uid - store_thread->last_served_uid - 1 <
				       chosen->uid - store_thread->last_served_uid - 1)
			chosen = job;
	if (chosen) {
		TAILQ_REMOVE(&store_thread->jobs, chosen, link);
		store_thread->last_served_uid = chosen->uid;
		store_thread->uncollected_jobs++;
	}
	return chosen;
}

static void prune(struct store_thread *store_thread, int64_t max_age_ns, uint64_t max_bytes)
{
	bool has_more = writer_prune(&store_thread->writer, max_age_ns, max_bytes);
	struct timeline *timeline;

	store_thread->prune_due_ns =
		clock_ns(CLOCK_MONOTONIC) +
		(has_more ? LEAST_COMMIT_GAP_NS : MIN(WRITER_PRUNE_INTERVAL_NS, max_age_ns / 4));
	publish_status(store_thread);
	/* Old knots are the clients' business, and need not count as the daemon's memory. */
	for (struct watched_device *device = store_thread->writer.devices; device;
	     device = device->next) {
		page_trim(device->page);
		if (handle_find_timeline(store_thread->writer.reader, device->name, &timeline) == 0)
			page_trim(timeline->page);
	}
}

static int64_t commit_due_ns(const struct store_thread *store_thread)
{
	if (store_thread->writer.problem[0])
		return store_thread->committed_ns + RETRY_INTERVAL_NS;
	if (store_thread->has_spans && !store_thread->commit_wanted)
		return store_thread->committed_ns + SPAN_WAIT_NS;
	return store_thread->committed_ns +
	       (store_thread->commit_wanted ? LEAST_COMMIT_GAP_NS : WRITER_COMMIT_INTERVAL_NS);
}

/* Does the most pressing piece of work, or waits for one. Called and returns with the lock held. */
static void work(struct store_thread *store_thread)
{
	int64_t now_ns = store_thread->progress_ns = clock_ns(CLOCK_MONOTONIC);
	int64_t max_age_ns = store_thread->max_age_ns;
	uint64_t max_bytes = store_thread->max_bytes;
	bool should_commit = now_ns >= commit_due_ns(store_thread);
	bool should_prune = !should_commit &&
			    (now_ns >= store_thread->prune_due_ns || store_thread->prune_wanted);
	struct store_job *job = should_commit || should_prune ? NULL : take_job(store_thread);

	if (!should_commit && !should_prune && !job) {
		struct timespec until = timespec_from_ns(
			MIN(commit_due_ns(store_thread), store_thread->prune_due_ns));

		pthread_cond_timedwait(&store_thread->changed, &store_thread->lock, &until);
		return;
	}
	store_thread->prune_wanted &= !should_prune;
	pthread_mutex_unlock(&store_thread->lock);
	if (should_commit)
		store_thread_commit(store_thread, NULL, false);
	else if (should_prune)
		prune(store_thread, max_age_ns, max_bytes);
	else
		run_job(store_thread, job);
	pthread_mutex_lock(&store_thread->lock);
}

/* Returns whether any device wanted it. */
static bool renumber_pages(struct writer *writer)
{
	bool has_any = false;

	for (struct watched_device *device = writer->devices; device; device = device->next) {
		if (!device->wants_renumbering)
			continue;
		device->renumber(device->owner);
		has_any = true;
	}
	return has_any;
}

/* This commit may be the first to meet another history, and pages may not outlive the daemon. */
static void commit_last(struct store_thread *store_thread)
{
	int rounds = MOST_RENUMBERINGS_AT_STOP;

	while (store_thread_commit(store_thread, NULL, true) == 0 && rounds-- &&
	       renumber_pages(&store_thread->writer))
		continue;
}

static void *run(void *context)
{
	struct store_thread *store_thread = context;

	reader_allow_store();
	pthread_mutex_lock(&store_thread->lock);
	while (!store_thread->stopping)
		work(store_thread);
	pthread_mutex_unlock(&store_thread->lock);
	commit_last(store_thread);
	writer_close(&store_thread->writer);
	return NULL;
}

int store_thread_new(const struct config *config, const struct runtime *runtime,
		     struct mailbox *mailbox, struct store_thread **out, struct problem *problem)
{
	struct store_thread *store_thread = calloc(1, sizeof(*store_thread));
	int r;

	if (!store_thread)
		return problem_set(problem, -ENOMEM, "out of memory");
	store_thread->mailbox = mailbox;
	pthread_mutex_init(&store_thread->lock, NULL);
	thread_init_condition(&store_thread->changed);
	STAILQ_INIT(&store_thread->entries);
	STAILQ_INIT(&store_thread->entries_in_hand);
	TAILQ_INIT(&store_thread->jobs);
	r = writer_open(&store_thread->writer, config->store_path, runtime, problem);
	store_thread_set_limits(store_thread, config);
	if (r == 0)
		*out = store_thread;
	else
		store_thread_stop(store_thread);
	return r;
}

struct writer *store_thread_writer(struct store_thread *store_thread)
{
	return &store_thread->writer;
}

int store_thread_start(struct store_thread *store_thread)
{
	struct writer *writer = &store_thread->writer;
	int r = writer_open_reader(writer, &store_thread->reader);

	if (r < 0)
		return r;
	/* The store must stop calling itself complete before any new knot is published. */
	store_thread_commit(store_thread, NULL, false);
	store_thread->progress_ns = clock_ns(CLOCK_MONOTONIC);
	r = thread_start("store", run, store_thread, &store_thread->thread);
	store_thread->has_thread = r == 0;
	return r;
}

static void set_flag(struct store_thread *store_thread, bool *flag)
{
	pthread_mutex_lock(&store_thread->lock);
	if (!*flag)
		pthread_cond_signal(&store_thread->changed);
	*flag = true;
	pthread_mutex_unlock(&store_thread->lock);
}

bool store_thread_stop(struct store_thread *store_thread)
{
	struct timespec until = timespec_from_ns(clock_ns(CLOCK_REALTIME) + STOP_WAIT_NS);

	set_flag(store_thread, &store_thread->stopping);
	if (!store_thread->has_thread)
		writer_close(&store_thread->writer);
	else if (pthread_timedjoin_np(store_thread->thread, NULL, &until) != 0)
		return false;
	while (store_thread->new_devices) {
		struct watched_device *device = store_thread->new_devices;

		store_thread->new_devices = device->next;
		free(device);
	}
	timesync_close(store_thread->writer.reader);
	free_entries(&store_thread->entries);
	free_entries(&store_thread->entries_in_hand);
	free(store_thread);
	return true;
}

int store_thread_open_view(struct store_thread *store_thread, const char *name, struct view *out)
{
	return reader_open_view(store_thread->reader.ts, name, out);
}

struct watched_device *store_thread_watch(struct store_thread *store_thread, const char *name,
					  struct page *page, void (*renumber)(void *owner),
					  void *owner)
{
	struct watched_device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	SET_TEXT(device->name, "%s", name);
	device->page = page;
	device->renumber = renumber;
	device->owner = owner;
	pthread_mutex_lock(&store_thread->lock);
	device->next = store_thread->new_devices;
	store_thread->new_devices = device;
	pthread_mutex_unlock(&store_thread->lock);
	return device;
}

void store_thread_replace_page(struct store_thread *store_thread, struct watched_device *device,
			       struct page *page)
{
	struct timeline *timeline;

	if (handle_find_timeline(store_thread->reader.ts, device->name, &timeline) == 0)
		timeline_follow_new_page(timeline);
	device->wants_renumbering = false;
	pthread_mutex_lock(&store_thread->lock);
	device->next_page = page;
	pthread_mutex_unlock(&store_thread->lock);
	store_thread_commit_soon(store_thread, device);
}

void store_thread_set_limits(struct store_thread *store_thread, const struct config *config)
{
	pthread_mutex_lock(&store_thread->lock);
	store_thread->max_age_ns = config->history_max_age_ns;
	store_thread->writer.spans.store_bytes = store_thread->max_bytes =
		config->history_max_bytes;
	pthread_mutex_unlock(&store_thread->lock);
	set_flag(store_thread, &store_thread->prune_wanted);
}

void store_thread_commit_soon(struct store_thread *store_thread, struct watched_device *device)
{
	device->is_urgent = true;
	set_flag(store_thread, &store_thread->commit_wanted);
}

void store_thread_describe(struct store_thread *store_thread, struct timesync_host_info *out)
{
	pthread_mutex_lock(&store_thread->lock);
	out->store_bytes = store_thread->status.store_bytes;
	out->store_write_errors = store_thread->status.store_write_errors;
	SET_TEXT(out->store_problem, "%s", store_thread->status.store_problem);
	if (clock_ns(CLOCK_MONOTONIC) - store_thread->progress_ns > 3 * WRITER_COMMIT_INTERVAL_NS)
		SET_TEXT(out->store_problem, "the store's disk does not answer");
	pthread_mutex_unlock(&store_thread->lock);
}

bool store_thread_is_stuck(struct store_thread *store_thread)
{
	bool is_stuck;

	pthread_mutex_lock(&store_thread->lock);
	is_stuck = clock_ns(CLOCK_MONOTONIC) - store_thread->progress_ns > STUCK_NS;
	pthread_mutex_unlock(&store_thread->lock);
	return is_stuck;
}

static void add_entry(struct store_thread *store_thread, const char *device,
		      const struct entry *entry, bool is_from_flood)
{
	struct entry *copy = NULL;

	pthread_mutex_lock(&store_thread->lock);
	if (store_thread->entry_count <
	    MOST_WAITING_ENTRIES - (is_from_flood ? ENTRIES_IN_RESERVE : 0))
		copy = malloc(sizeof(*copy));
	if (copy) {
		*copy = *entry;
		SET_TEXT(copy->device, "%s", device);
		STAILQ_INSERT_TAIL(&store_thread->entries, copy, link);
		store_thread->entry_count++;
	} else {
		store_thread->lost_entries++;
	}
	pthread_mutex_unlock(&store_thread->lock);
	if (entry->kind != ENTRY_EVENTS)
		set_flag(store_thread, &store_thread->commit_wanted);
}

void store_thread_add_lease(struct store_thread *store_thread, const struct timesync_lease *lease,
			    bool is_from_flood)
{
	add_entry(store_thread, "", &(struct entry){ .kind = ENTRY_LEASE, .lease = *lease },
		  is_from_flood);
}

bool store_thread_add_span(struct store_thread *store_thread, const struct span_record *record)
{
	size_t pieces = span_writer_queue(&store_thread->writer.spans, record);

	set_flag(store_thread,
		 pieces > 1 ? &store_thread->commit_wanted : &store_thread->has_spans);
	return pieces > 0;
}

size_t store_thread_unstored_spans(struct store_thread *store_thread, const char *device)
{
	return span_writer_count(&store_thread->writer.spans, device);
}

void store_thread_add_events(struct store_thread *store_thread, const char *device,
			     const struct timesync_event_sample *sample)
{
	add_entry(store_thread, device, &(struct entry){ .kind = ENTRY_EVENTS, .events = *sample },
		  false);
}

void store_thread_submit(struct store_thread *store_thread, struct store_job *job)
{
	pthread_mutex_lock(&store_thread->lock);
	TAILQ_INSERT_TAIL(&store_thread->jobs, job, link);
	pthread_mutex_unlock(&store_thread->lock);
	pthread_cond_signal(&store_thread->changed);
}

void store_thread_job_collected(struct store_thread *store_thread)
{
	pthread_mutex_lock(&store_thread->lock);
	if (store_thread->uncollected_jobs-- == MOST_UNCOLLECTED_JOBS)
		pthread_cond_signal(&store_thread->changed);
	pthread_mutex_unlock(&store_thread->lock);
}
