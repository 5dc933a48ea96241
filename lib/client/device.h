/* Placing ticks through a device's handle. */
#pragma once

#include "handle.h"
#include "lib/timeline/locate.h"

/* Opens a view and places one value, following the daemon to a new page if that helps. */
int locate_for_device(struct timesync_device *device, uint64_t ticks,
		      const struct timesync_query *query, struct view *view, struct placement *out);
