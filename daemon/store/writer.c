#include "writer.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader.h"
#include "daemon/base/log.h"
#include "daemon/base/path.h"
#include "daemon/runtime/publisher.h"

/* A reader that holds a transaction keeps the log from being reused. Past this size, commits are
 * put off for as long as the pages can hold the knots. */
#define LONG_LOG_BYTES (UINT64_C(32) << 20)
/* Each pruning pass takes all knots, so this matters only while none can be made. */
#define LONGEST_KNOT_WAIT_NS (WRITER_PRUNE_INTERVAL_NS + 2 * WRITER_COMMIT_INTERVAL_NS)
#define KNOTS_PER_APPEND 256
/* In the header of an SQLite file. */
#define JOURNAL_MODE_OFFSET 18
#define JOURNAL_MODE_ROLLBACK 1
/* It has no second try, and the pages may not outlive the daemon. */
#define LAST_COMMIT_WAIT_MS 2000
#define LONGEST_REWRITE_WAIT_NS (10 * NS_PER_S)

static const char *const file_suffixes[] = { "", "-wal", "-shm" };

static uint64_t file_bytes(const struct writer *writer, const char *suffix)
{
	char path[PATH_MAX];
	struct stat file;

	SET_TEXT(path, "%s%s", writer->path, suffix);
	return stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
}

static uint64_t writer_bytes(const struct writer *writer)
{
	return file_bytes(writer, "") + file_bytes(writer, "-wal");
}

#define SET_ASIDE_TEXT "the store was corrupt and is set aside as %s"

void writer_describe(const struct writer *writer, struct timesync_host_info *out)
{
	out->store_bytes = writer_bytes(writer);
	SET_TEXT(out->store_problem, "%s", writer->problem);
	/* The operator ends this warning by taking the file away. */
	if (!writer->problem[0] && writer->set_aside_path[0] &&
	    access(writer->set_aside_path, F_OK) == 0)
		SET_TEXT(out->store_problem, SET_ASIDE_TEXT, writer->set_aside_path);
}

static void report(struct writer *writer, const char *cause)
{
	char problem[sizeof(writer->problem)] = "";

	if (cause)
		SET_TEXT(problem, "cannot write the store: %s (%s)", cause, writer->path);
	if (strcmp(problem, writer->problem) == 0)
		return;
	SET_TEXT(writer->problem, "%s", problem);
	if (cause)
		log_message(LOG_ERR, NULL, "%s; conversions go on", problem);
	else
		log_message(LOG_NOTICE, NULL, "the store is being written again");
}

static void set_aside(struct writer *writer)
{
	char from[PATH_MAX], to[PATH_MAX], stem[PATH_MAX];

	store_close(&writer->store);
	SET_TEXT(stem, "%s.corrupt-%lld", writer->path, (long long)clock_ns(CLOCK_REALTIME));
	/* The log goes first: left behind, it would be applied to the new store. */
	for (size_t i = ARRAY_SIZE(file_suffixes); i-- > 0;) {
		SET_TEXT(from, "%s%s", writer->path, file_suffixes[i]);
		SET_TEXT(to, "%s%s", stem, file_suffixes[i]);
		if (rename(from, to) < 0 && errno != ENOENT)
			return;
	}
	SET_TEXT(writer->set_aside_path, "%s", stem);
	log_message(LOG_ERR, NULL, SET_ASIDE_TEXT, stem);
}

/* Returns whether the log is now empty. */
static bool empty_log(struct writer *writer)
{
	return writer->store.is_writable &&
	       sqlite3_wal_checkpoint_v2(writer->store.db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
					 NULL) == SQLITE_OK;
}

/* Waits for no reader. Returns whether the main file now has all that the log has. */
static bool fold_log(struct writer *writer)
{
	int logged, folded;

	return sqlite3_wal_checkpoint_v2(writer->store.db, NULL, SQLITE_CHECKPOINT_PASSIVE, &logged,
					 &folded) == SQLITE_OK &&
	       folded == logged;
}

/*
 * A store that is not in WAL mode has no log. One beside it is from a crash before the store was
 * replaced, or was used through a hard link, and SQLite would write it over what came since.
 */
static void set_stray_log_aside(const struct writer *writer)
{
	char from[PATH_MAX], to[PATH_MAX];
	uint8_t mode;

	if (pread(writer->lock.within, &mode, 1, JOURNAL_MODE_OFFSET) != 1 ||
	    mode != JOURNAL_MODE_ROLLBACK || !file_bytes(writer, "-wal"))
		return;
	SET_TEXT(from, "%s-wal", writer->path);
	SET_TEXT(to, "%s.stray-wal", writer->path);
	if (rename(from, to) == 0)
		log_message(LOG_WARNING, NULL, "a log that is not the store's is set aside as %s",
			    to);
}

/* A store that cannot be written is still opened for reading, so that old ticks convert. */
static int reopen(struct writer *writer)
{
	struct store *store = &writer->store;
	int r;

	/* A file that was moved away needs its log, which would corrupt one put in its place. */
	empty_log(writer);
	store_close(store);
	writer->is_current = false;
	r = store_lock_take(&writer->lock, writer->path);
	if (r < 0) {
		report(writer, r == -EWOULDBLOCK ? "another daemon has it" : strerror(-r));
	} else {
		set_stray_log_aside(writer);
		r = store_open(store, writer->path, true);
		if (r == -EBADMSG) {
			set_aside(writer);
			store_lock_take(&writer->lock, writer->path);
			r = store_open(store, writer->path, true);
		}
		if (r < 0)
			report(writer, store->problem);
		else
			store_lock_cover(&writer->lock, writer->path);
	}
	if (r < 0 && r != -EPROTONOSUPPORT && r != -ENOEXEC)
		store_open(store, writer->path, false);
	return r;
}

static bool find_span_device(void *context, const char *name, int64_t *id, struct view *view)
{
	struct writer *writer = context;
	struct watched_device *device = writer->devices;

	while (device && (name ? strcmp(device->name, name) != 0 : device->stored.id != *id))
		device = device->next;
	if (!device)
		return false;
	*id = device->stored.id;
	/* Whoever reads the spans from the store needs the knots too. */
	device->written_ns = 0;
	return !view || reader_open_view(writer->reader, device->name, view) == 0;
}

/* Opens the store, and takes its epoch numbers into the file beside it, past any lock. Returns
 * false if a program that has locked the store has also left it unreadable for now. */
static bool open_and_note_epochs(struct writer *writer)
{
	struct store *store = &writer->store;
	bool is_locked = reopen(writer) == -EBUSY;
	int r = store->db ? epoch_file_note_store(&writer->epoch_file, store) : -EBUSY;

	if (r != -EBUSY)
		return true;
	store_close(store);
	r = store_open_past_locks(store, writer->path);
	if (r == 0)
		r = epoch_file_note_store(&writer->epoch_file, store);
	store_close(store);
	return r == 0 || !is_locked || r == -EPROTONOSUPPORT || r == -ENOEXEC;
}

static int open_at_start(struct writer *writer, struct problem *problem)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_REWRITE_WAIT_NS;
	bool knows_epochs;

	epoch_file_open(&writer->epoch_file, writer->path);
	knows_epochs = writer->epoch_file.count > 0;
	/* Each try waits a while for the lock. */
	while (!open_and_note_epochs(writer) && !knows_epochs)
		if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return problem_set(
				problem, -EBUSY,
				"another program is rewriting the store, and nothing else tells which epoch numbers are taken; start again when it has finished with %s",
				writer->path);
	epoch_file_save(&writer->epoch_file);
	return 0;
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
	r = open_at_start(writer, problem);
	if (r < 0)
		return r;
	store_read_host(&writer->store, &last_writer);
	store_finish(&writer->store);
	writer->missed_a_run =
		store_lock_sign(&writer->lock, runtime->host.started_ns) != last_writer.started_ns;
	return 0;
}

static bool is_writable(const struct writer *writer)
{
	int has_moved = 0;

	if (!writer->store.is_writable)
		return false;
	sqlite3_file_control(writer->store.db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	return !has_moved;
}

void writer_close(struct writer *writer)
{
	/* The main file alone is then the whole store, for whoever copies it. */
	if (empty_log(writer) && is_writable(writer))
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

static int finish_writing(struct writer *writer)
{
	int r = store_finish(&writer->store);

	report(writer, r < 0 ? writer->store.problem : NULL);
	/* The main file then has every number, for whoever copies or links it without its log. */
	if (r == 0 && writer->has_new_epoch)
		writer->has_new_epoch = !fold_log(writer);
	if (r == 0)
		return 0;
	writer->write_errors++;
	writer->is_current = false;
	if (r == -EBADMSG)
		set_aside(writer);
	/* A full disk may have room once the log has been folded into the file. */
	else if (writer->store.db)
		fold_log(writer);
	return -ENOSPC;
}

int writer_finish_reading(struct writer *writer)
{
	if (writer->store.error == -EBADMSG && is_writable(writer))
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

static void write_device(struct writer *writer, struct watched_device *device, bool is_last)
{
	struct stored_device *stored = &device->stored;
	bool is_new = !stored->id, is_due = are_knots_due(writer, device);
	struct view view;

	if (reader_open_view(writer->reader, device->name, &view) < 0)
		return;
	if (is_new && !store_claim_device(&writer->store, device->name, view.page, stored))
		log_message(LOG_WARNING, device->name,
			    "the store has another history under this name, which is kept as %s.ID",
			    device->name);
	/* The store may have been upgraded only now, if it was locked at the start. */
	if (is_new)
		store_complete_epochs(&writer->store, stored);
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
	struct watched_device *device = writer->devices;
	struct view view;

	if (entry->kind == ENTRY_LEASE) {
		store_write_lease(&writer->store, &entry->lease);
		return;
	}
	if (entry->kind == ENTRY_SPANS) {
		span_writer_add(&writer->spans, &entry->spans);
		return;
	}
	while (device && strcmp(device->name, entry->device) != 0)
		device = device->next;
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
	if (file_bytes(writer, "-wal") < LONG_LOG_BYTES || empty_log(writer))
		return false;
	for (struct watched_device *device = writer->devices; device; device = device->next)
		if (device->page->end - device->stored.device.end_position >
		    page_capacity(device->page) / 2)
			return false;
	report(writer, "a reader holds a transaction open, so its log cannot shrink");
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

int writer_commit(struct writer *writer, const struct entry_list *entries, bool is_last)
{
	const struct entry *entry;
	int r;

	note_epochs(writer);
	if ((!is_writable(writer) && reopen(writer) < 0) || (!is_last && may_put_off(writer))) {
		writer->write_errors++;
		return -ENOSPC;
	}

	if (is_last)
		sqlite3_busy_timeout(writer->store.db, LAST_COMMIT_WAIT_MS);
	STORE_RUN(&writer->store, "BEGIN IMMEDIATE", "");
	if (is_last)
		sqlite3_busy_timeout(writer->store.db, STORE_BUSY_WAIT_MS);
	if (!writer->is_current)
		store_write_host(&writer->store, &writer->runtime->host);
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

	if (!is_writable(writer) || !writer->is_current || writer->problem[0])
		return false;
	STORE_RUN(&writer->store, "BEGIN IMMEDIATE", "");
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
	if (!has_more && writer_bytes(writer) > max_bytes)
		empty_log(writer);
	return has_more;
}
