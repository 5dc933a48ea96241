/*
 * How knots lie in the store, for the schema and for knots.c.
 *
 * A table in order of device would have a commit rewrite several pages for each device. So a commit
 * appends a run of rows for each, and nearly every page is written once:
 *
 *   knot_runs    a run's device and first position, and its first knot
 *   knot_rows    how each knot differs from that one; its id is the run's times RUN_SIZE, plus its
 * place knot_groups  the index: where each device's runs begin, in each GROUP_SIZE runs plain_knots
 * what version 1 wrote. It comes before any run, and is left to age out
 */
#pragma once

#define RUN_SIZE 256
#define RUN_SIZE_TEXT "256"
#define GROUP_SIZE_TEXT "1024"

/* The differences of 64-bit fields wrap. One that moves with another is stored less that one's
 * difference, which leaves little. */
/* clang-format off */
#define KNOT_FIELDS(SMALL, WIDE, WITH) \
	WIDE(ticks) WIDE(realtime_ns) WITH(arrival_slope, raw_slope) SMALL(epoch) SMALL(flags) \
	SMALL(bits) SMALL(early_ns) SMALL(late_ns) WIDE(bow_ns) WIDE(host_bow_ns) \
	WITH(monotonic_ns, realtime_ns) WITH(raw_ns, realtime_ns) WITH(boottime_ns, realtime_ns) \
	WIDE(raw_slope) WITH(monotonic_slope, raw_slope) SMALL(spread_ppb) SMALL(host_spread_ppb) \
	SMALL(wander_ppb) SMALL(lifetime_ms) SMALL(stretch_offset) SMALL(boot_tag) SMALL(bracket_ns)
/* clang-format on */
#define EACH_KNOT_FIELD(AS) KNOT_FIELDS(AS, AS, AS)

/* Joins, in the order in which they are to be walked: groups g, their runs r, and their rows k. */
#define RUN_IN_GROUP                 \
	"+r.device_id = g.device_id" \
	" AND r.id BETWEEN g.first_run AND g.first_run | (" GROUP_SIZE_TEXT " - 1)"
#define ROW_IN_RUN "k.id BETWEEN r.id * " RUN_SIZE_TEXT " AND (r.id + 1) * " RUN_SIZE_TEXT " - 1"
#define RUNS_OF_GROUPS "knot_groups AS g CROSS JOIN knot_runs AS r ON " RUN_IN_GROUP
#define ROWS_OF_GROUPS RUNS_OF_GROUPS " CROSS JOIN knot_rows AS k ON " ROW_IN_RUN
#define ROW_POSITION "r.position + k.id % " RUN_SIZE_TEXT
#define NEWEST_ROW_FIRST " ORDER BY g.position DESC, r.id DESC, k.id DESC"
