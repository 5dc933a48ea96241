#include "span_schema.h"

#include <stddef.h>

/* clang-format off */
const char *const span_schema[] = {
	"CREATE TABLE span_batches (\n"
	"  first_span INTEGER PRIMARY KEY,\n"
	"  count INTEGER NOT NULL,\n"
	"  device_id INTEGER NOT NULL REFERENCES devices,\n"
	"  epoch INTEGER NOT NULL,\n"
	"  uid INTEGER NOT NULL,\n"
	"  pid INTEGER NOT NULL,\n"
	"  token INTEGER NOT NULL,\n"
	"  recorded_ns INTEGER NOT NULL,\n"
	"  bytes INTEGER NOT NULL,\n"
	"  least_id INTEGER NOT NULL,\n"
	"  most_id INTEGER NOT NULL,\n"
	"  last_ticks_key INTEGER NOT NULL,\n"
	"  first_ns INTEGER,\n"
	"  last_ns INTEGER,\n"
	"  pending INTEGER NOT NULL\n"
	")",
	"CREATE INDEX span_batches_by_user ON span_batches (uid, token)",
	"CREATE INDEX span_batches_pending\n"
	"ON span_batches (device_id, epoch, last_ticks_key) WHERE pending",

	"CREATE TABLE span_owners (uid INTEGER PRIMARY KEY, bytes INTEGER NOT NULL)",

	"CREATE TABLE spans (\n"
	"  id INTEGER PRIMARY KEY,\n"
	"  correlation_id INTEGER NOT NULL,\n"
	"  begin_ticks INTEGER NOT NULL,\n"
	"  length_ticks INTEGER NOT NULL,\n"
	"  name TEXT NOT NULL,\n"
	"  track TEXT NOT NULL\n"
	")",

	/* A table of its own, as rows that grew later would split every page. */
	"CREATE TABLE span_times (\n"
	"  span_id INTEGER PRIMARY KEY REFERENCES spans,\n"
	"  begin_ns INTEGER NOT NULL,\n"
	"  begin_early_ns INTEGER NOT NULL,\n"
	"  begin_late_ns INTEGER NOT NULL,\n"
	"  end_ns INTEGER NOT NULL,\n"
	"  end_early_ns INTEGER NOT NULL,\n"
	"  end_late_ns INTEGER NOT NULL,\n"
	"  duration_ns INTEGER NOT NULL\n"
	")",

	"CREATE TABLE span_counts (\n"
	"  span_id INTEGER NOT NULL REFERENCES spans,\n"
	"  slot INTEGER NOT NULL,\n"
	"  name TEXT NOT NULL,\n"
	"  value INTEGER NOT NULL,\n"
	"  PRIMARY KEY (span_id, slot)\n"
	") WITHOUT ROWID",
	NULL,
};
/* clang-format on */
