/* The calls that make the daemon do something with a device. */
#pragma once

#include "timesync.h"

/* Whether another user pushes it. Such a device is neither waited for nor chosen unless named. */
bool device_is_anothers(const struct timesync_device_info *info);
/* False if the daemon has closed it, or nobody pushes its readings. */
bool device_may_settle(const struct timesync_device_info *info);
