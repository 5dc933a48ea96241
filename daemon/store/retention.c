#include "retention.h"

#include <stdlib.h>

#include "knots.h"
#include "span_store.h"
#include "daemon/runtime/drawn_ids.h"
#include "lib/base/util.h"

#define ROWS_PER_PASS INT64_C(8192)
#define MOST_GIVEN_UP 4096
/* Generous sizes of a row with its indexes. */
#define MARK_BYTES 1024
#define LEASE_BYTES 128
#define DEVICE_BYTES 1024

struct holding {
	int64_t device_id;
	int64_t owner; /* -1 for the drivers' devices */
	struct knot_range range;
	int64_t oldest_ns;
};

static uint64_t used_bytes(struct store *store)
{
	return (uint64_t)((STORE_INTEGER(store, 0, "PRAGMA page_count", "") -
			   STORE_INTEGER(store, 0, "PRAGMA freelist_count", "")) *
			  STORE_INTEGER(store, 0, "PRAGMA page_size", ""));
}

/* All zero if there is none at or after @position. */
static struct knot knot_at(struct store *store, int64_t device_id, uint64_t position)
{
	struct knot knot = { 0 };

	store_read_knots_of(store, device_id, &position, &knot, 1);
	return knot;
}

/* Within this boot age is counted on a clock that nobody can step. */
static bool is_old(struct store *store, const struct retention *limits, int64_t device_id,
		   uint64_t position)
{
	struct knot knot = knot_at(store, device_id, position);

	if (knot.boot_tag == limits->boot_tag)
		return knot.boottime_ns < limits->now_boottime_ns - limits->max_age_ns;
	return knot.realtime_ns < limits->now_realtime_ns - limits->max_age_ns;
}

static int64_t drop_before(struct store *store, int64_t device_id, uint64_t position)
{
	int64_t dropped = store_drop_knots(store, device_id, position);
	uint32_t oldest_epoch = knot_at(store, device_id, position).epoch;

	STORE_RUN(store, "DELETE FROM event_counts WHERE device_id = ? AND position < ?", "ii",
		  device_id, position);
	STORE_RUN(store, "DELETE FROM epochs WHERE device_id = ? AND epoch < ?", "ii", device_id,
		  oldest_epoch ? (int64_t)oldest_epoch : INT64_MAX);
	return dropped;
}

/* The end of the oldest run, short of the newest knot. */
static uint64_t next_cut(struct store *store, int64_t device_id, struct knot_range range)
{
	uint64_t run_end = store_run_end(store, device_id, range.first);

	return MIN(run_end, range.end - 1);
}

static int64_t drop_old_knots(struct store *store, const struct retention *limits)
{
	int64_t dropped = 0, id = 0;

	while ((id = STORE_INTEGER(store, 0, "SELECT min(id) FROM devices WHERE id > ?", "i",
				   id))) {
		while (dropped < ROWS_PER_PASS) {
			struct knot_range range = store_knot_range(store, id);
			uint64_t cut = next_cut(store, id, range);

			if (range.end - range.first < 2 || !is_old(store, limits, id, cut - 1))
				break;
			dropped += drop_before(store, id, cut);
		}
	}
	return dropped;
}

static void measure(struct store *store, struct holding *holding)
{
	holding->range = store_knot_range(store, holding->device_id);
	holding->oldest_ns = knot_at(store, holding->device_id, holding->range.first).realtime_ns;
}

/* In order of owner. NULL if memory is short. */
static struct holding *list_holdings(struct store *store, size_t *count)
{
	size_t capacity = (size_t)STORE_INTEGER(store, 0, "SELECT count(*) FROM devices", "");
	struct holding *holdings = calloc(capacity + 1, sizeof(*holdings));
	sqlite3_stmt *row = store_query(
		store,
		"SELECT id, CASE driver WHEN 'push' THEN owner_uid ELSE -1 END FROM devices ORDER BY 2",
		"");

	for (*count = 0; holdings && *count < capacity && store_row(store, row); ++*count) {
		holdings[*count].device_id = sqlite3_column_int64(row, 0);
		holdings[*count].owner = sqlite3_column_int64(row, 1);
		measure(store, &holdings[*count]);
	}
	sqlite3_reset(row);
	return holdings;
}

static uint64_t spare_knots(const struct holding *holding)
{
	return holding->range.end ? holding->range.end - holding->range.first - 1 : 0;
}

/*
 * The owner with the most knots gives up their oldest, so nobody's pushes cost others more than
 * their share. A device with under half of the knots of that owner's largest is spared, so that
 * settling one device all day does not shorten the others' history.
 */
static struct holding *choose_holding(struct holding *holdings, size_t count)
{
	uint64_t owned = 0, largest = 0, most_owned = 0, least_to_lose = UINT64_MAX;
	struct holding *chosen = NULL;
	int64_t owner = 0;

	for (size_t i = 0; i < count; i++) {
		if (i && holdings[i].owner != holdings[i - 1].owner)
			owned = largest = 0;
		owned += spare_knots(&holdings[i]);
		largest = MAX(largest, spare_knots(&holdings[i]));
		if (owned > most_owned) {
			most_owned = owned;
			owner = holdings[i].owner;
			least_to_lose = (largest + 1) / 2;
		}
	}
	for (struct holding *holding = holdings; holding < holdings + count; holding++)
		if (holding->owner == owner && spare_knots(holding) >= least_to_lose &&
		    (!chosen || holding->oldest_ns < chosen->oldest_ns))
			chosen = holding;
	return chosen;
}

static int64_t drop_oldest_knots(struct store *store, uint64_t target_bytes, int64_t most)
{
	size_t count;
	struct holding *holdings = list_holdings(store, &count), *holding;
	int64_t dropped = 0;

	while (dropped < most && used_bytes(store) > target_bytes &&
	       (holding = choose_holding(holdings, count))) {
		dropped += drop_before(store, holding->device_id,
				       next_cut(store, holding->device_id, holding->range));
		measure(store, holding);
	}
	free(holdings);
	return dropped;
}

/* Rows are in order of time, so the old ones are all before the first that is young. */
#define DROP_OLD_RECORDS(table, key, time)                                                    \
	"DELETE FROM " table " WHERE " key " IN (SELECT " key " FROM " table " ORDER BY " key \
	" LIMIT CASE WHEN (SELECT " time " FROM " table " ORDER BY " key " LIMIT 1) < ?1"     \
	" THEN ?2 ELSE 0 END) AND " time " < ?1"

/* Whoever has the most gives up theirs first, so a flood costs other users nothing. */
#define DROP_SURPLUS_RECORDS(table, key, order)                                                    \
	"DELETE FROM " table " WHERE " key " IN (SELECT " key " FROM " table " WHERE uid ="        \
	" (SELECT uid FROM " table " GROUP BY uid ORDER BY count(*) DESC LIMIT 1) ORDER BY " order \
	" LIMIT ?)"

static int64_t drop_surplus(struct store *store, const char *count_sql, const char *drop_sql,
			    uint64_t most_rows)
{
	int64_t surplus = STORE_INTEGER(store, 0, count_sql, "") - (int64_t)most_rows;

	if (surplus <= 0)
		return 0;
	STORE_RUN(store, drop_sql, "i", MIN(surplus, ROWS_PER_PASS));
	/* The heaviest user may have had fewer than the surplus. */
	return store_changes(store) && store_changes(store) < surplus ? ROWS_PER_PASS :
									store_changes(store);
}

static int64_t drop_records(struct store *store, const struct retention *limits, bool is_full)
{
	int64_t cutoff_ns = limits->now_realtime_ns - limits->max_age_ns;
	int64_t dropped;

	STORE_RUN(store, DROP_OLD_RECORDS("marks", "id", "recorded_ns"), "ii", cutoff_ns,
		  ROWS_PER_PASS);
	dropped = store_changes(store);
	STORE_RUN(store, DROP_OLD_RECORDS("leases", "first_id", "leased_ns"), "ii", cutoff_ns,
		  ROWS_PER_PASS);
	dropped += store_changes(store);
	STORE_RUN(store, "DELETE FROM leases WHERE first_id >= ? AND leased_ns < ?", "ii",
		  FIRST_DRAWN_ID, cutoff_ns);
	dropped += span_store_drop_old(store, cutoff_ns, ROWS_PER_PASS);
	dropped += span_store_drop_surplus(store, limits->max_bytes, ROWS_PER_PASS);
	if (!is_full)
		return dropped;
	return dropped +
	       drop_surplus(store, "SELECT count(*) FROM marks",
			    DROP_SURPLUS_RECORDS("marks", "id", "id"),
			    limits->max_bytes / 4 / MARK_BYTES) +
	       drop_surplus(store, "SELECT count(*) FROM leases",
			    DROP_SURPLUS_RECORDS("leases", "first_id", "leased_ns"),
			    limits->max_bytes / 16 / LEASE_BYTES);
}

static void drop_device(struct store *store, int64_t device_id)
{
	drop_before(store, device_id, INT64_MAX);
	span_store_drop_device(store, device_id);
	STORE_RUN(store, "DELETE FROM marks WHERE device_id = ?", "i", device_id);
	STORE_RUN(store, "DELETE FROM devices WHERE id = ?", "i", device_id);
}

bool retention_drop_idle_device(struct store *store, const struct retention *limits,
				int64_t device_id)
{
	struct knot_range range = store_knot_range(store, device_id);

	if (range.end - range.first > 1 || !is_old(store, limits, device_id, range.first))
		return false;
	drop_device(store, device_id);
	return !store->error;
}

/* Each would otherwise keep a knot for good. Past their limit, whoever has the most loses. */
static void drop_given_up_devices(struct store *store, const struct retention *limits)
{
	int64_t id = 0, kept = 0;

	while ((id = STORE_INTEGER(store, 0,
				   "SELECT min(id) FROM devices WHERE id > ? AND given_up", "i",
				   id)))
		kept += !retention_drop_idle_device(store, limits, id);
	for (; kept > MIN(MOST_GIVEN_UP, (int64_t)(limits->max_bytes / 8 / DEVICE_BYTES)); kept--)
		drop_device(store,
			    STORE_INTEGER(
				    store, 0,
				    "SELECT min(id) FROM devices WHERE given_up GROUP BY owner_uid"
				    " ORDER BY count(*) DESC LIMIT 1",
				    ""));
}

bool retention_apply(struct store *store, const struct retention *limits)
{
	/* The rest is room for the log, and for what arrives before the next pass. */
	uint64_t target_bytes = limits->max_bytes - limits->max_bytes / 16;
	int64_t dropped = drop_old_knots(store, limits);
	int64_t spare_pages;

	drop_given_up_devices(store, limits);
	dropped += drop_records(store, limits, used_bytes(store) > target_bytes);
	if (used_bytes(store) > target_bytes)
		dropped += drop_oldest_knots(store, target_bytes, ROWS_PER_PASS - dropped);

	/* Free pages are reused, so the file need shrink only if it is over the limit. */
	spare_pages = STORE_INTEGER(store, 0, "PRAGMA freelist_count", "");
	if (spare_pages &&
	    used_bytes(store) + (uint64_t)spare_pages *
					(uint64_t)STORE_INTEGER(store, 0, "PRAGMA page_size", "") >
		    limits->max_bytes) {
		STORE_RUN(store, "PRAGMA incremental_vacuum(2048)", "");
		return !store->error;
	}
	return dropped >= ROWS_PER_PASS;
}

void store_set_given_up(struct store *store, int64_t device_id, bool is_given_up)
{
	STORE_RUN(store, "UPDATE devices SET given_up = ?1 WHERE id = ?2 AND given_up != ?1", "ii",
		  (int64_t)is_given_up, device_id);
}

bool store_is_given_up(struct store *store, int64_t device_id)
{
	return STORE_INTEGER(store, 0, "SELECT given_up FROM devices WHERE id = ?", "i", device_id);
}
