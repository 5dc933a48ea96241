/*
 * Spans in the store. They are only appended, with no index of their own: a row for each batch
 * holds the range of its IDs and times, by which a search skips it.
 */
#pragma once

#include "database.h"
#include "lib/format/span_stream.h"
#include "lib/timeline/view.h"

/* Whose a batch is. A second one with the same three is not added. */
struct span_origin {
	int64_t uid; /* STORE_UID_FIRMWARE for a board's */
	int32_t pid;
	int64_t token;
};

/* These work in the caller's transaction. */

/* Adds each run of a sound piece as a batch, with tokens that count up from @origin's. */
void span_store_write(struct store *store, int64_t device_id, struct span_origin origin,
		      const char *piece, size_t size);

/* The next device above @device_id that has spans without times, or 0. */
int64_t span_store_next_pending_device(struct store *store, int64_t device_id);
/* Gives their times to some of the spans that the view has settled. True if more are ready. */
bool span_store_settle(struct store *store, int64_t device_id, struct view *view);

/* While spans take more than their share of @store_bytes, the user who has the most loses their
 * oldest. Returns how many went; at most a few times @about_count. */
int64_t span_store_drop_surplus(struct store *store, uint64_t store_bytes, int64_t about_count);
/* The same for those recorded before a time. */
int64_t span_store_drop_old(struct store *store, int64_t cutoff_ns, int64_t about_count);
void span_store_drop_device(struct store *store, int64_t device_id);
