/* Decides whether bursts that agree with each other carry on from the earlier ones. */
#pragma once

#include "held_bursts.h"

enum continuity {
	CONTINUITY_CARRIES_ON,
	CONTINUITY_WANDERED, /* it carries on, but the oscillator went beyond its allowance */
	CONTINUITY_TOO_SOON, /* a longer baseline will tell a jump from a change of rate */
	CONTINUITY_SLIPPED, /* a jump so small that the past may be what was false */
	CONTINUITY_BROKE,
	CONTINUITY_WAS_FALSE, /* it is back on the line before, so the present one was false */
	CONTINUITY_FALSE_START, /* one of the two bursts that began the epoch was false */
};

/*
 * For the first two results, it renumbers the agreement and joins its bounds to @past. An
 * oscillator that @is_noisy gets the benefit of the doubt.
 */
enum continuity continuity_judge(const struct rate_bounds *past, uint64_t mask, bool is_noisy,
				 struct agreement *agreement);

/* Whether an interval is back on the @former line, which proves the @present one false. */
bool continuity_returns_to(const struct rate_bounds *former, const struct rate_bounds *present,
			   double wander, uint64_t mask, int64_t brief_ns,
			   const struct burst_interval *interval);
