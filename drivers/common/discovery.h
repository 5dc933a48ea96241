/* Builds the list that a driver's discover() returns, and finds a device in it again. */
#pragma once

#include "driver.h"

/* The result of a discover() in the making. */
struct discovery {
	struct counter_address *found;
	size_t count;
	int error; /* why the last device was left out */
	struct problem problem;
};

/* Leaves out a device whose identity is taken. */
void discovery_add(struct discovery *discovery, const struct counter_address *address);
/* The same, unless this process may not use the node at @address->path with @access_mode. */
void discovery_add_node(struct discovery *discovery, const struct counter_address *address,
			int access_mode);
/* Returns as discover() does. @none is what to say if there was no device at all. */
int discovery_finish(const struct discovery *discovery, const char *none, size_t *count,
		     struct problem *problem);

/* Where a device is now: since it was found, its number may have gone to another. */
int discovery_locate(const struct device_spec *spec, const struct counter_address *known,
		     struct counter_address *now, struct problem *problem);
