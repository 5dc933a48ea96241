/* Brings the store up to date with the pages, and nurses it when it fails. For one thread. */
#pragma once

#include <limits.h>

#include "epoch_file.h"
#include "reader.h"
#include "epochs.h"
#include "records.h"
#include "retention.h"
#include "span_writer.h"
#include "store_lock.h"
#include "timelines.h"
#include "daemon/runtime/runtime.h"

/* How often to call writer_commit() and writer_prune() when nothing presses. */
#define WRITER_COMMIT_INTERVAL_NS (5 * NS_PER_S)
#define WRITER_PRUNE_INTERVAL_NS (60 * NS_PER_S)

/* Something other than a knot that waits to be written. */
struct entry {
	enum { ENTRY_LEASE, ENTRY_MARK, ENTRY_EVENTS, ENTRY_SPANS } kind;
	char device[TIMESYNC_NAME_SIZE];
	union {
		struct timesync_lease lease;
		struct stored_mark mark;
		struct timesync_event_sample events;
		struct program_spans spans;
	};
	STAILQ_ENTRY(entry) link;
};

STAILQ_HEAD(entry_list, entry);

struct watched_device {
	char name[TIMESYNC_NAME_SIZE];
	struct page *page;
	struct stored_device stored; /* as committed; its id is 0 until it has been looked up */
	_Atomic uint64_t stored_end; /* the position after its committed knots, for other threads */
	int64_t written_ns;
	bool is_leaving; /* the next commit is its last */
	atomic_bool is_urgent; /* any thread may set it: the next commit is to take its knots */

	/* If the store has another history of it, nothing of it is written until the event loop has
	 * renumbered its page, and all that was queued under the old numbers has been dropped. */
	enum { NUMBERS_AGREE, NUMBERS_CLASH, NUMBERS_RENEWED } numbers;
	atomic_bool wants_renumbering; /* the event loop may then read `seed`, and clears this */
	struct page_seed seed;
	void (*renumber)(void *owner); /* does the event loop's part, once that has ended */
	void *owner;
	struct page *next_page; /* under the store thread's lock; `page` is unmapped for it */

	struct watched_device *next;
};

struct writer {
	struct store store;
	struct epoch_file epoch_file;
	const struct runtime *runtime;
	struct timesync *reader;
	char path[PATH_MAX];
	struct store_lock lock;
	bool missed_a_run; /* a daemon has run since the store was last written */
	struct watched_device *devices;
	struct span_writer spans;
	int64_t data_version; /* SQLite's, when the store was opened */
	bool is_current; /* the host's row is written, and each device's ids hold */
	bool has_new_epoch; /* which only the store's log may have so far */
	char problem[TIMESYNC_TEXT_SIZE]; /* why the last commit failed, or empty */
	char set_aside_path[PATH_MAX]; /* of a corrupt store, or empty */
	uint64_t write_errors;
};

/* Fails only if another daemon has the store, its path is unsound, or another program is rewriting
 * it and there is no epoch file. */
int writer_open(struct writer *writer, const char *path, const struct runtime *runtime,
		struct problem *problem);
void writer_close(struct writer *writer);
/* The first commit needs it. The caller closes its handle. */
int writer_open_reader(struct writer *writer, struct reader *reader);

/* Where a page would carry on from a stored device. */
struct page_seed writer_seed(struct writer *writer, const struct stored_device *stored);
/* Whether the last commit could take entries for a device. */
bool writer_has_row(const struct writer *writer, const char *name);

/* Commits the pages' knots that are due, and @entries. @is_last says that no knot will follow. */
int writer_commit(struct writer *writer, const struct entry_list *entries, bool is_last);
/* Removes a device's page, and frees it. */
void writer_forget(struct writer *writer, struct watched_device *device);
/* Drops what is too old or too much, and commits all knots. Returns true if there is more to drop.
 */
bool writer_prune(struct writer *writer, int64_t max_age_ns, uint64_t max_bytes);
/* Ends a run of reads: -ENOSPC if the store failed them. */
int writer_finish_reading(struct writer *writer);
/* Fills in the store's size and problem. */
void writer_describe(const struct writer *writer, struct timesync_host_info *out);

struct retention writer_retention(const struct runtime *runtime, int64_t max_age_ns,
				  uint64_t max_bytes);
