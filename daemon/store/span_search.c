#include "span_search.h"

#include <errno.h>
#include <string.h>

#include "records.h"
#include "lib/format/span_stream.h"

#define MOST_ROWS_SCANNED 16384
/* A cursor's position is a mark's id, and from here on a span's. */
#define FIRST_SPAN_POSITION (INT64_C(1) << 62)

struct search {
	struct store *store;
	const struct wire_list_spans *request;
	uint32_t uid;
	bool (*take)(void *reply, const struct span_record *record); /* false if there is no room */
	void *reply;
	int64_t position; /* all up to this one have been looked at */
	size_t scanned;
	bool is_full;
	struct span_record record;
	/* A row may hold longer texts than a record. */
	char device[TIMESYNC_NAME_SIZE];
	char name[TIMESYNC_TEXT_SIZE];
	char track[TIMESYNC_NAME_SIZE];
	char event_names[TIMESYNC_MAX_EVENTS][TIMESYNC_NAME_SIZE];
};

static bool next_row(struct search *search, sqlite3_stmt *row)
{
	search->is_full |= ++search->scanned > MOST_ROWS_SCANNED;
	return !search->is_full && store_row(search->store, row);
}

/* Reads the columns uid, pid, epoch and device, from @column on. False if the user may not see it.
 */
static bool begin_run(struct search *search, sqlite3_stmt *row, int column, int kind)
{
	int64_t owner = sqlite3_column_int64(row, column);

	if (search->uid != 0 && owner != search->uid && owner != STORE_UID_FIRMWARE)
		return false;
	search->record = (struct span_record){
		.run = { .uid = (uint32_t)owner,
			 .pid = sqlite3_column_int(row, column + 1),
			 .epoch = (uint32_t)sqlite3_column_int64(row, column + 2),
			 .kind = (uint8_t)kind },
		.device = search->device,
		.name = search->name,
		.track = search->track,
	};
	STORE_TEXT(search->device, row, column + 3);
	return true;
}

static void offer(struct search *search, int64_t position)
{
	search->is_full = span_is_wanted(search->request, &search->record) &&
			  !search->take(search->reply, &search->record);
	if (!search->is_full)
		search->position = position;
}

#define SELECT_MARKS                                                                       \
	"SELECT marks.id, uid, pid, epoch, name, marks.kind, correlation_id, ticks, label" \
	" FROM marks CROSS JOIN devices ON devices.id = device_id "

static sqlite3_stmt *query_marks(struct search *search)
{
	const struct wire_list_spans *request = search->request;

	if (request->id)
		return store_query(search->store,
				   SELECT_MARKS
				   "WHERE correlation_id = ? AND marks.id > ? ORDER BY marks.id",
				   "ii", request->id, search->position);
	if (request->external_kinds)
		return store_query(
			search->store,
			SELECT_MARKS
			"WHERE marks.id IN (SELECT mark_id FROM mark_external_ids"
			" WHERE kind IN (0, 1, 2, 3, 4, 5, 6, 7) AND external_id = ? AND mark_id > ?"
			" ORDER BY mark_id LIMIT ?) ORDER BY marks.id",
			"iii", request->external_id, search->position,
			(int64_t)MOST_ROWS_SCANNED * TIMESYNC_EXTERNAL_KINDS);
	return store_query(search->store, SELECT_MARKS "WHERE marks.id > ? ORDER BY marks.id", "i",
			   search->position);
}

static void search_marks(struct search *search)
{
	struct span_record *record = &search->record;
	sqlite3_stmt *row = query_marks(search);

	while (next_row(search, row)) {
		int64_t id = sqlite3_column_int64(row, 0);
		struct timesync_external_ids external = { 0 };

		if (!begin_run(search, row, 1,
			       CLAMP(sqlite3_column_int(row, 5), 0, TIMESYNC_MARK_END))) {
			search->position = id;
			continue;
		}
		record->id = (uint64_t)sqlite3_column_int64(row, 6);
		record->begin_ticks = (uint64_t)sqlite3_column_int64(row, 7);
		STORE_TEXT(search->name, row, 8);
		store_read_external_ids(search->store, id, &external);
		record->run.external_kinds = (uint8_t)external.kinds;
		memcpy(record->external_ids, external.ids, sizeof(external.ids));
		offer(search, id);
	}
}

static void read_counts(struct search *search, int64_t span_id)
{
	struct span_record *record = &search->record;
	sqlite3_stmt *row = store_query(
		search->store,
		"SELECT name, value FROM span_counts WHERE span_id = ? ORDER BY slot LIMIT ?", "ii",
		span_id, (int64_t)TIMESYNC_MAX_EVENTS);
	uint8_t count = 0;

	for (; store_row(search->store, row); count++) {
		STORE_TEXT(search->event_names[count], row, 0);
		record->event_names[count] = search->event_names[count];
		record->event_counts[count] = (uint64_t)sqlite3_column_int64(row, 1);
	}
	record->run.event_count = count;
}

static void search_batch(struct search *search, int64_t first_span, int64_t last_span)
{
	struct span_record *record = &search->record;
	sqlite3_stmt *row = store_query(
		search->store,
		"SELECT id, correlation_id, begin_ticks, length_ticks, name, track FROM spans"
		" WHERE id BETWEEN ? AND ? ORDER BY id",
		"ii", MAX(first_span, search->position - FIRST_SPAN_POSITION + 1), last_span);

	while (next_row(search, row)) {
		int64_t id = sqlite3_column_int64(row, 0);

		record->id = (uint64_t)sqlite3_column_int64(row, 1);
		record->begin_ticks = (uint64_t)sqlite3_column_int64(row, 2);
		record->length_ticks = (uint64_t)sqlite3_column_int64(row, 3);
		STORE_TEXT(search->name, row, 4);
		STORE_TEXT(search->track, row, 5);
		if (record->run.uid == TIMESYNC_UID_FIRMWARE &&
		    span_is_wanted(search->request, record))
			read_counts(search, id);
		offer(search, FIRST_SPAN_POSITION + id);
	}
}

static void search_spans(struct search *search, int64_t end)
{
	const struct wire_list_spans *request = search->request;
	int64_t first_span = search->position - FIRST_SPAN_POSITION + 1;
	sqlite3_stmt *row = store_query(
		search->store,
		"SELECT first_span, count, uid, pid, epoch, name,"
		" (?3 = 0 OR ?3 BETWEEN least_id AND most_id) AND ?4 IN ('', name)"
		" AND (pending OR (first_ns <= ?6 AND last_ns >= ?5))"
		" FROM span_batches CROSS JOIN devices ON devices.id = device_id WHERE first_span BETWEEN"
		" coalesce((SELECT max(first_span) FROM span_batches WHERE first_span <= ?1), 0) AND ?2"
		" ORDER BY first_span",
		"iiitii", first_span, end, request->id, request->device, request->from_ns,
		request->to_ns);

	while (next_row(search, row)) {
		int64_t first = CLAMP(sqlite3_column_int64(row, 0), 0, end);
		int64_t last = first + CLAMP(sqlite3_column_int64(row, 1), 1, end - first + 1) - 1;

		if (sqlite3_column_int(row, 6) && begin_run(search, row, 2, TIMESYNC_MARK_SPAN))
			search_batch(search, first, last);
		if (!search->is_full)
			search->position = MAX(search->position, FIRST_SPAN_POSITION + last);
	}
}

static int64_t last_span_id(struct store *store)
{
	return STORE_INTEGER(store, 0, "SELECT max(id) FROM spans", "");
}

/* Goes on from *@position, up to the span @end. Leaves there where to resume, or 0. */
static int run_search(struct search *search, uint64_t *position, int64_t end)
{
	const struct wire_list_spans *request = search->request;

	if (*position >= INT64_MAX || end < 0 || end >= FIRST_SPAN_POSITION)
		return -EINVAL;
	search->position = (int64_t)*position;
	if (request->flags & TIMESYNC_LIST_MARKS && search->position < FIRST_SPAN_POSITION)
		search_marks(search);
	if (request->flags & TIMESYNC_LIST_SPANS && !request->external_kinds && !search->is_full) {
		search->position = MAX(search->position, FIRST_SPAN_POSITION);
		search_spans(search, end);
	}
	*position = search->is_full ? (uint64_t)search->position : 0;
	return 0;
}

static bool take_encoded(void *encoder, const struct span_record *record)
{
	return span_encode(encoder, record);
}

int span_search_answer(struct store *store, uint32_t uid, struct wire_call *call)
{
	const struct wire_list_spans *request = call->request;
	struct wire_spans *reply = call->reply;
	struct span_encoder encoder = { .bytes = reply->piece, .capacity = SPAN_PIECE_BYTES };
	struct search search = { store, request, uid, take_encoded, .reply = &encoder };
	uint64_t position = request->cursor.position;
	/* Spans that come later are left out, so that a listing ends while a flood goes on. */
	int64_t end = position ? (int64_t)request->cursor.end : last_span_id(store);
	int r;

	if (!memchr(request->device, '\0', sizeof(request->device)) ||
	    !memchr(request->name, '\0', sizeof(request->name)))
		return -EINVAL;
	r = run_search(&search, &position, end);
	if (r < 0)
		return r;
	reply->cursor = (struct span_cursor){ position, position ? (uint64_t)end : 0 };
	call->reply_size = sizeof(*reply) + encoder.size;
	return 0;
}

struct found_marks {
	struct store *store;
	struct timesync *ts;
	struct timesync_mark *marks;
	size_t count;
	size_t capacity;
};

static bool take_marks(void *context, const struct span_record *record)
{
	struct found_marks *found = context;
	bool is_span = record->run.kind == TIMESYNC_MARK_SPAN;
	size_t count = is_span ? 2 : 1;

	if (found->count + count > found->capacity)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct timesync_mark *mark = &found->marks[found->count + i];

		memset(mark, 0, sizeof(*mark));
		mark->id = record->id;
		mark->external.kinds = record->run.external_kinds;
		memcpy(mark->external.ids, record->external_ids, sizeof(mark->external.ids));
		mark->ticks = record->begin_ticks + (i ? record->length_ticks : 0);
		mark->time.epoch = record->run.epoch;
		mark->kind = is_span ? TIMESYNC_MARK_BEGIN + (uint32_t)i : record->run.kind;
		mark->pid = record->run.pid;
		SET_TEXT(mark->device, "%s", record->device);
		SET_TEXT(mark->label, "%s", record->name);
		/* This request may fetch no more old knots, so the next begins with this record. */
		if (store_time_found_mark(found->store, found->ts, mark) == -EBUSY && found->count)
			return false;
	}
	found->count += count;
	return true;
}

int span_search_answer_marks(struct store *store, struct timesync *ts, uint32_t uid,
			     struct wire_call *call)
{
	const struct wire_find_marks *asked = call->request;
	struct wire_marks *reply = call->reply;
	struct found_marks found = { store, ts, reply->marks,
				     .capacity = (call->reply_capacity - sizeof(*reply)) /
						 sizeof(*reply->marks) };
	struct wire_list_spans request = { .from_ns = INT64_MIN, .to_ns = INT64_MAX };
	struct search search = { store, &request, uid, take_marks, .reply = &found };
	int r;

	if (asked->kind == WIRE_KIND_CORRELATION && asked->id) {
		request.id = asked->id;
		request.flags = TIMESYNC_LIST_MARKS | TIMESYNC_LIST_SPANS;
	} else if (asked->kind < TIMESYNC_EXTERNAL_KINDS) {
		request.external_kinds = 1u << asked->kind;
		request.external_id = asked->id;
		request.flags = TIMESYNC_LIST_MARKS;
	}
	reply->resume = asked->after;
	r = run_search(&search, &reply->resume, last_span_id(store));
	if (r == 0)
		call->reply_size = sizeof(*reply) + found.count * sizeof(*reply->marks);
	return r;
}
