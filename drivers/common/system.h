/* What drivers share: sysfs, device nodes and vendor libraries. */
#pragma once

#include <glob.h>

#include "driver.h"
#include "lib/base/small_file.h"

/* Put it in front of every device's path under /dev, /sys and /proc. Normally empty. */
const char *device_root(void);

/* The last component of a symbolic link's target; empty on failure. */
PRINTF_LIKE(3, 4) void read_link_name(char *name, size_t size, const char *path_format, ...);
/* Matches @pattern below device_root(). Free the result with globfree(), even if it is empty. */
glob_t find_paths(const char *pattern);

/* Without opening it, which may wake a device. */
int node_check_access(const char *path, int access_mode, struct problem *problem);
/* Returns a descriptor. */
int node_open(const char *path, int flags, struct problem *problem);
int node_ioctl(int fd, unsigned long request, void *argument);

/* Moves a driver's state to the heap. counter_free() is a close() for state that holds nothing. */
int counter_from_state(const void *state, size_t size, struct counter **out,
		       struct problem *problem);
void counter_free(struct counter *counter);

/* Fails unless the device with this sysfs folder has power. Call it before any read that does not
 * wake the device: a sleeping one gives all ones, and its kernel driver may then drop it for good.
 */
int check_awake(const char *sysfs_device, struct problem *problem);
/* Warns that sampling keeps a PCI device awake, if the kernel would otherwise suspend it. */
void warn_if_kept_awake(const char *pci_address, struct counter_traits *traits);

struct library_symbol {
	const char *name;
	size_t offset; /* of its function pointer in the table */
	bool optional;
};

/* Fills in @table. The library is never unloaded: vendors' threads and exit handlers outlive that.
 */
int library_load(const char *path, const struct library_symbol *symbols, size_t count, void *table,
		 struct problem *problem);
