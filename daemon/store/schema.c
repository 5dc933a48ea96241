#include "schema.h"

#include <stddef.h>

#include "knot_tables.h"
#include "span_schema.h"

#define ISO_TIME(column)                                                             \
	"strftime('%Y-%m-%dT%H:%M:%S', " column " / 1000000000, 'unixepoch') || '.'" \
	" || printf('%09d', " column " % 1000000000) || 'Z'"

/* See slope.h. SQLite's integers are signed, so a slope's top bit reads as a minus. */
#define HZ(slope)                                                                                 \
	"(1e9 * 18446744073709551616.0 / ((" slope " + (" slope " < 0) * 18446744073709551616.0)" \
	" * (1 << (" slope " & 63))))"

/* A number that compares as one. From 2^63 up only a REAL can, so TEXT_OF() gives every digit. */
#define UNSIGNED(column)                                                                      \
	"CAST(CASE WHEN " column " < 0 THEN " column " + 18446744073709551616.0 ELSE " column \
	" END AS NUMERIC) AS " column
#define TEXT_OF(column) "printf('%llu', " column ") AS " column "_text"

#define VIEW(name) "DROP VIEW IF EXISTS " name "; CREATE VIEW " name " AS "

/* Any user's text: as hex if it is no UTF-8 or a terminal could obey it, and in quotes if a
 * spreadsheet could. */
#define HARMLESS(column)                                                             \
	"CASE WHEN typeof(" column ") = 'blob' OR " column                           \
	" GLOB char(42, 91, 1, 45, 31, 127, 45, 159, 93, 42)"                        \
	" THEN quote(CAST(" column " AS BLOB))"                                      \
	" WHEN ltrim(" column ") GLOB '[-=+@]*' THEN quote(" column ") ELSE " column \
	" END AS " column

/* clang-format off */
static const char *const to_version_1[] = {
	"CREATE TABLE host (\n"
	"  id INTEGER PRIMARY KEY CHECK (id = 1),\n"
	"  name TEXT NOT NULL,\n"
	"  boot_id TEXT NOT NULL,\n"
	"  started_ns INTEGER NOT NULL,\n"
	"  next_id INTEGER NOT NULL\n"
	")",

	"CREATE TABLE devices (\n"
	"  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
	"  name TEXT NOT NULL UNIQUE,\n"
	"  driver TEXT NOT NULL DEFAULT '',\n"
	"  identity TEXT NOT NULL DEFAULT '',\n"
	"  pci_address TEXT NOT NULL DEFAULT '',\n"
	"  model TEXT NOT NULL DEFAULT '',\n"
	"  nominal_hz REAL NOT NULL DEFAULT 0,\n"
	"  rate_source INTEGER NOT NULL DEFAULT 0,\n"
	"  step_ticks INTEGER NOT NULL DEFAULT 1,\n"
	"  bits INTEGER NOT NULL DEFAULT 64,\n"
	"  wander_ppb INTEGER NOT NULL DEFAULT 0,\n"
	"  owner_uid INTEGER NOT NULL DEFAULT 0,\n"
	"  lineage INTEGER NOT NULL,\n"
	"  history_tag INTEGER NOT NULL DEFAULT 0,\n"
	"  complete INTEGER NOT NULL DEFAULT 0\n"
	")",

	"CREATE TABLE epochs (\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  epoch INTEGER NOT NULL,\n"
	"  boot_id TEXT NOT NULL,\n"
	"  first_position INTEGER NOT NULL,\n"
	"  started_ns INTEGER NOT NULL,\n"
	"  nominal_hz REAL NOT NULL,\n"
	"  PRIMARY KEY (device_id, epoch)\n"
	") WITHOUT ROWID",

	"CREATE TABLE knots (\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  position INTEGER NOT NULL,\n"
	"  ticks INTEGER NOT NULL,\n"
	"  realtime_ns INTEGER NOT NULL,\n"
	"  arrival_slope INTEGER NOT NULL,\n"
	"  epoch INTEGER NOT NULL,\n"
	"  flags INTEGER NOT NULL,\n"
	"  bits INTEGER NOT NULL,\n"
	"  early_ns INTEGER NOT NULL,\n"
	"  late_ns INTEGER NOT NULL,\n"
	"  bow_ns INTEGER NOT NULL,\n"
	"  host_bow_ns INTEGER NOT NULL,\n"
	"  monotonic_ns INTEGER NOT NULL,\n"
	"  raw_ns INTEGER NOT NULL,\n"
	"  boottime_ns INTEGER NOT NULL,\n"
	"  raw_slope INTEGER NOT NULL,\n"
	"  monotonic_slope INTEGER NOT NULL,\n"
	"  spread_ppb INTEGER NOT NULL,\n"
	"  host_spread_ppb INTEGER NOT NULL,\n"
	"  wander_ppb INTEGER NOT NULL,\n"
	"  lifetime_ms INTEGER NOT NULL,\n"
	"  stretch_offset INTEGER NOT NULL,\n"
	"  boot_tag INTEGER NOT NULL,\n"
	"  bracket_ns INTEGER NOT NULL,\n"
	"  PRIMARY KEY (device_id, position)\n"
	") WITHOUT ROWID",

	"CREATE TABLE event_counts (\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  position INTEGER NOT NULL,\n"
	"  slot INTEGER NOT NULL,\n"
	"  name TEXT NOT NULL,\n"
	"  value INTEGER NOT NULL,\n"
	"  PRIMARY KEY (device_id, position, slot)\n"
	") WITHOUT ROWID",

	"CREATE TABLE leases (\n"
	"  first_id INTEGER PRIMARY KEY,\n"
	"  count INTEGER NOT NULL,\n"
	"  leased_ns INTEGER NOT NULL,\n"
	"  pid INTEGER NOT NULL,\n"
	"  uid INTEGER NOT NULL,\n"
	"  command TEXT NOT NULL\n"
	")",
	"CREATE INDEX leases_by_user ON leases (uid)",

	"CREATE TABLE marks (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  correlation_id INTEGER NOT NULL,\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  epoch INTEGER NOT NULL,\n"
	"  ticks INTEGER NOT NULL,\n"
	"  kind INTEGER NOT NULL,\n"
	"  label TEXT NOT NULL,\n"
	"  pid INTEGER NOT NULL,\n"
	"  uid INTEGER NOT NULL,\n"
	"  recorded_ns INTEGER NOT NULL,\n"
	"  realtime_ns INTEGER,\n"
	"  earliest_ns INTEGER,\n"
	"  latest_ns INTEGER,\n"
	"  pending INTEGER NOT NULL DEFAULT 1\n"
	")",
	"CREATE INDEX marks_by_correlation_id ON marks (correlation_id)",
	"CREATE UNIQUE INDEX marks_by_user\n"
	"ON marks (uid, ticks, correlation_id, device_id, epoch, kind, pid, label)",
	"CREATE INDEX marks_pending ON marks (device_id, epoch, ticks) WHERE pending",

	"CREATE TABLE mark_external_ids (\n"
	"  mark_id INTEGER NOT NULL REFERENCES marks,\n"
	"  kind INTEGER NOT NULL,\n"
	"  external_id INTEGER NOT NULL,\n"
	"  PRIMARY KEY (mark_id, kind)\n"
	") WITHOUT ROWID",
	"CREATE INDEX marks_by_external_id ON mark_external_ids (kind, external_id)",
	"CREATE TRIGGER mark_dropped AFTER DELETE ON marks BEGIN\n"
	"  DELETE FROM mark_external_ids WHERE mark_id = old.id;\n"
	"END",
	NULL,
};

static const char *const borrow_version_1[] = {
	"INSERT INTO main.host SELECT * FROM old.host",
	"INSERT INTO main.devices SELECT * FROM old.devices",
	"INSERT INTO main.epochs SELECT * FROM old.epochs",
	"INSERT INTO main.leases SELECT * FROM old.leases",
	"INSERT INTO main.marks SELECT * FROM old.marks",
	"INSERT INTO main.mark_external_ids SELECT * FROM old.mark_external_ids",
	"CREATE TEMP VIEW plain_knots AS SELECT * FROM old.knots",
	"CREATE TEMP VIEW event_counts AS SELECT * FROM old.event_counts",
	NULL,
};

#define AS_BLOB_UNLESS_UTF8(table, column) \
	"UPDATE " table " SET " column " = CAST(" column " AS BLOB) WHERE NOT is_utf8(" column ")"

#define AS_DEFINITION(field, ...) ",\n  " #field " INTEGER NOT NULL"

static const char *const to_version_2[] = {
	"ALTER TABLE knots RENAME TO plain_knots",
	"CREATE TABLE knot_runs (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  position INTEGER NOT NULL,\n"
	"  count INTEGER NOT NULL" EACH_KNOT_FIELD(AS_DEFINITION) "\n"
	")",
	"CREATE TABLE knot_rows (\n"
	"  id INTEGER PRIMARY KEY" EACH_KNOT_FIELD(AS_DEFINITION) "\n"
	")",
	"CREATE TABLE knot_groups (\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  position INTEGER NOT NULL,\n"
	"  first_run INTEGER NOT NULL,\n"
	"  PRIMARY KEY (device_id, position)\n"
	") WITHOUT ROWID",

	AS_BLOB_UNLESS_UTF8("host", "name"),
	AS_BLOB_UNLESS_UTF8("devices", "identity"),
	AS_BLOB_UNLESS_UTF8("devices", "model"),
	AS_BLOB_UNLESS_UTF8("leases", "command"),
	AS_BLOB_UNLESS_UTF8("marks", "label"),

	"ALTER TABLE devices ADD COLUMN given_up INTEGER NOT NULL DEFAULT 0",
	"ALTER TABLE epochs ADD COLUMN step_ticks INTEGER",
	"ALTER TABLE epochs ADD COLUMN first_ticks INTEGER",
	"ALTER TABLE epochs ADD COLUMN earlier_ticks INTEGER",
	"ALTER TABLE epochs ADD COLUMN earlier_s REAL",
	"ALTER TABLE epochs ADD COLUMN repeated_ns INTEGER",
	"ALTER TABLE epochs ADD COLUMN bits INTEGER",
	NULL,
};

const struct schema_step schema_steps[STORE_VERSION] = {
	{ .changes = { to_version_1 }, .borrow = borrow_version_1 },
	{ .changes = { to_version_2, span_schema } },
};

/* SQLite's own sum turns into a REAL where it should wrap. */
#define WRAPPING_SUM(a, b) \
	"(((" a " >> 1) + (" b " >> 1) + (" a " & " b " & 1)) << 1 | (" a " & 1 != " b " & 1))"
#define PLAIN_OR(field, sum) ",\n  coalesce(p." #field ", " sum ") AS " #field
#define SUM_SMALL(field) PLAIN_OR(field, "r." #field " + k." #field)
#define SUM_WIDE(field) PLAIN_OR(field, WRAPPING_SUM("r." #field, "k." #field))
#define SUM_WITH(field, other) \
	PLAIN_OR(field, WRAPPING_SUM("r." #field, WRAPPING_SUM("k." #field, "k." #other)))
/* Of a plain row p, or else of a run r and its row k. */
#define KNOT_COLUMNS \
	PLAIN_OR(position, ROW_POSITION) KNOT_FIELDS(SUM_SMALL, SUM_WIDE, SUM_WITH) ", k.id AS row_id\n"

#define CHANGE(field) " (new." #field " - old." #field ")"
#define SET_PLAIN(field, ...) ", " #field " = new." #field
#define SET_ALONE(field) ", " #field " = " #field " +" CHANGE(field)
#define SET_WITH(field, other) SET_ALONE(field) " -" CHANGE(other)

#define HISTORY_OF(source) "SELECT\n" \
	"  devices.name AS device, position, epoch,\n" \
	"  " ISO_TIME("realtime_ns") " AS time,\n" \
	"  " UNSIGNED("ticks") ",\n" \
	"  round(" HZ("raw_slope") ", 3) AS frequency_hz,\n" \
	"  round((" HZ("raw_slope") " / epochs.nominal_hz - 1) * 1e6, 4) AS ppm,\n" \
	"  max(early_ns, late_ns) AS bound_ns, bracket_ns, flags & 2 != 0 AS void,\n" \
	"  realtime_ns, raw_ns, " TEXT_OF("ticks") "\n" \
	"FROM devices JOIN " source " AS knot ON knot.device_id = devices.id\n" \
	"LEFT JOIN epochs USING (device_id, epoch)"

const char *const schema_views[] = {
	/* With a UNION of the knots themselves, a query that counts would work out every column. */
	VIEW("knots") "SELECT g.device_id AS device_id" KNOT_COLUMNS
	"FROM (SELECT id AS device_id, id AS plain_id, NULL AS first_run FROM devices\n"
	"  UNION ALL SELECT device_id, NULL, first_run FROM knot_groups) AS g\n"
	"LEFT JOIN plain_knots AS p ON p.device_id = plain_id\n"
	"LEFT JOIN knot_runs AS r ON " RUN_IN_GROUP "\n"
	"LEFT JOIN knot_rows AS k ON " ROW_IN_RUN "\n"
	"WHERE coalesce(p.position, k.id) IS NOT NULL",

	"CREATE TRIGGER knot_changed INSTEAD OF UPDATE ON knots BEGIN\n"
	"  UPDATE plain_knots SET position = position" EACH_KNOT_FIELD(SET_PLAIN) "\n"
	"  WHERE device_id = old.device_id AND position = old.position;\n"
	"  UPDATE knot_rows SET id = id" KNOT_FIELDS(SET_ALONE, SET_ALONE, SET_WITH) " WHERE id = old.row_id;\n"
	"END",

	VIEW("history") HISTORY_OF("knots"),

	VIEW("dev_time_info") HISTORY_OF(
		"(SELECT devices.id AS device_id" KNOT_COLUMNS
		"FROM devices LEFT JOIN knot_rows AS k ON k.id = (SELECT k.id FROM " ROWS_OF_GROUPS "\n"
		"  WHERE g.device_id = devices.id" NEWEST_ROW_FIRST " LIMIT 1)\n"
		"LEFT JOIN knot_runs AS r ON r.id = k.id / " RUN_SIZE_TEXT "\n"
		"LEFT JOIN plain_knots AS p ON k.id IS NULL AND p.device_id = devices.id\n"
		"  AND p.position = (SELECT max(position) FROM plain_knots WHERE device_id = devices.id)\n"
		"WHERE coalesce(p.position, k.id) IS NOT NULL)"),

	VIEW("epoch_list") "SELECT\n"
	"  name AS device, epoch, " ISO_TIME("started_ns") " AS started, boot_id\n"
	"FROM epochs JOIN devices ON devices.id = device_id",

	VIEW("lease_list") "SELECT\n"
	"  first_id, first_id + count - 1 AS last_id, " ISO_TIME("leased_ns") " AS leased,\n"
	"  pid, uid, " HARMLESS("command") "\n"
	"FROM leases",

	VIEW("span_list") "SELECT\n"
	"  " UNSIGNED("correlation_id") ", device, epoch,\n"
	"  " HARMLESS("name") ",\n"
	"  " HARMLESS("track") ",\n"
	"  " ISO_TIME("begin_ns") " AS time, duration_ns,\n"
	"  begin_ns, max(begin_early_ns, begin_late_ns) AS begin_bound_ns,\n"
	"  end_ns, max(end_early_ns, end_late_ns) AS end_bound_ns, pending,\n"
	"  " UNSIGNED("begin_ticks") ", length_ticks,\n"
	"  (SELECT value FROM span_counts AS c WHERE c.span_id = spans.id AND c.name = 'cycles')\n"
	"  AS cycles,\n"
	"  (SELECT group_concat(c.name || '=' || value, ' ') FROM span_counts AS c\n"
	"   WHERE c.span_id = spans.id AND c.name != 'cycles') AS events,\n"
	"  pid, uid, spans.id AS span_id, " TEXT_OF("correlation_id") ", " TEXT_OF("begin_ticks") "\n"
	"FROM span_batches JOIN (SELECT id AS device_id, name AS device FROM devices) USING (device_id)\n"
	"CROSS JOIN spans ON spans.id BETWEEN first_span AND first_span + count - 1\n"
	"LEFT JOIN span_times ON span_times.span_id = spans.id",

	VIEW("mark_list") "SELECT\n"
	"  " UNSIGNED("correlation_id") ", name AS device, epoch,\n"
	"  " UNSIGNED("ticks") ", " ISO_TIME("realtime_ns") " AS time,\n"
	"  max(realtime_ns - earliest_ns, latest_ns - realtime_ns) AS bound_ns, pending,\n"
	"  CASE kind WHEN 1 THEN 'begin' WHEN 2 THEN 'end' ELSE 'point' END AS kind,\n"
	"  " HARMLESS("label") ", pid, uid, " TEXT_OF("correlation_id") ", " TEXT_OF("ticks") "\n"
	"FROM marks JOIN devices ON devices.id = device_id",

	NULL,
};
/* clang-format on */
