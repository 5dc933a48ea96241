/* Knots in the store. knot_tables.h says how they lie. */
#pragma once

#include "database.h"
#include "lib/format/knot.h"

/* Both are 0 for a device that has no knot. */
struct knot_range {
	uint64_t first;
	uint64_t end;
};

struct knot_range store_knot_range(struct store *store, int64_t device_id);
/* Reads knots at consecutive positions, from the first at or after *@position, which it sets. */
size_t store_read_knots_of(struct store *store, int64_t device_id, uint64_t *position,
			   struct knot *out, size_t capacity);

/* @position lies after all that the device has. The more at once, the fewer bytes each takes. */
void store_append_knots(struct store *store, int64_t device_id, uint64_t position,
			const struct knot *knots, size_t count);
/* All that ever changes in a knot is that it is proved false. */
void store_set_knot_flags(struct store *store, int64_t device_id, uint64_t position, int64_t flags);

/* The end of the run that holds @position. Whole runs are dropped with the fewest writes. */
uint64_t store_run_end(struct store *store, int64_t device_id, uint64_t position);
/* Drops the knots before @position, and returns how many. */
int64_t store_drop_knots(struct store *store, int64_t device_id, uint64_t position);
