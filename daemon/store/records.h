/* What programs leave in the store: leases of IDs, and marks. */
#pragma once

#include "database.h"
#include "lib/client/handle.h"
#include "lib/timeline/view.h"

/* The owner of firmware's marks, which every user may see. */
#define STORE_UID_FIRMWARE INT64_C(-1)

struct stored_mark {
	struct wire_mark mark;
	enum timesync_mark_kind kind;
	int32_t pid;
	int64_t uid;
};

void store_write_host(struct store *store, const struct timesync_host_info *host);
void store_read_host(struct store *store, struct timesync_host_info *out);

/* No ID from here up to the drawn ones was ever leased. It outlasts the leases themselves. */
uint64_t store_next_id(struct store *store);
void store_write_lease(struct store *store, const struct timesync_lease *lease);
bool store_find_lease(struct store *store, uint64_t id, struct timesync_lease *out);

/* A mark that is already there is not added again, so a client may repeat a request. */
void store_write_mark(struct store *store, int64_t device_id, const struct stored_mark *mark,
		      struct view *view);
/* Gives their final times to the marks that the view's knots have settled. */
void store_settle_marks(struct store *store, int64_t device_id, struct view *view);
/* Adds to @out. */
void store_read_external_ids(struct store *store, int64_t mark_id,
			     struct timesync_external_ids *out);
/* Converts @mark's epoch and extended ticks afresh, and cuts the ticks to the counter's width. */
int store_time_found_mark(struct store *store, struct timesync *ts, struct timesync_mark *mark);
