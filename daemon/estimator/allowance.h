/* How much an oscillator may wander: what was configured, or more while it is seen to need it. */
#pragma once

#include <stdint.h>

/* Fractions: the most that the rate changes in any one second. */
struct wander_allowance {
	double wander;
	double configured;
	unsigned int raises;
};

void allowance_configure(struct wander_allowance *allowance, uint32_t wander_ppb);
void allowance_raise(struct wander_allowance *allowance, double wander);
/* Call with each segment's length and miss. A learnt allowance rises and sinks with the misses. */
void allowance_follow(struct wander_allowance *allowance, int64_t span_ns, double miss_ns);
