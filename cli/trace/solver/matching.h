/* Finds which of one rank's collectives are which of another's, or declines to. */
#pragma once

#include <stdint.h>

#include "bound.h"

/* A rank's part in a collective that no rank ends before every rank has started it. */
struct part {
	int64_t start_ns, end_ns;
	uint64_t signature; /* the same on every rank */
	int64_t sequence; /* -1 if unknown */
};

/* A rank's parts in one group, in order. */
struct series {
	const struct part *parts;
	size_t count;
	bool may_be_other_group; /* than that of the series which it is compared with */
	bool counts_from_profile; /* its sequence numbers start anew with each profile */
};

/* One collective on two ranks, each by its own clock. */
struct meeting {
	int64_t start_ns, end_ns;
	int64_t other_start_ns, other_end_ns;
	uint64_t signature;
};

typedef LIST(struct meeting) meeting_list;

/* From the least telling to the most. */
enum match { MATCH_TOO_FEW, MATCH_NONE, MATCH_MAYBE_OTHER_STEP, MATCH_AMBIGUOUS, MATCH_FOUND };

/* Adds the meetings if there is just one way to pair the parts. Without sequence numbers, the two
 * clocks are taken to differ by @max_shift_ns at most. */
enum match matching_find(const struct series *own, const struct series *other, int64_t max_shift_ns,
			 meeting_list *meetings);

/* The shifts of the own clock that let each rank start before the other ends. */
static inline struct window meeting_window(const struct meeting *meeting)
{
	return (struct window){ (double)(meeting->other_start_ns - meeting->end_ns),
				(double)(meeting->other_end_ns - meeting->start_ns) };
}
