#include "writer.h"

#include <errno.h>
#include <stdlib.h>

#include "page_match.h"
#include "writer_files.h"
#include "daemon/base/path.h"
#include "daemon/runtime/publisher.h"

/* A reader that holds a transaction keeps the log from being reused. Past this size, commits are
 * put off for as long as the pages can hold the knots. */
#define LONG_LOG_BYTES (UINT64_C(32) << 20)
/* Each pruning pass takes all knots, so this matters only while none can be made. */
#define LONGEST_KNOT_WAIT_NS (WRITER_PRUNE_INTERVAL_NS + 2 * WRITER_COMMIT_INTERVAL_NS)
#define KNOTS_PER_APPEND 256
/* It has no second try, and the pages may not outlive the daemon. */
#define LAST_COMMIT_WAIT_MS 2000

/* A device that has a row, by name or else by id. */
static struct watched_device *find_stored(const struct writer *writer, const char *name, int64_t id)
{
	struct watched_device *device = writer->devices;

	while (device && (name ? strcmp(device->name, name) != 0 : device->stored.id != id))
		device = device->next;
	return device && device->stored.id ? device : NULL;
}

bool writer_has_row(const struct writer *writer, const char *name)
{
	return find_stored(writer, name, 0) != NULL;
}

static bool knows_history(void *context, const char *name)
{
	struct writer *writer = context;

	return writer->is_current && writer_has_row(writer, name) &&
	       !writer_files_were_changed(writer);
}

int writer_open_reader(struct writer *writer, struct reader *reader)
{
	int r = reader_open(reader, writer->runtime->path, &writer->store);

	reader->knows_history = knows_history;
	reader->context = writer;
	writer->reader = reader->ts;
	return r;
}

static bool find_span_device(void *context, const char *name, int64_t *id, struct view *view)
{
	struct writer *writer = context;
	struct watched_device *device = find_stored(writer, name, *id);

	if (!device)
		return false;
	*id = device->stored.id;
	/* Whoever reads the spans from the store needs the knots too. */
	device->written_ns = 0;
	return !view || reader_open_view(writer->reader, device->name, view) == 0;
}

int writer_open(struct writer *writer, const char *path, const struct runtime *runtime,
		struct problem *problem)
{
	struct timesync_host_info last_writer;
	int r;

	*writer = (struct writer){ .runtime = runtime, .lock = STORE_LOCK_NONE };
	span_writer_init(&writer->spans, &writer->store, find_span_device, writer);
	r = path_resolve(path, writer->path);
	if (r == -EPERM)
		return problem_set(
			problem, r,
			"the store is reached through %s, a link that belongs to another user",
			writer->path);
	if (r < 0)
		return problem_set(problem, r, "cannot use the store %s: %s", path, strerror(-r));
	if (store_lock_take(&writer->lock, writer->path) == -EWOULDBLOCK)
		return problem_set(
			problem, -EBUSY,
			"another accel-timesyncd is already running on the store %s; stop it, or use another --store",
			path);
	r = writer_files_open(writer, problem);
	if (r < 0)
		return r;
	store_read_host(&writer->store, &last_writer);
	store_finish(&writer->store);
	writer->missed_a_run =
		store_lock_sign(&writer->lock, runtime->host.started_ns) != last_writer.started_ns;
	return 0;
}

void writer_close(struct writer *writer)
{
	/* The main file alone is then the whole store, for whoever copies it. */
	if (writer_files_empty_log(writer) && writer_files_are_writable(writer))
		store_leave_wal_mode(&writer->store);
	store_close(&writer->store);
	span_writer_close(&writer->spans);
	while (writer->devices) {
		struct watched_device *device = writer->devices;

		writer->devices = device->next;
		free(device);
	}
	store_lock_drop(&writer->lock);
	epoch_file_close(&writer->epoch_file);
}

struct page_seed writer_seed(struct writer *writer, const struct stored_device *stored)
{
	struct store *store = &writer->store;
	const struct wire_device *device = &stored->device;
	struct page_seed seed = {
		.info = device->info,
		.lineage = stored->lineage,
		.history_tag = stored->history_tag,
		.oldest = device->first_position,
		.boot_start = store_boot_start(store, stored->id, writer->runtime->host.boot_id,
					       device->end_position),
		.end = device->end_position,
		.may_have_lost_knots = !stored->complete || writer->missed_a_run,
	};
	uint64_t position = seed.end - 1;

	if (seed.end)
		store_read_knots(store, device->info.name, &position, &seed.newest, 1);
	if (!store_read_epochs(store, device->info.name, seed.newest.epoch, &seed.epoch, 1) ||
	    seed.epoch.first_ns == INT64_MIN)
		seed.epoch.epoch = 0;
	return seed;
}

static int finish_writing(struct writer *writer)
{
	int r = store_finish(&writer->store);

	writer_files_report(writer, r < 0 ? writer->store.problem : NULL);
	/* The main file then has every number, for whoever copies or links it without its log. */
	if (r == 0 && writer->has_new_epoch)
		writer->has_new_epoch = !writer_files_fold_log(writer);
	if (r == 0)
		return 0;
	writer->write_errors++;
	writer->is_current = false;
	if (r == -EBADMSG)
		writer_files_set_aside(writer);
	/* A full disk may have room once the log has been folded into the file. */
	else if (writer->store.db)
		writer_files_fold_log(writer);
	return -ENOSPC;
}

int writer_finish_reading(struct writer *writer)
{
	if (writer->store.error == -EBADMSG && writer_files_are_writable(writer))
		return finish_writing(writer);
	return store_finish(&writer->store) < 0 ? -ENOSPC : 0;
}

/* Only the page knows which knots were retracted. */
static void write_retractions(struct writer *writer, const struct stored_device *stored,
			      struct view *view)
{
	uint64_t end = MIN(stored->device.end_position, view->end);
	struct knot knot;

	for (uint64_t at = view->ring_first; at < end && view_get(view, at, &knot) == 0; at++) {
		if (knot.flags & TIMESYNC_KNOT_VOID)
			store_set_knot_flags(&writer->store, stored->id, at, knot.flags);
		publisher_trim_at(view->page, at);
	}
}

/* Returns how many it wrote. */
static size_t append_knots(struct writer *writer, struct stored_device *stored, struct view *view)
{
	uint64_t position = MAX(stored->device.end_position, view->ring_first);
	struct knot knots[KNOTS_PER_APPEND];
	size_t count = 0;

	/* An epoch's row is made from the knots before it, so each epoch is appended by itself. */
	while (count < KNOTS_PER_APPEND && position + count < view->end &&
	       view_get(view, position + count, &knots[count]) == 0 &&
	       knots[count].epoch == knots[0].epoch)
		publisher_trim_at(view->page, position + count++);
	if (!count)
		return 0;
	store_write_epoch(&writer->store, stored, position, knots, view->page,
			  position >= view->page->boot_start ? writer->runtime->host.boot_id : "");
	store_append_knots(&writer->store, stored->id, position, knots, count);
	writer->has_new_epoch |= !knots[0].arrival_slope;
	if (!stored->device.end_position)
		stored->device.first_position = position;
	stored->device.end_position = position + count;
	return count;
}

static void write_knots(struct writer *writer, struct stored_device *stored, struct view *view)
{
	if (stored->history_tag != view->history_tag)
		write_retractions(writer, stored, view);
	while (append_knots(writer, stored, view))
		continue;
	stored->history_tag = view->history_tag;
}

/* A commit rewrites some 10 KB however few its knots, so they wait in the page. Less
 * so at first, when someone may be looking in the store to see that all works. */
static bool are_knots_due(const struct writer *writer, struct watched_device *device)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int64_t uptime_ns = now_ns - writer->runtime->started_monotonic_ns;

	return atomic_exchange(&device->is_urgent, false) ||
	       now_ns - device->written_ns >= MIN(uptime_ns / 8, LONGEST_KNOT_WAIT_NS);
}

static bool claim(struct writer *writer, struct watched_device *device, const struct page *page)
{
	if (!store_has_other_history(&writer->store, device->name, page, &device->stored)) {
		store_claim_device(&writer->store, device->name, page, &device->stored);
		/* The store may have been upgraded only now, if it was locked at the start. */
		store_complete_epochs(&writer->store, &device->stored);
		return true;
	}
	device->seed = writer_seed(writer, &device->stored);
	device->stored = (struct stored_device){ 0 };
	if (!writer->store.error) {
		device->numbers = NUMBERS_CLASH;
		device->wants_renumbering = true;
	}
	return false;
}

static void write_device(struct writer *writer, struct watched_device *device, bool is_last)
{
	struct stored_device *stored = &device->stored;
	bool is_new = !stored->id, is_due = are_knots_due(writer, device);
	struct view view;

	if (device->numbers != NUMBERS_AGREE ||
	    reader_open_view(writer->reader, device->name, &view) < 0 ||
	    (is_new && !claim(writer, device, view.page)))
		return;
	if (!is_new && stored->history_tag == view.history_tag && !is_last &&
	    (!is_due || stored->device.end_position == view.end))
		return;
	device->written_ns = clock_ns(CLOCK_MONOTONIC);
	page_read_info(view.page, &stored->device.info);
	write_knots(writer, stored, &view);
	/* Knots that were lost stay lost until the next one has recorded the fact. */
	stored->complete = is_last && view.page->loss_position != view.end;
	store_update_device(&writer->store, stored);
	store_set_given_up(&writer->store, stored->id, device->is_leaving);
	store_settle_marks(&writer->store, stored->id, &view);
}

static void write_entry(struct writer *writer, const struct entry *entry)
{
	struct watched_device *device;
	struct view view;

	if (entry->kind == ENTRY_LEASE) {
		store_write_lease(&writer->store, &entry->lease);
		return;
	}
	if (entry->kind == ENTRY_SPANS) {
		span_writer_add(&writer->spans, &entry->spans);
		return;
	}
	device = find_stored(writer, entry->device, 0);
	if (device && entry->kind == ENTRY_EVENTS) {
		store_write_events(&writer->store, device->stored.id, &entry->events);
	} else if (device && reader_open_view(writer->reader, device->name, &view) == 0) {
		store_write_mark(&writer->store, device->stored.id, &entry->mark, &view);
		/* The mark gets its final time with the device's next knots. */
		device->written_ns = 0;
	}
}

/* Old ticks are refused from the page too, and nobody asks the store for what it lacks. It falls
 * when a store that was missing comes back. */
static void publish_range(struct writer *writer)
{
	for (struct watched_device *device = writer->devices; device; device = device->next) {
		device->stored_end = device->stored.device.end_position;
		if (device->stored_end &&
		    device->stored.device.first_position != device->page->oldest) {
			device->page->oldest = device->stored.device.first_position;
			device->page->revision++;
		}
	}
}

static bool may_put_off(struct writer *writer)
{
	if (writer_files_bytes(writer, "-wal") < LONG_LOG_BYTES || writer_files_empty_log(writer))
		return false;
	for (struct watched_device *device = writer->devices; device; device = device->next)
		if (device->page->end - device->stored.device.end_position >
		    page_capacity(device->page) / 2)
			return false;
	writer_files_report(writer, "a reader holds a transaction open, so its log cannot shrink");
	return true;
}

/* Pages are read as any client reads them, through the reader's own mapping. */
static void note_epochs(struct writer *writer)
{
	struct timeline *timeline;

	for (struct watched_device *device = writer->devices; device; device = device->next)
		if (handle_find_timeline(writer->reader, device->name, &timeline) == 0)
			epoch_file_note(&writer->epoch_file, device->name, timeline->page);
	epoch_file_save(&writer->epoch_file);
}

static void begin_writing(struct writer *writer, int wait_ms)
{
	sqlite3_busy_timeout(writer->store.db, wait_ms);
	STORE_RUN(&writer->store, "BEGIN IMMEDIATE", "");
	sqlite3_busy_timeout(writer->store.db, STORE_BUSY_WAIT_MS);
}

/* A restore may be what it waits for, so only with the lock is the store known to be the same. */
static bool begin_commit(struct writer *writer, bool is_last)
{
	int wait_ms = is_last ? LAST_COMMIT_WAIT_MS : STORE_BUSY_WAIT_MS;

	if ((!writer_files_are_writable(writer) && writer_files_reopen(writer) < 0) ||
	    (!is_last && may_put_off(writer)))
		return false;
	begin_writing(writer, wait_ms);
	if (!writer_files_were_changed(writer))
		return true;
	store_finish(&writer->store);
	if (writer_files_reopen(writer) < 0)
		return false;
	begin_writing(writer, wait_ms);
	return true;
}

int writer_commit(struct writer *writer, const struct entry_list *entries, bool is_last)
{
	const struct entry *entry;
	int r;

	note_epochs(writer);
	if (!begin_commit(writer, is_last)) {
		writer->write_errors++;
		return -ENOSPC;
	}
	if (!writer->is_current) {
		store_write_host(&writer->store, &writer->runtime->host);
		/* That row hides any run that the store missed, of any device. */
		store_set_all_incomplete(&writer->store);
	}
	for (struct watched_device *device = writer->devices; device; device = device->next) {
		if (!writer->is_current)
			device->stored.id = 0;
		write_device(writer, device, is_last || device->is_leaving);
	}
	writer->is_current = true;
	STAILQ_FOREACH(entry, entries, link)
		write_entry(writer, entry);
	span_writer_commit(&writer->spans, is_last);
	r = finish_writing(writer);
	span_writer_finish(&writer->spans, r == 0);
	if (r == 0)
		publish_range(writer);
	return r;
}

void writer_forget(struct writer *writer, struct watched_device *device)
{
	struct watched_device **link = &writer->devices;
	struct page *page = device->page;

	while (*link != device)
		link = &(*link)->next;
	*link = device->next;
	/* A client that keeps the page must not fetch the knots of whoever has the name next. */
	page->oldest = MAX(page->oldest, page_ring_first(page, page->end));
	publisher_remove(writer->runtime, device->name);
	handle_forget_timeline(writer->reader, device->name);
	free(device);
}

struct retention writer_retention(const struct runtime *runtime, int64_t max_age_ns,
				  uint64_t max_bytes)
{
	return (struct retention){
		.max_age_ns = max_age_ns,
		.max_bytes = max_bytes,
		.now_realtime_ns = clock_ns(CLOCK_REALTIME),
		.now_boottime_ns = clock_ns(CLOCK_BOOTTIME) - runtime->time_offsets.boottime_ns,
		.boot_tag = runtime->boot_tag,
	};
}

bool writer_prune(struct writer *writer, int64_t max_age_ns, uint64_t max_bytes)
{
	struct retention limits = writer_retention(writer->runtime, max_age_ns, max_bytes);
	bool has_more;

	if (!writer_files_are_writable(writer) || !writer->is_current || writer->problem[0])
		return false;
	begin_writing(writer, STORE_BUSY_WAIT_MS);
	if (writer_files_were_changed(writer)) {
		store_finish(&writer->store);
		return true;
	}
	has_more = retention_apply(&writer->store, &limits);
	/* New knots then take the pages that old ones have just left, which are written only once.
	 */
	for (struct watched_device *device = writer->devices; device; device = device->next) {
		device->stored.device.first_position =
			store_knot_range(&writer->store, device->stored.id).first;
		device->is_urgent = true;
		write_device(writer, device, false);
	}
	if (finish_writing(writer) < 0)
		return false;
	publish_range(writer);
	if (!has_more && writer_files_total_bytes(writer) > max_bytes)
		writer_files_empty_log(writer);
	return has_more;
}
