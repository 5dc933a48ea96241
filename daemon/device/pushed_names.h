/* Who may have a name for a pushed counter, and when it is free again. For the event loop's thread.
 */
#pragma once

#include "device_list.h"

int pushed_names_register(struct device_list *device_list, const struct timesync_counter *counter,
			  uint32_t uid);
/* Commits the device's knots and removes it. The waiter's done() is then called with no source. */
int pushed_names_give_up(struct device_list *device_list, struct source *source,
			 struct source_waiter *waiter);
/* Call once a second. Gives up the names that have aged out, and idle ones if there are too many.
 */
void pushed_names_expire(struct device_list *device_list);
