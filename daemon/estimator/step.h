/* Finds out by how much a counter moves at a time, such as one in ns that moves by 32 or 1024. */
#pragma once

#include "timesync.h"

#define STEP_WINDOWS 4
#define STEP_LONGEST_USUAL_NS 16e6 /* an operating system's tick is at most this long */
/* The chance that this many moves share a factor by accident is one in 65,000. */
#define WINDOW_MOVES 16
#define SURE_MOVES 4 /* fewer share a factor, or a beat, by accident too often */

/* What a run of readings has shown. */
struct step_window {
	unsigned int moves;
	uint64_t first_moves[WINDOW_MOVES];
	uint64_t first_intervals_ns[WINDOW_MOVES]; /* that they took */
	uint64_t tick_divisor;
	uint64_t time_divisor_ns;
	uint64_t least_move;
	uint64_t repeats; /* of the move before */
	double beat_ns; /* how long the last of those took */
	double beat_jitter_ns; /* how much their times differed */
	uint64_t least_hop_ticks;
	double widest_ns; /* of the brackets */
	bool has_bursts; /* of more than one reading */
	bool has_slipped; /* one beat brought no move, or two */
	bool has_leapt; /* one burst showed it both stand still and move by many ticks */
	bool is_rough; /* some burst did not show that the counter moves smoothly */
};

struct window_verdict {
	uint64_t step;
	bool is_shown; /* otherwise the readings only allow it */
};

/* All zero to begin. */
struct step_finder {
	struct timesync_reading previous;
	uint64_t previous_move;
	uint64_t previous_interval_ns;
	struct step_window window;
	bool is_assumed; /* the step that was last given is only a precaution */
	size_t windows_done;
	struct window_verdict verdicts[STEP_WINDOWS];
};

/* Returns the step as now believed. Too large a one only widens bounds, so it errs that way. */
uint64_t step_finder_feed(struct step_finder *finder, const struct timesync_reading *readings,
			  size_t count, uint64_t mask, double ns_per_tick);
