/* What a counter may be, whether a device's options, `fit` or a program describes it. */
#pragma once

#include "timesync.h"

#define COUNTER_MAX_HZ 1e12
#define COUNTER_MIN_BITS 8
#define COUNTER_MAX_STEP_TICKS UINT32_MAX
#define COUNTER_MAX_WANDER_PPB 100000000

/* NULL, or which limit it breaks. A field of zero asks for the default. */
static inline const char *counter_limit_broken(const struct timesync_counter *counter)
{
	double hz = counter->nominal_hz;

	if (hz != 0 && !(hz >= 1 && hz <= COUNTER_MAX_HZ))
		return "hz must be from 1 to 1e12";
	if (counter->bits != 0 && (counter->bits < COUNTER_MIN_BITS || counter->bits > 64))
		return "bits must be from 8 to 64";
	if (counter->step_ticks > COUNTER_MAX_STEP_TICKS)
		return "step is at most 4294967295";
	return counter->wander_ppb > COUNTER_MAX_WANDER_PPB ? "wander-ppb is at most 1e8" : NULL;
}
