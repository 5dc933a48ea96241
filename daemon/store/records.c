#include "records.h"

#include "daemon/runtime/drawn_ids.h"
#include "lib/timeline/segment.h"

void store_write_host(struct store *store, const struct timesync_host_info *host)
{
	STORE_RUN(store,
		  "INSERT INTO host VALUES (1, ?1, ?2, ?3, 0)"
		  " ON CONFLICT (id) DO UPDATE SET name = ?1, boot_id = ?2, started_ns = ?3",
		  "tti", host->host_name, host->boot_id, host->started_ns);
}

void store_read_host(struct store *store, struct timesync_host_info *out)
{
	sqlite3_stmt *row = store_query(store, "SELECT name, boot_id, started_ns FROM host", "");

	*out = (struct timesync_host_info){ .utc_error_ns = -1 };
	while (store_row(store, row)) {
		STORE_TEXT(out->host_name, row, 0);
		STORE_TEXT(out->boot_id, row, 1);
		out->started_ns = sqlite3_column_int64(row, 2);
	}
}

uint64_t store_next_id(struct store *store)
{
	return (uint64_t)STORE_INTEGER(store, 0, "SELECT max(next_id, 0) FROM host", "");
}

void store_write_lease(struct store *store, const struct timesync_lease *lease)
{
	STORE_RUN(store, "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?)", "iiiiit",
		  lease->first_id, lease->count, lease->leased_ns, (int64_t)lease->pid,
		  (int64_t)lease->uid, lease->command);
	if (lease->first_id < FIRST_DRAWN_ID)
		STORE_RUN(store, "UPDATE host SET next_id = max(next_id, ?)", "i",
			  lease->first_id + lease->count);
}

bool store_find_lease(struct store *store, uint64_t id, struct timesync_lease *out)
{
	sqlite3_stmt *row =
		store_query(store,
			    "SELECT first_id, count, leased_ns, pid, uid, command FROM leases"
			    " WHERE first_id <= ? ORDER BY first_id DESC LIMIT 1",
			    "i", id);

	*out = (struct timesync_lease){ 0 };
	while (store_row(store, row)) {
		out->first_id = (uint64_t)sqlite3_column_int64(row, 0);
		out->count = (uint64_t)sqlite3_column_int64(row, 1);
		out->leased_ns = sqlite3_column_int64(row, 2);
		out->pid = sqlite3_column_int(row, 3);
		out->uid = (uint32_t)sqlite3_column_int64(row, 4);
		STORE_TEXT(out->command, row, 5);
	}
	return id - out->first_id < out->count;
}

static int convert_mark(struct view *view, uint32_t epoch, uint64_t ticks,
			struct timesync_time *out)
{
	struct placement placement;
	int r = segment_find(view, epoch, ticks, CLOCK_REALTIME, false, &placement);

	if (r == 0)
		segment_convert(&placement.segment, ticks, out);
	return r;
}

static void time_mark(struct store *store, int64_t id, struct view *view, uint32_t epoch,
		      uint64_t ticks)
{
	bool is_pending = epoch > view->newest.epoch ||
			  (epoch == view->newest.epoch && ticks > view->newest.ticks);
	struct timesync_time time;

	if (convert_mark(view, epoch, ticks, &time) == 0)
		STORE_RUN(store,
			  "UPDATE marks SET realtime_ns = ?, earliest_ns = ?, latest_ns = ?,"
			  " pending = ? WHERE id = ?",
			  "iiiii", time.ns, time.earliest_ns, time.latest_ns, (int64_t)is_pending,
			  id);
	else if (!is_pending)
		STORE_RUN(
			store,
			"UPDATE marks SET realtime_ns = NULL, earliest_ns = NULL, latest_ns = NULL,"
			" pending = 0 WHERE id = ?",
			"i", id);
}

void store_write_mark(struct store *store, int64_t device_id, const struct stored_mark *stored,
		      struct view *view)
{
	const struct wire_mark *mark = &stored->mark;
	int64_t mark_id;

	STORE_RUN(
		store,
		"INSERT OR IGNORE INTO marks (correlation_id, device_id, epoch, ticks, kind, label,"
		" pid, uid, recorded_ns) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		"iiiiitiii", mark->id, device_id, (int64_t)mark->epoch, mark->extended_ticks,
		(int64_t)stored->kind, mark->label, (int64_t)stored->pid, stored->uid,
		clock_ns(CLOCK_REALTIME));
	if (store->error || !sqlite3_changes(store->db))
		return;
	mark_id = sqlite3_last_insert_rowid(store->db);
	for (int64_t kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++)
		if (mark->external.kinds >> kind & 1)
			STORE_RUN(store, "INSERT INTO mark_external_ids VALUES (?, ?, ?)", "iii",
				  mark_id, kind, mark->external.ids[kind]);
	time_mark(store, mark_id, view, mark->epoch, mark->extended_ticks);
}

static void settle_marks_between(struct store *store, int64_t device_id, struct view *view,
				 int64_t first_epoch, int64_t first_ticks, int64_t last_ticks)
{
	sqlite3_stmt *row =
		store_query(store,
			    "SELECT id, epoch, ticks FROM marks WHERE device_id = ? AND pending"
			    " AND (epoch, ticks) >= (?, ?) AND (epoch, ticks) <= (?, ?)",
			    "iiiii", device_id, first_epoch, first_ticks,
			    (int64_t)view->newest.epoch, last_ticks);

	while (store_row(store, row))
		time_mark(store, sqlite3_column_int64(row, 0), view,
			  (uint32_t)sqlite3_column_int64(row, 1),
			  (uint64_t)sqlite3_column_int64(row, 2));
}

/* Marks that lie ahead are not looked at, however many there are. */
void store_settle_marks(struct store *store, int64_t device_id, struct view *view)
{
	/* The upper half of the ticks reads as negative in SQLite. */
	int64_t newest = (int64_t)view->newest.ticks;

	settle_marks_between(store, device_id, view, 0, 0, newest < 0 ? newest : INT64_MIN);
	settle_marks_between(store, device_id, view, view->newest.epoch, 0,
			     newest < 0 ? INT64_MAX : newest);
}

void store_read_external_ids(struct store *store, int64_t mark_id,
			     struct timesync_external_ids *out)
{
	sqlite3_stmt *row = store_query(
		store, "SELECT kind, external_id FROM mark_external_ids WHERE mark_id = ?", "i",
		mark_id);

	while (store_row(store, row)) {
		uint64_t kind = (uint64_t)sqlite3_column_int64(row, 0) % TIMESYNC_EXTERNAL_KINDS;

		out->kinds |= UINT64_C(1) << kind;
		out->ids[kind] = (uint64_t)sqlite3_column_int64(row, 1);
	}
}

int store_time_found_mark(struct store *store, struct timesync *ts, struct timesync_mark *mark)
{
	int64_t bits = STORE_INTEGER(store, 64, "SELECT bits FROM devices WHERE name = ?", "t",
				     mark->device);
	struct timeline *timeline;
	struct view view;
	int r = handle_find_timeline(ts, mark->device, &timeline);

	if (r == 0)
		r = view_open(timeline, &view);
	if (r == 0)
		r = convert_mark(&view, mark->time.epoch, mark->ticks, &mark->time);
	if (r < 0)
		mark->time.ns = mark->time.earliest_ns = mark->time.latest_ns = INT64_MIN;
	mark->ticks &= counter_mask((unsigned int)CLAMP(bits, 1, 64));
	return r;
}
