/* Takes a device's present bound apart, for `timesync doctor`. */
#pragma once

#include "timesync.h"

enum bound_part {
	BOUND_READS,
	BOUND_STEP,
	BOUND_WANDER,
	BOUND_HOST_CLOCK,
	BOUND_SPEED,
	BOUND_PARTS,
};

struct bound_anatomy {
	int64_t settled_ns; /* half the interval, midway between the two newest knots */
	int64_t parts_ns[BOUND_PARTS]; /* these add up to it */
	enum bound_part widest;
	int64_t provisional_ns; /* likewise a period past the newest knot; -1 if that is refused */
	int64_t bracket_ns;
	int64_t knot_gap_ns;
	double frequency_hz;
};

/* False until the device's present epoch has two knots on a line. Reports nothing. */
bool bound_dissect(struct timesync_device *device, const struct timesync_device_info *info,
		   struct bound_anatomy *out);
