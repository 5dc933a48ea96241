/*
 * The thread that owns the store. It copies knots from the pages in batches, so sampling never
 * waits for the disk, and it runs the requests that need SQLite. When the store fails, all else
 * goes on.
 */
#pragma once

#include "writer.h"
#include "daemon/base/mailbox.h"
#include "daemon/config/config.h"
#include "daemon/runtime/runtime.h"
#include "lib/format/span_stream.h"

struct store_thread;

struct store_job {
	struct wire_call
		call; /* its reply is allocated by the store thread, and freed by the caller */
	int status;
	int32_t pid;
	uint32_t uid;
	/* Runs on the store thread, and gives the status. */
	int (*run)(struct store_thread *store_thread, struct store_job *job);
	struct letter done;
	TAILQ_ENTRY(store_job) link;
};

/* Fails only if another daemon has the store. */
int store_thread_new(const struct config *config, const struct runtime *runtime,
		     struct mailbox *mailbox, struct store_thread **out, struct problem *problem);
/* For use before store_thread_start(), but for its epoch_file. Its store may be closed. */
struct writer *store_thread_writer(struct store_thread *store_thread);
/* Commits what the pages hold, and starts the thread. Needs the runtime directory published. */
int store_thread_start(struct store_thread *store_thread);
/* Commits what is left, and frees it. False if the disk hangs, when nothing may be freed. */
bool store_thread_stop(struct store_thread *store_thread);

/* The rest may be called from any thread. */

/* Through the daemon's own reader of its timelines. On other threads than the store thread's, a
 * conversion that needs the store fails with -EINPROGRESS. */
int store_thread_open_view(struct store_thread *store_thread, const char *name, struct view *out);

/* The store thread writes only the page's `oldest`. It calls @renumber only while
 * store_thread_stop() waits for it. NULL if memory is short. */
struct watched_device *store_thread_watch(struct store_thread *store_thread, const char *name,
					  struct page *page, void (*renumber)(void *owner),
					  void *owner);
/* Answers `wants_renumbering`. The store thread unmaps the old page. */
void store_thread_replace_page(struct store_thread *store_thread, struct watched_device *device,
			       struct page *page);
void store_thread_set_limits(struct store_thread *store_thread, const struct config *config);
void store_thread_commit_soon(struct store_thread *store_thread, struct watched_device *device);
/* Fills in the store's part. */
void store_thread_describe(struct store_thread *store_thread, struct timesync_host_info *out);
bool store_thread_is_stuck(struct store_thread *store_thread);

/* These are copied, and wait in memory for a while if the store is failing. A flood cannot take
 * all of the room. */
void store_thread_add_lease(struct store_thread *store_thread, const struct timesync_lease *lease,
			    bool is_from_flood);
/* False if there was no room. */
bool store_thread_add_span(struct store_thread *store_thread, const struct span_record *record);
size_t store_thread_unstored_spans(struct store_thread *store_thread, const char *device);
void store_thread_add_events(struct store_thread *store_thread, const char *device,
			     const struct timesync_event_sample *sample);

/* Users take turns. The job's letter is posted when it is done. */
void store_thread_submit(struct store_thread *store_thread, struct store_job *job);
/* Call when its letter arrives, or the store thread stops running jobs. */
void store_thread_job_collected(struct store_thread *store_thread);
