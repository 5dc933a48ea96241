/*
 * Takes out the steps that run a log's time back, so that the tracker sees a clock that does not.
 * A step forwards reads the same as a counter that paused, and a short one back as a counter that
 * jumped. Neither is inferred: the tracker's bounds cover both readings.
 */
#pragma once

#include "daemon/estimator/tracker_types.h"

/* All zero to begin. */
struct clock_steps {
	int64_t shift_ns; /* what to add to the log's times from now on */
	struct knot last;
	struct knot former; /* the last one before the counter left a line */
	int64_t last_ns; /* when the reading behind that knot began, by the log */
	int64_t intervals_ns[3]; /* between the latest knots */
	int64_t lifetime_ns; /* of the last knot that had one */
};

enum clock_step {
	CLOCK_STEP_NONE,
	CLOCK_STEP_MEASURED, /* the counter says how much time passed */
	CLOCK_STEP_UNMEASURED, /* nothing does, so an epoch must begin */
};

/* Call with each burst's first reading, and the next burst's or NULL. It updates the shift. */
enum clock_step clock_steps_find(struct clock_steps *steps, const struct timesync_reading *first,
				 const struct timesync_reading *next);
/* @reading is the last of the burst that brought @knot. */
void clock_steps_note_knot(struct clock_steps *steps, const struct knot *knot,
			   const struct timesync_reading *reading);
