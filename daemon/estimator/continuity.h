/* Decides whether bursts that agree with each other carry on from an earlier course. */
#pragma once

#include "held_bursts.h"

enum verdict {
	VERDICT_CARRIES_ON,
	VERDICT_WANDERED, /* it carries on, but the oscillator went beyond its allowance */
	VERDICT_TOO_SOON, /* a longer baseline will tell a jump from a change of rate */
	VERDICT_SLIPPED, /* a jump so small that the course may be what was false */
	VERDICT_BROKE,
};

/*
 * For the first two verdicts, it renumbers the agreement and joins its course to @past. A @restless
 * oscillator gets the benefit of the doubt.
 */
enum verdict verdict_on(const struct course *past, uint64_t mask, bool restless,
			struct agreement *agreement);

/* Whether the agreement is back on the @former course, which proves the @interlude false. */
bool verdict_returns_to(const struct course *former, const struct course *interlude, uint64_t mask,
			const struct agreement *agreement);
