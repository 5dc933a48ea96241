/*
 * The misses that docs/bounds.md lists under "What cannot be seen", as random logs meet them. Each
 * excuse is a second truth, which gives the same log and for which the answer is right.
 */
#pragma once

#include "log_world.h"

enum excuse {
	EXCUSE_NONE,
	EXCUSE_STRAIGHT_LINE,
	EXCUSE_ONLY_ROSE,
	EXCUSE_STEP_CAME_OTHERWISE,
	EXCUSE_FROM_ELSEWHERE,
	EXCUSES,
};

/* The @answer for the value shown at @moment_ns does not hold the truth. */
struct miss {
	const struct world *world;
	const struct reading_log *log;
	struct timesync_device *device;
	int64_t moment_ns;
	bool has_near;
	struct timesync_time answer;
};

enum excuse find_excuse(const struct miss *miss);
