/* Finds where a clock must have jumped, as it does when a profiler takes a new anchor. */
#pragma once

#include "bound.h"

/* It lies just before a bound. These are indexes. */
struct jump {
	size_t earliest, chosen, latest;
};

typedef LIST(struct jump) jump_list;

/* Two bounds that cannot both hold. */
struct conflict {
	size_t lower, upper;
};

/* Adds the fewest jumps that let the shift change by no more than @rate in between. Returns false,
 * with @conflict, if they would not be such as re-anchoring makes. */
bool jumps_find(const struct bound *bounds, size_t count, double rate, jump_list *jumps,
		struct conflict *conflict);
