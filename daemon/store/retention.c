#include "retention.h"

#include "span_store.h"
#include "lib/base/util.h"

#define ROWS_PER_PASS INT64_C(8192)
#define MOST_GIVEN_UP 4096
#define KNOTS_PER_DROP INT64_C(256)
/* Generous sizes of a row with its indexes. */
#define MARK_BYTES 1024
#define LEASE_BYTES 128
#define DEVICE_BYTES 1024

/* Within this boot age is counted on a clock that nobody can step. Takes parameters 2 to 4. */
#define IS_YOUNG "CASE WHEN boot_tag = ?2 THEN boottime_ns >= ?3 ELSE realtime_ns >= ?4 END"
#define AGE_ARGUMENTS(limits)                                                          \
	(int64_t)(limits)->boot_tag, (limits)->now_boottime_ns - (limits)->max_age_ns, \
		(limits)->now_realtime_ns - (limits)->max_age_ns

static int64_t changes(const struct store *store)
{
	return store->error ? 0 : sqlite3_changes(store->db);
}

static uint64_t used_bytes(struct store *store)
{
	return (uint64_t)((STORE_INTEGER(store, 0, "PRAGMA page_count", "") -
			   STORE_INTEGER(store, 0, "PRAGMA freelist_count", "")) *
			  STORE_INTEGER(store, 0, "PRAGMA page_size", ""));
}

static int64_t first_position(struct store *store, int64_t device_id)
{
	return STORE_INTEGER(store, 0, "SELECT min(position) FROM knots WHERE device_id = ?", "i",
			     device_id);
}

static int64_t last_position(struct store *store, int64_t device_id)
{
	return STORE_INTEGER(store, 0, "SELECT max(position) FROM knots WHERE device_id = ?", "i",
			     device_id);
}

static int64_t drop_before(struct store *store, int64_t device_id, int64_t position)
{
	int64_t dropped;

	STORE_RUN(store, "DELETE FROM knots WHERE device_id = ? AND position < ?", "ii", device_id,
		  position);
	dropped = changes(store);
	if (!dropped)
		return 0;
	STORE_RUN(store, "DELETE FROM event_counts WHERE device_id = ? AND position < ?", "ii",
		  device_id, position);
	STORE_RUN(
		store,
		"DELETE FROM epochs WHERE device_id = ?1 AND epoch < coalesce((SELECT epoch FROM knots"
		" WHERE device_id = ?1 ORDER BY position LIMIT 1), epoch + 1)",
		"i", device_id);
	return dropped;
}

static int64_t drop_old_knots(struct store *store, const struct retention *limits)
{
	int64_t dropped = 0, id = 0;

	while (dropped < ROWS_PER_PASS &&
	       (id = STORE_INTEGER(store, 0, "SELECT min(id) FROM devices WHERE id > ?", "i",
				   id))) {
		int64_t most = first_position(store, id) + ROWS_PER_PASS,
			last = last_position(store, id);
		int64_t first_young = STORE_INTEGER(
			store, MIN(most, last),
			"SELECT position FROM knots WHERE device_id = ?1 AND position <= ?5 AND " IS_YOUNG
			" ORDER BY position LIMIT 1",
			"iiiii", id, AGE_ARGUMENTS(limits), most);

		dropped += drop_before(store, id, first_young);
	}
	return dropped;
}

/* The drivers' devices count as one owner, and each user's pushed ones as another. The owner with
 * the most knots gives up their oldest, so nobody's pushes cost others more than their share. */
static int64_t drop_oldest_knots(struct store *store)
{
	int64_t id = STORE_INTEGER(
		store, 0,
		"SELECT id FROM (SELECT id, (SELECT realtime_ns FROM knots WHERE device_id = id"
		" ORDER BY position LIMIT 1 OFFSET 1) AS oldest,"
		" sum((SELECT max(position) FROM knots WHERE device_id = id) -"
		" (SELECT min(position) FROM knots WHERE device_id = id))"
		" OVER (PARTITION BY CASE driver WHEN 'push' THEN owner_uid ELSE -1 END) AS owned FROM devices)"
		" WHERE oldest IS NOT NULL ORDER BY owned DESC, oldest LIMIT 1",
		"");
	int64_t end = first_position(store, id) + KNOTS_PER_DROP, last = last_position(store, id);

	return drop_before(store, id, MIN(end, last));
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
	return changes(store) && changes(store) < surplus ? ROWS_PER_PASS : changes(store);
}

static int64_t drop_records(struct store *store, const struct retention *limits, bool is_full)
{
	int64_t cutoff_ns = limits->now_realtime_ns - limits->max_age_ns;
	int64_t dropped;

	STORE_RUN(store, DROP_OLD_RECORDS("marks", "id", "recorded_ns"), "ii", cutoff_ns,
		  ROWS_PER_PASS);
	dropped = changes(store);
	STORE_RUN(store, DROP_OLD_RECORDS("leases", "first_id", "leased_ns"), "ii", cutoff_ns,
		  ROWS_PER_PASS);
	dropped += changes(store);
	dropped += span_store_drop_old(store, cutoff_ns, ROWS_PER_PASS);
	dropped += span_store_drop_surplus(store, limits->max_bytes, ROWS_PER_PASS);
	if (!is_full)
		return dropped;
	return dropped +
	       drop_surplus(store, "SELECT count(*) FROM marks",
			    DROP_SURPLUS_RECORDS("marks", "id", "id"),
			    limits->max_bytes / 4 / MARK_BYTES) +
	       drop_surplus(store, "SELECT count(*) FROM leases",
			    DROP_SURPLUS_RECORDS("leases", "first_id", "first_id"),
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
	if (STORE_INTEGER(store, 0,
			  "SELECT " IS_YOUNG
			  " FROM knots WHERE device_id = ?1 ORDER BY position DESC LIMIT 1",
			  "iiii", device_id, AGE_ARGUMENTS(limits)) ||
	    last_position(store, device_id) > first_position(store, device_id))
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
	while (dropped < ROWS_PER_PASS && used_bytes(store) > target_bytes) {
		int64_t count = drop_oldest_knots(store);

		if (!count)
			break;
		dropped += count;
	}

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
