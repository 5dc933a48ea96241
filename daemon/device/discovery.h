/* Looks for the devices of each spec, on a thread each time, as a driver may hang even in that. */
#pragma once

#include "device_list.h"

/* Takes the specs of device_list->config, and looks at once. */
void discovery_configure(struct device_list *device_list);
/* Looks again for each spec whose last look has ended. */
void discovery_scan(struct device_list *device_list);
/* Whether a result has yet to be taken in; and whether a thread has yet to end. */
bool discovery_is_busy(const struct device_list *device_list);
bool discovery_has_threads(const struct device_list *device_list);
void discovery_free(struct device_list *device_list);
