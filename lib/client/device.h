/* Placing ticks through a device's handle. */
#pragma once

#include <errno.h>

#include "handle.h"
#include "lib/timeline/locate.h"

/* The epochs of a history that replaced the handle's are not its own, so only a time can reach
 * them.
 */
static inline int resolve_for_device(const struct timesync_device *device, struct view *view,
				     const struct timesync_query *asked, struct query *out)
{
	uint32_t epoch = device->epoch;
	int r = query_resolve(view, epoch, asked, out);

	return r == 0 && epoch == EPOCH_GONE && out->method == PLACE_UNIQUELY ? -EIDRM : r;
}

/* Opens a view and places one value, following the daemon to a new page if that helps. */
int locate_for_device(struct timesync_device *device, uint64_t ticks,
		      const struct timesync_query *query, struct view *view, struct placement *out);
