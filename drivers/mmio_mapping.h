/* Maps a device's registers for reading. */
#pragma once

#include "drivers/common/driver.h"

struct mmio_mapping {
	void *pages;
	size_t length;
	const volatile uint8_t *first; /* the first byte that was asked for */
	char sysfs_device[TIMESYNC_TEXT_SIZE]; /* the device's folder */
	uint64_t sysfs_inode; /* 0 if it has none */
};

/* Maps the bytes from @offset up to @end of @path. @region picks one of a UIO device's. */
int mmio_map(const char *path, uint64_t region, uint64_t offset, uint64_t end,
	     struct mmio_mapping *out, struct problem *problem);
void mmio_unmap(struct mmio_mapping *mapping);

/* Fails if the device is asleep or was removed. A mapping may outlive its device, and then lead to
 * another's registers. */
int mmio_check_device(const struct mmio_mapping *mapping, struct problem *problem);
