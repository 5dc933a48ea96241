/* How much an oscillator may wander: what was configured, or more while it is seen to need it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Fractions: the most that the rate changes in any one second. */
struct wander_allowance {
	double wander;
	double configured;
	unsigned int raises;
};

void allowance_configure(struct wander_allowance *allowance, uint32_t wander_ppb);
void allowance_raise(struct wander_allowance *allowance, double wander);
/*
 * Call with each segment's length and what it needed. A learnt allowance follows that, but a
 * crystal keeps the configured one until the brackets prove it too small.
 */
void allowance_follow(struct wander_allowance *allowance, int64_t span_ns, double needed,
		      bool is_crystal);
