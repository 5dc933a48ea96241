/* Why an epoch began, as far as the knots on either side of the break show it. */
#pragma once

#include "timesync.h"

/* A few words, which are static. @last is all zero if no earlier knot is at hand, and the result is
 * then NULL unless @first is the first that the device ever had. */
const char *epoch_cause(struct timesync_device *device, const struct timesync_dev_time_info *last,
			const struct timesync_dev_time_info *first);
