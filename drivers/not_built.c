/* Takes the place of each driver whose headers the build lacked, so that asking for it says so. */
#include "drivers/common/driver.h"

#include <errno.h>

static int refuse(const struct device_spec *spec, struct problem *problem)
{
	return problem_set(problem, -ENODEV, "%s is %s", spec->driver->name, spec->driver->summary);
}

static int find_none(const struct device_spec *spec, struct counter_address *found, size_t *count,
		     struct problem *problem)
{
	return refuse(spec, problem);
}

#define NOT_BUILT(driver, feature)                                                        \
	const struct counter_driver driver##_driver = {                                   \
		.name = #driver,                                                          \
		.summary = "not in this build; install " feature "'s headers, and build " \
			   "with -D" feature "=enabled",                                  \
		.check = refuse,                                                          \
		.discover = find_none,                                                    \
	}

#if !HAVE_LIBDRM
NOT_BUILT(amdgpu, "libdrm");
#endif
#if !HAVE_VULKAN
NOT_BUILT(vulkan, "vulkan");
#endif
