/* Every driver. A new one needs its file and a row here. */
#include "drivers/common/driver.h"

#include <string.h>

#define DRIVERS(ROW)       \
	ROW(host_driver)   \
	ROW(ascend_driver) \
	ROW(nvidia_driver) \
	ROW(amdgpu_driver) \
	ROW(ptp_driver)    \
	ROW(vulkan_driver) \
	ROW(mmio_driver)   \
	ROW(sim_driver)    \
	ROW(agent_driver)

#define DECLARE(driver) extern const struct counter_driver driver;
DRIVERS(DECLARE)

#define LIST(driver) &(driver),
const struct counter_driver *const counter_drivers[] = { DRIVERS(LIST) NULL };

const struct counter_driver *driver_find(const char *name)
{
	for (const struct counter_driver *const *driver = counter_drivers; *driver; driver++)
		if (strcmp((*driver)->name, name) == 0)
			return *driver;
	return NULL;
}
