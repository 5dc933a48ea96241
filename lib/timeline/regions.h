/*
 * Walks back through a timeline, and gives each region in which the counter may have shown a
 * value: the stretches that were watched, and all that may have happened outside them.
 */
#pragma once

#include "epochs.h"

enum region_kind {
	REGION_WATCHED, /* between knots of one epoch; at the timeline's two ends, also beyond them
			 */
	REGION_HEAD, /* in a gap: the next epoch had begun */
	REGION_TAIL, /* in a gap: the last one ran on */
	REGION_RESTART, /* in a gap: the counter restarted from zero, and was never seen to */
	REGION_GONE, /* epochs that have aged out, were lost, or are left out of a file */
};

struct region {
	enum region_kind kind;
	const struct epoch_record *epoch; /* its rate and step only with the walk's wants_rates */
	uint64_t least_ticks; /* extended */
	uint64_t most_ticks;
	const struct knot *from; /* the time that it spans; NULL where that has no end */
	const struct knot *to;
	const struct stretch *stretch; /* whose line times its ticks; NULL if none does */
};

/* A stretch, or a part of one that is all in the page or not, and all sound or all void. */
struct piece {
	struct stretch stretch;
	struct knot first;
	struct epoch_record epoch;
	int128_t shift_ns; /* from its CLOCK_MONOTONIC to that of the walk's first piece */
};

struct region_walk {
	struct view *view;
	bool wants_rates;

	/* Set by each step. Its regions come newest first. */
	struct piece piece;
	bool is_newest;
	bool is_oldest; /* there is no piece, and `after` is the oldest, unless there was none */
	size_t count;
	struct region regions[6];

	bool has_begun;
	bool has_after;
	struct piece after; /* the nearest later piece that is sound */
	struct epoch_record gone_epoch;
	struct knot gone_edge;
};

/* With this rate, both stamps in ticks and stamps in seconds meet their own limit. */
static inline struct epoch_record regions_epoch_for_limit(struct count_limit limit)
{
	return (struct epoch_record){ .bits = 64,
				      .nominal_hz = limit.s > 0 ? (double)limit.ticks / limit.s : 1,
				      .step_ticks = 1 };
}

/* It leaves out all from the position @end on; the knot before that must be sound, or the newest.
 */
static inline void regions_begin(struct region_walk *walk, struct view *view, uint64_t end,
				 bool wants_rates)
{
	walk->view = view;
	walk->wants_rates = wants_rates;
	walk->piece.stretch.first_position = end;
	walk->piece.shift_ns = 0;
	walk->has_begun = false;
	walk->is_oldest = walk->has_after = false;
}

/* Returns 1 after a step, 0 at the end, or an error. The newest piece's region is the last of the
 * first step, and ends at its last knot: how far it goes on depends on the question. */
int regions_next(struct region_walk *walk);
