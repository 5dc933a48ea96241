#include "knots.h"

#include "knot_tables.h"
#include "lib/base/util.h"

/* A knot as SQLite has it. */
struct knot_values {
#define AS_MEMBER(field, ...) uint64_t field;
	EACH_KNOT_FIELD(AS_MEMBER)
};

#define AS_COLUMN(field, ...) ", " #field
#define AS_PARAMETER(field, ...) ", ?"
#define AS_TYPE(field, ...) "i"
#define AS_ARGUMENT(field, ...) , values.field
#define COLUMNS EACH_KNOT_FIELD(AS_COLUMN)
#define PARAMETERS EACH_KNOT_FIELD(AS_PARAMETER)
#define TYPES EACH_KNOT_FIELD(AS_TYPE)
#define ARGUMENTS EACH_KNOT_FIELD(AS_ARGUMENT)
#define NOTHING(...)

/* For device ?1: the group that would hold position ?2, and the run in it. */
#define GROUP_AT "(SELECT max(position) FROM knot_groups WHERE device_id = ?1 AND position <= ?2)"
#define RUN_AT                                                                       \
	" FROM " RUNS_OF_GROUPS " WHERE g.device_id = ?1 AND g.position = " GROUP_AT \
	" AND r.position <= ?2 ORDER BY r.id DESC LIMIT 1"

/* The fields are the columns from @column on. */
static struct knot_values read_values(sqlite3_stmt *row, int column)
{
	struct knot_values values;

#define FROM_COLUMN(field, ...) values.field = (uint64_t)sqlite3_column_int64(row, column++);
	EACH_KNOT_FIELD(FROM_COLUMN)
	return values;
}

static struct knot_values values_of(const struct knot *knot)
{
#define FROM_KNOT(field, ...) .field = (uint64_t)knot->field,
	return (struct knot_values){ EACH_KNOT_FIELD(FROM_KNOT) };
}

static struct knot_values difference(const struct knot *knot, const struct knot_values *base)
{
	struct knot_values values = values_of(knot);

#define LESS_BASE(field, ...) values.field -= base->field;
#define LESS_OTHER(field, other) values.field -= values.other;
	EACH_KNOT_FIELD(LESS_BASE)
	KNOT_FIELDS(NOTHING, NOTHING, LESS_OTHER)
	return values;
}

/* @base is NULL for a plain row. */
static struct knot to_knot(struct knot_values values, const struct knot_values *base)
{
#define PLUS_OTHER(field, other) values.field += values.other;
#define PLUS_BASE(field, ...) values.field += base->field;
#define TO_KNOT(field, ...) .field = (__typeof__(((struct knot *)0)->field))values.field,
	if (base) {
		KNOT_FIELDS(NOTHING, NOTHING, PLUS_OTHER)
		EACH_KNOT_FIELD(PLUS_BASE)
	}
	return (struct knot){ EACH_KNOT_FIELD(TO_KNOT) };
}

struct knot_range store_knot_range(struct store *store, int64_t device_id)
{
	sqlite3_stmt *row = store_query(
		store,
		"SELECT coalesce((SELECT min(position) FROM plain_knots WHERE device_id = ?1),"
		" (SELECT " ROW_POSITION " FROM " ROWS_OF_GROUPS " WHERE g.device_id = ?1"
		" ORDER BY g.position, r.id, k.id LIMIT 1)),"
		" 1 + coalesce((SELECT " ROW_POSITION " FROM " ROWS_OF_GROUPS
		" WHERE g.device_id = ?1" NEWEST_ROW_FIRST
		" LIMIT 1), (SELECT max(position) FROM plain_knots WHERE device_id = ?1))",
		"i", device_id);
	struct knot_range range = { 0 };

	while (store_row(store, row))
		range = (struct knot_range){ (uint64_t)sqlite3_column_int64(row, 0),
					     (uint64_t)sqlite3_column_int64(row, 1) };
	return range;
}

struct reading {
	uint64_t position;
	struct knot *knots;
	size_t count;
	size_t capacity;
};

/* Each row is a position and the fields. Returns whether the reading may go on in later runs. */
static bool take_rows(struct store *store, sqlite3_stmt *row, const struct knot_values *base,
		      struct reading *reading)
{
	bool follows_on = true;

	while (reading->count < reading->capacity && follows_on && store_row(store, row)) {
		uint64_t position = (uint64_t)sqlite3_column_int64(row, 0);

		if (!reading->count)
			reading->position = position;
		follows_on = position == reading->position + reading->count;
		if (follows_on)
			reading->knots[reading->count++] = to_knot(read_values(row, 1), base);
	}
	sqlite3_reset(row);
	return follows_on && reading->count < reading->capacity;
}

size_t store_read_knots_of(struct store *store, int64_t device_id, uint64_t *position,
			   struct knot *out, size_t capacity)
{
	struct reading reading = { *position, out, 0, capacity };
	int64_t from = (int64_t)MIN(*position, (uint64_t)INT64_MAX);
	bool wants_more =
		take_rows(store,
			  store_query(store,
				      "SELECT position" COLUMNS " FROM plain_knots"
				      " WHERE device_id = ? AND position >= ? ORDER BY position",
				      "ii", device_id, from),
			  NULL, &reading);
	sqlite3_stmt *run = store_query(
		store,
		"SELECT r.id, r.position" COLUMNS " FROM " RUNS_OF_GROUPS " WHERE g.device_id = ?1"
		" AND g.position >= coalesce(" GROUP_AT ", 0) AND r.position + count > ?2"
		" ORDER BY g.position, r.id",
		"ii", device_id, from);

	while (wants_more && store_row(store, run)) {
		struct knot_values base = read_values(run, 2);

		wants_more = take_rows(
			store,
			store_query(store,
				    "SELECT ?2 + id % " RUN_SIZE_TEXT COLUMNS " FROM knot_rows"
				    " WHERE id BETWEEN ?1 * " RUN_SIZE_TEXT " + max(?3 - ?2, 0)"
				    " AND (?1 + 1) * " RUN_SIZE_TEXT " - 1 ORDER BY id",
				    "iii", (int64_t)sqlite3_column_int64(run, 0),
				    (int64_t)sqlite3_column_int64(run, 1), from),
			&base, &reading);
	}
	sqlite3_reset(run);
	*position = reading.position;
	return reading.count;
}

static int64_t begin_run(struct store *store, int64_t device_id, uint64_t position, size_t count,
			 struct knot_values values)
{
	int64_t id;

	STORE_RUN(store, "INSERT INTO knot_runs VALUES (NULL, ?, ?, ?" PARAMETERS ")", "iii" TYPES,
		  device_id, position, (int64_t)count ARGUMENTS);
	id = store->error ? 0 : sqlite3_last_insert_rowid(store->db);
	STORE_RUN(store,
		  "INSERT INTO knot_groups SELECT ?1, ?2, ?3 WHERE ?3 / " GROUP_SIZE_TEXT " IS NOT"
		  " (SELECT first_run / " GROUP_SIZE_TEXT " FROM knot_groups WHERE device_id = ?1"
		  " ORDER BY position DESC LIMIT 1)",
		  "iii", device_id, position, id);
	return id;
}

void store_append_knots(struct store *store, int64_t device_id, uint64_t position,
			const struct knot *knots, size_t count)
{
	for (size_t length; count; position += length, knots += length, count -= length) {
		struct knot_values base = values_of(knots);
		int64_t run;

		length = MIN(count, RUN_SIZE);
		run = begin_run(store, device_id, position, length, base);
		for (size_t i = 0; i < length; i++) {
			struct knot_values values = difference(&knots[i], &base);

			STORE_RUN(store, "INSERT INTO knot_rows VALUES (?" PARAMETERS ")",
				  "i" TYPES, run * RUN_SIZE + (int64_t)i ARGUMENTS);
		}
	}
}

void store_set_knot_flags(struct store *store, int64_t device_id, uint64_t position, int64_t flags)
{
	STORE_RUN(store, "UPDATE plain_knots SET flags = ?3 WHERE device_id = ?1 AND position = ?2",
		  "iii", device_id, position, flags);
	STORE_RUN(store,
		  "UPDATE knot_rows SET flags = ?3 - (SELECT flags FROM knot_runs"
		  " WHERE id = knot_rows.id / " RUN_SIZE_TEXT ") WHERE id = (SELECT CASE WHEN"
		  " ?2 < r.position + count THEN r.id * " RUN_SIZE_TEXT
		  " + ?2 - r.position END" RUN_AT ")",
		  "iii", device_id, position, flags);
}

uint64_t store_run_end(struct store *store, int64_t device_id, uint64_t position)
{
	return (uint64_t)STORE_INTEGER(
		store, 0,
		"SELECT coalesce((SELECT max(r.position + count, ?2 + 1)" RUN_AT "),"
		" (SELECT max(position) + 1 FROM plain_knots WHERE device_id = ?1"
		" AND position < ?2 + " RUN_SIZE_TEXT "))",
		"ii", device_id, position);
}

#define BEFORE_POSITION " WHERE g.device_id = ?1 AND g.position < ?2"

int64_t store_drop_knots(struct store *store, int64_t device_id, uint64_t position)
{
	int64_t dropped;

	STORE_RUN(store, "DELETE FROM plain_knots WHERE device_id = ? AND position < ?", "ii",
		  device_id, position);
	dropped = store_changes(store);
	STORE_RUN(store,
		  "DELETE FROM knot_rows WHERE id IN (SELECT k.id FROM " ROWS_OF_GROUPS
			  BEFORE_POSITION " AND r.position < ?2 AND " ROW_POSITION " < ?2)",
		  "ii", device_id, position);
	dropped += store_changes(store);
	STORE_RUN(store,
		  "DELETE FROM knot_runs WHERE id IN (SELECT r.id FROM " RUNS_OF_GROUPS
			  BEFORE_POSITION " AND r.position + count <= ?2)",
		  "ii", device_id, position);
	STORE_RUN(store,
		  "DELETE FROM knot_groups WHERE device_id = ?1 AND position < ?2 AND NOT EXISTS"
		  " (SELECT 1 FROM knot_runs WHERE device_id = ?1"
		  " AND id BETWEEN first_run AND first_run | (" GROUP_SIZE_TEXT " - 1))",
		  "ii", device_id, position);
	return dropped;
}
