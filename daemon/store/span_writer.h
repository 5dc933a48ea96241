/* The store thread's work on spans, and the queue in which those of boards wait for a commit. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "span_store.h"

TAILQ_HEAD(span_pieces, span_piece);

/* Gives the id and a view of the device with @name, or with *@id if that is NULL. @view may be
 * NULL. */
typedef bool span_device_finder(void *context, const char *name, int64_t *id, struct view *view);

struct span_writer {
	pthread_mutex_t lock;
	struct span_pieces waiting; /* under the lock */
	_Atomic uint64_t store_bytes; /* the limit of the whole store */

	struct store *store; /* the rest is the store thread's */
	span_device_finder *find_device;
	void *context;
	struct span_pieces in_hand; /* changed under the lock */
	bool has_backlog; /* another commit has spans to settle */
	int64_t dropped_count; /* for want of room, since the log last said so */
	int64_t dropped_logged_ns;
};

struct program_spans {
	const struct wire_call *call; /* a WIRE_RECORD_SPANS that has been checked */
	uint32_t uid;
	int32_t pid;
	int *status; /* gets -ENODEV if the device has been given up meanwhile */
};

void span_writer_init(struct span_writer *writer, struct store *store,
		      span_device_finder *find_device, void *context);
/* Logs any spans that were never written. */
void span_writer_close(struct span_writer *writer);

/* For any thread. Gives 0 if there was no room, 1 normally, and more if a commit should not wait.
 */
size_t span_writer_queue(struct span_writer *writer, const struct span_record *record);
/* For any thread. The device's spans that were queued, and are not yet committed. */
size_t span_writer_count(struct span_writer *writer, const char *device);

/* These two are for within a commit. The second writes the queue, and times settled spans. */
void span_writer_add(struct span_writer *writer, const struct program_spans *spans);
void span_writer_commit(struct span_writer *writer, bool is_last);
/* After it. What a failed commit held goes back into the queue. */
void span_writer_finish(struct span_writer *writer, bool is_committed);
