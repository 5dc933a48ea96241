#include "span_store.h"

#include "lib/client/span_timer.h"

/* Spans may take a quarter of the store. Sizes are generous, and leave out the texts. */
#define STORE_SHARE 4
#define BATCH_BYTES 160
#define SPAN_BYTES 80
#define EVENT_BYTES 24
/* A few milliseconds' work, for which other users' requests wait. */
#define SPANS_PER_SETTLE 4096

struct batch {
	int64_t first_span;
	int64_t count;
	int64_t bytes;
	int64_t least_id; /* as SQLite compares them, and leaving out 0 */
	int64_t most_id;
	uint64_t last_ticks;
	uint32_t epoch;
};

/* Unsigned ticks, moved so that SQLite's signed integers keep their order. */
static int64_t ticks_key(uint64_t ticks)
{
	return (int64_t)(ticks ^ (UINT64_C(1) << 63));
}

static void add_span(struct store *store, struct batch *batch, const struct span_record *record)
{
	int64_t id = batch->first_span + batch->count++;

	STORE_RUN(store, "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)", "iiiitt", id, record->id,
		  record->begin_ticks, record->length_ticks, record->name, record->track);
	batch->bytes += SPAN_BYTES + (int64_t)(strlen(record->name) + strlen(record->track));
	for (int64_t slot = 0; slot < record->run.event_count; slot++) {
		STORE_RUN(store, "INSERT INTO span_counts VALUES (?, ?, ?, ?)", "iiti", id, slot,
			  record->event_names[slot], record->event_counts[slot]);
		batch->bytes += EVENT_BYTES + (int64_t)strlen(record->event_names[slot]);
	}
	if (record->id) {
		batch->least_id = MIN(batch->least_id, (int64_t)record->id);
		batch->most_id = MAX(batch->most_id, (int64_t)record->id);
	}
	batch->last_ticks = MAX(batch->last_ticks, record->begin_ticks + record->length_ticks);
}

static void add_batch(struct store *store, int64_t device_id, const struct span_origin *origin,
		      const struct batch *batch)
{
	STORE_RUN(
		store,
		"INSERT INTO span_batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, 1)",
		"iiiiiiiiiiii", batch->first_span, batch->count, device_id, (int64_t)batch->epoch,
		origin->uid, (int64_t)origin->pid, origin->token, clock_ns(CLOCK_REALTIME),
		batch->bytes, batch->least_id, batch->most_id, ticks_key(batch->last_ticks));
	STORE_RUN(store,
		  "INSERT INTO span_owners VALUES (?1, ?2)"
		  " ON CONFLICT (uid) DO UPDATE SET bytes = bytes + ?2",
		  "ii", origin->uid, batch->bytes);
}

void span_store_write(struct store *store, int64_t device_id, struct span_origin origin,
		      const char *piece, size_t size)
{
	struct span_decoder decoder = { .next = piece, .end = piece + size };
	bool has_record = span_decode(&decoder) > 0;

	if (STORE_INTEGER(store, 0,
			  "SELECT 1 FROM span_batches WHERE uid = ? AND token = ? AND pid = ?",
			  "iii", origin.uid, origin.token, (int64_t)origin.pid))
		return;
	for (; has_record; origin.token++) {
		struct batch batch = {
			.first_span = STORE_INTEGER(store, 0, "SELECT max(id) FROM spans", "") + 1,
			.bytes = BATCH_BYTES,
			.least_id = INT64_MAX,
			.most_id = INT64_MIN,
			.epoch = decoder.record.run.epoch,
		};

		do
			add_span(store, &batch, &decoder.record);
		while ((has_record = span_decode(&decoder) > 0) && !decoder.starts_run);
		add_batch(store, device_id, &origin, &batch);
	}
}

int64_t span_store_next_pending_device(struct store *store, int64_t device_id)
{
	return STORE_INTEGER(store, 0,
			     "SELECT device_id FROM span_batches WHERE pending AND device_id > ?"
			     " ORDER BY device_id LIMIT 1",
			     "i", device_id);
}

static void add_times(struct store *store, int64_t span_id, const struct span_times *times)
{
	const struct timesync_time *begin = &times->begin, *end = &times->end;

	STORE_RUN(store, "INSERT OR REPLACE INTO span_times VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		  "iiiiiiii", span_id, begin->ns, begin->ns - begin->earliest_ns,
		  begin->latest_ns - begin->ns, end->ns, end->ns - end->earliest_ns,
		  end->latest_ns - end->ns, times->duration_ns);
}

/* False if knots could not be read, so that it must be tried again. */
static bool settle_batch(struct store *store, struct span_timer *timer, const struct batch *batch)
{
	sqlite3_stmt *row = store_query(
		store,
		"SELECT id, begin_ticks, length_ticks FROM spans WHERE id >= ?1 AND id < ?1 + ?2",
		"ii", batch->first_span, batch->count);
	int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

	while (store_row(store, row)) {
		struct span_times times;

		if (span_timer_convert(timer, batch->epoch, (uint64_t)sqlite3_column_int64(row, 1),
				       (uint64_t)sqlite3_column_int64(row, 2), &times) < 0)
			return false;
		if (times.duration_ns >= 0)
			add_times(store, sqlite3_column_int64(row, 0), &times);
		if (times.begin.ns != INT64_MIN)
			first_ns = MIN(first_ns, times.begin.ns);
		if (times.end.ns != INT64_MIN)
			first_ns = MIN(first_ns, times.end.ns);
		last_ns = MAX(last_ns, MAX(times.begin.ns, times.end.ns));
	}
	STORE_RUN(
		store,
		"UPDATE span_batches SET first_ns = ?, last_ns = ?, pending = 0 WHERE first_span = ?",
		"iii", first_ns, last_ns, batch->first_span);
	return true;
}

/* Reads the first row's first_span, count and epoch. */
static bool find_batch(struct store *store, sqlite3_stmt *row, struct batch *out)
{
	if (!store_row(store, row))
		return false;
	*out = (struct batch){ .first_span = sqlite3_column_int64(row, 0),
			       .count = MAX(sqlite3_column_int64(row, 1), 1),
			       .epoch = (uint32_t)sqlite3_column_int64(row, 2) };
	sqlite3_reset(row);
	return true;
}

#define SELECT_BATCH "SELECT first_span, count, epoch FROM span_batches "

bool span_store_settle(struct store *store, int64_t device_id, struct view *view)
{
	struct span_timer timer = { .view = view };
	struct batch batch;

	for (int64_t done = 0; done < SPANS_PER_SETTLE; done += batch.count) {
		sqlite3_stmt *row = store_query(
			store,
			SELECT_BATCH
			"WHERE pending AND device_id = ? AND (epoch, last_ticks_key) <= (?, ?)"
			" ORDER BY epoch, last_ticks_key LIMIT 1",
			"iii", device_id, (int64_t)view->newest.epoch,
			ticks_key(view->newest.ticks));

		if (!find_batch(store, row, &batch) || !settle_batch(store, &timer, &batch))
			return false;
	}
	return true;
}

static int64_t drop_first_batch(struct store *store, sqlite3_stmt *row)
{
	static const char *const deletions[] = {
		"DELETE FROM spans WHERE id >= ?1 AND id < ?1 + ?2",
		"DELETE FROM span_times WHERE span_id >= ?1 AND span_id < ?1 + ?2",
		"DELETE FROM span_counts WHERE span_id >= ?1 AND span_id < ?1 + ?2",
	};
	struct batch batch;

	if (!find_batch(store, row, &batch))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(deletions); i++)
		STORE_RUN(store, deletions[i], "ii", batch.first_span, batch.count);
	STORE_RUN(
		store,
		"UPDATE span_owners SET bytes = bytes - (SELECT bytes FROM span_batches WHERE first_span = ?1)"
		" WHERE uid = (SELECT uid FROM span_batches WHERE first_span = ?1)",
		"i", batch.first_span);
	STORE_RUN(store, "DELETE FROM span_batches WHERE first_span = ?", "i", batch.first_span);
	return batch.count;
}

int64_t span_store_drop_surplus(struct store *store, uint64_t store_bytes, int64_t about_count)
{
	int64_t dropped = 0, count = 1;

	for (; count && dropped < about_count; dropped += count)
		count = drop_first_batch(
			store,
			store_query(
				store,
				SELECT_BATCH
				"WHERE uid = (SELECT uid FROM span_owners"
				" WHERE (SELECT sum(bytes) FROM span_owners) > ? ORDER BY bytes DESC LIMIT 1)"
				" ORDER BY token LIMIT 1",
				"i", store_bytes / STORE_SHARE));
	return dropped;
}

int64_t span_store_drop_old(struct store *store, int64_t cutoff_ns, int64_t about_count)
{
	int64_t dropped = 0, count = 1;

	for (; count && dropped < about_count; dropped += count)
		count = drop_first_batch(
			store,
			store_query(store,
				    SELECT_BATCH
				    "WHERE first_span = (SELECT min(first_span) FROM span_batches)"
				    " AND recorded_ns < ?",
				    "i", cutoff_ns));
	return dropped;
}

void span_store_drop_device(struct store *store, int64_t device_id)
{
	while (drop_first_batch(
		store,
		store_query(store, SELECT_BATCH "WHERE device_id = ? LIMIT 1", "i", device_id)))
		continue;
}
