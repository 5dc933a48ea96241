/* Fits a continuous chain of straight pieces to bounds between which the clock did not jump. */
#pragma once

#include "bound.h"

/* A window up to this wide is one of launches and waits that were both prompt. */
#define NARROW_WINDOW_NS 100e3
/* About the least time from a launch to its work, and from work to the return of its wait. */
#define PROMPT_NS 5e3

struct corner {
	double at_ns, shift_ns;
};

typedef LIST(struct corner) corner_list;

/* Adds corners from the first bound to the last, with slopes within @rate, which the bounds must
 * allow. With @stays_near_edge a wide window gives little more shift than is proven. */
void pieces_fit(const struct bound *bounds, size_t count, double rate, bool stays_near_edge,
		corner_list *corners);
