/* The misses that docs/bounds.md lists under "What cannot be seen", as random logs meet them. */
#pragma once

#include "log_world.h"

enum excuse {
	EXCUSE_NONE,
	EXCUSE_BELOW_NOISE,
	EXCUSE_FALSE_UNDER_ORDER,
	EXCUSE_HIDDEN_BY_WRAP,
	EXCUSE_PROVISIONAL_STEP,
	EXCUSES,
};

/* @answer, which @device gave for the value shown at @moment_ns, does not hold the truth. */
enum excuse find_excuse(const struct world *world, struct timesync_device *device,
			int64_t moment_ns, bool has_near, const struct timesync_time *answer);
