/* Counts the laps of a counter that returns to 0 at any value, which the tracker cannot. */
#pragma once

#include "table_options.h"

/* All zero to begin. */
struct table_wrap {
	struct timesync_reading first,
		last; /* since it was last off course; their ticks count on */
	int64_t longest_gap_ns; /* between any two rows */
};

/*
 * Adds whole laps to @reading->ticks: one at first, so that no raw value lies in the result's
 * range, and then as many as fit the time that passed. The tracker judges whether the counter ran
 * on. Returns true if the count began again, since the laps cannot be counted.
 */
bool table_wrap_add_laps(struct table_wrap *state, const struct table_options *options,
			 struct timesync_reading *reading);
