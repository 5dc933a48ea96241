/* Holds bursts that have no past, or that break with it, until enough of them agree. */
#pragma once

#include "rate_bounds.h"

#define MOST_HELD 3
/* The fastest wander that is still taken for an oscillator's own, as a fraction a second. */
#define MOST_WANDER 2000e-6

/* Only part of what an oscillator can do has been seen, so a learnt allowance is this much more. */
#define WANDER_MARGIN 4

/* All zero to begin. */
struct held_bursts {
	size_t count;
	struct raw_burst bursts[MOST_HELD];
	size_t spare_readings; /* let go for coming too soon, through no fault of theirs */
	unsigned int bends; /* how often three bursts were refused just for not lying on a line */
	double most_needed; /* the largest allowance that any of those needed */
	bool has_bent; /* there has been a bend, now or before */
	bool needs_third; /* two have proved not to be enough for this counter */
};

struct expectation {
	struct counter_shape shape;
	double wander;
	double nominal_ns_per_tick;
	const struct rate_range *known_rate; /* from before the break, or NULL */
};

/* Bursts that agree, numbered from the first one's own value. */
struct agreement {
	size_t count;
	struct vetted_burst bursts[MOST_HELD];
	struct rate_bounds bounds;
	double wander; /* more than expected, if nothing else makes them agree */
};

/* Finds the agreement's bounds under an allowance. Fails if that leaves no rate possible. */
bool agreement_line_up(struct agreement *agreement, double wander);
void agreement_renumber(struct agreement *agreement, uint64_t shift_ticks);

/* Returns false if the burst came too soon after the newest one to add anything. */
bool held_add(struct held_bursts *held, const struct raw_burst *raw,
	      const struct expectation *expected);
/* After true, the caller lets some or all of the bursts go. */
bool held_agree(struct held_bursts *held, const struct expectation *expected,
		struct agreement *out);
/* The least allowance, to a factor of two, under which three held bursts agree; else infinity. */
double held_wander_needed(const struct held_bursts *held, const struct expectation *expected,
			  struct agreement *out);
/* The rate that the held bursts and @next show alike, before any of them has been vetted. */
double held_rough_ns_per_tick(const struct held_bursts *held, const struct raw_burst *next,
			      double otherwise);
/* Lets a later burst take the newest one's place, for a longer baseline. */
void held_wait(struct held_bursts *held);
void held_keep_newest(struct held_bursts *held);
size_t held_readings(const struct held_bursts *held);
void held_clear(struct held_bursts *held);
