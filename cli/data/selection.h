/* Some or all devices over a range of time, settled: what `export` and `plot` work on. */
#pragma once

#include "knots.h"

struct selected_device {
	struct timesync_device *device;
	struct timesync_device_info info;
};

/* Start it with the range ALL_TIME. */
struct selection {
	struct data_source data_source;
	struct option_list names;
	struct time_range range;
	/* Set by selection_open(). */
	struct selected_device *devices;
	size_t count;
};

/* clang-format off */
#define SELECTION_OPTIONS(selection) \
	{ "device", "NAME", "Only this device; may be repeated (default: all)", option_list, &(selection)->names }, \
	DATA_SOURCE_OPTIONS(&(selection)->data_source), \
	RANGE_OPTIONS(&(selection)->range)
/* clang-format on */

/* Close it even if this fails. */
int selection_open(struct selection *selection);
void selection_close(struct selection *selection);

/* Reports that none of the devices has a knot in the range. */
int selection_fail_empty(const struct selection *selection);
