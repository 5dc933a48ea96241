#include "writer_files.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"

/* In the header of an SQLite file. */
#define JOURNAL_MODE_OFFSET 18
#define JOURNAL_MODE_ROLLBACK 1
#define LONGEST_REWRITE_WAIT_NS (10 * NS_PER_S)

static const char *const file_suffixes[] = { "", "-wal", "-shm" };

uint64_t writer_files_bytes(const struct writer *writer, const char *suffix)
{
	char path[PATH_MAX];
	struct stat file;

	SET_TEXT(path, "%s%s", writer->path, suffix);
	return stat(path, &file) == 0 ? (uint64_t)file.st_size : 0;
}

uint64_t writer_files_total_bytes(const struct writer *writer)
{
	return writer_files_bytes(writer, "") + writer_files_bytes(writer, "-wal");
}

#define SET_ASIDE_TEXT "the store was corrupt and is set aside as %s"

void writer_describe(const struct writer *writer, struct timesync_host_info *out)
{
	out->store_bytes = writer_files_total_bytes(writer);
	SET_TEXT(out->store_problem, "%s", writer->problem);
	/* The operator ends this warning by taking the file away. */
	if (!writer->problem[0] && writer->set_aside_path[0] &&
	    access(writer->set_aside_path, F_OK) == 0)
		SET_TEXT(out->store_problem, SET_ASIDE_TEXT, writer->set_aside_path);
}

void writer_files_report(struct writer *writer, const char *cause)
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

void writer_files_set_aside(struct writer *writer)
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

bool writer_files_empty_log(struct writer *writer)
{
	return writer->store.is_writable &&
	       sqlite3_wal_checkpoint_v2(writer->store.db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
					 NULL) == SQLITE_OK;
}

bool writer_files_fold_log(struct writer *writer)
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
	    mode != JOURNAL_MODE_ROLLBACK || !writer_files_bytes(writer, "-wal"))
		return;
	SET_TEXT(from, "%s-wal", writer->path);
	SET_TEXT(to, "%s.stray-wal", writer->path);
	if (rename(from, to) == 0)
		log_message(LOG_WARNING, NULL, "a log that is not the store's is set aside as %s",
			    to);
}

static int64_t data_version(struct writer *writer)
{
	return STORE_INTEGER(&writer->store, writer->data_version, "PRAGMA data_version", "");
}

bool writer_files_were_changed(struct writer *writer)
{
	return data_version(writer) != writer->data_version;
}

int writer_files_reopen(struct writer *writer)
{
	struct store *store = &writer->store;
	int r;

	/* A file that was moved away needs its log, which would corrupt one put in its place. */
	writer_files_empty_log(writer);
	store_close(store);
	writer->is_current = false;
	r = store_lock_take(&writer->lock, writer->path);
	if (r < 0) {
		writer_files_report(writer,
				    r == -EWOULDBLOCK ? "another daemon has it" : strerror(-r));
	} else {
		/* Its folder may only now have been made again. */
		epoch_file_save(&writer->epoch_file);
		set_stray_log_aside(writer);
		r = store_open(store, writer->path, true);
		if (r == -EBADMSG) {
			writer_files_set_aside(writer);
			store_lock_take(&writer->lock, writer->path);
			r = store_open(store, writer->path, true);
		}
		if (r < 0) {
			writer_files_report(writer, store->problem);
		} else {
			store_lock_cover(&writer->lock, writer->path);
			writer->data_version = data_version(writer);
		}
	}
	if (r < 0 && r != -EPROTONOSUPPORT && r != -ENOEXEC)
		store_open(store, writer->path, false);
	return r;
}

/* Opens the store, and takes its epoch numbers into the file beside it, past any lock. Returns
 * false if a program that has locked the store has also left it unreadable for now. */
static bool open_and_note_epochs(struct writer *writer)
{
	struct store *store = &writer->store;
	bool is_locked = writer_files_reopen(writer) == -EBUSY;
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

int writer_files_open(struct writer *writer, struct problem *problem)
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

bool writer_files_are_writable(const struct writer *writer)
{
	int has_moved = 0;

	if (!writer->store.is_writable)
		return false;
	sqlite3_file_control(writer->store.db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	return !has_moved;
}
