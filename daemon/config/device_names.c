/* The list of configured devices, and the names that it fixes before any hardware is found. */
#include "config_private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

int config_add_device(struct config *config, const struct device_spec *spec,
		      struct problem *problem)
{
	struct device_spec *devices;

	if (config->device_count == CONFIG_MAX_DEVICES)
		return problem_set(problem, -E2BIG, "more than %d devices are named",
				   CONFIG_MAX_DEVICES);
	devices = reallocarray(config->devices, config->device_count + 1, sizeof(*devices));
	if (!devices)
		return problem_set(problem, -ENOMEM, "out of memory");
	memcpy(&devices[config->device_count++], spec, sizeof(*spec));
	config->devices = devices;
	return 0;
}

/* Whether the spec's device is named by its place among its driver's, as sim0 and sim1 are. */
static bool is_numbered(const struct device_spec *spec)
{
	return spec->driver->singular && !spec_text(spec, "name", NULL);
}

static struct device_name name_of(const struct device_spec *spec, size_t number)
{
	bool is_host = strcmp(spec->driver->name, "host") == 0;
	struct device_name name;

	if (is_numbered(spec) && !is_host)
		SET_TEXT(name.text, "%s%zu", spec->driver->name, number);
	else
		SET_TEXT(name.text, "%s", spec_text(spec, "name", is_host ? "host" : ""));
	return name;
}

struct device_name config_device_name(const struct config *config, size_t index)
{
	const struct device_spec *spec = &config->devices[index];
	size_t number = 0;

	for (const struct device_spec *earlier = config->devices; earlier < spec; earlier++)
		number += earlier->driver == spec->driver && is_numbered(earlier);
	return name_of(spec, number);
}

size_t config_find_device(const struct config *config, const char *name)
{
	size_t index, number = 0;

	for (index = 0; index < config->device_count; index++) {
		const struct device_spec *spec = &config->devices[index];
		const char *driver = spec->driver->name;

		if (strcmp(name_of(spec, number).text, name) == 0)
			break;
		/* Only the numbers of the driver that the name starts with can matter. */
		number += is_numbered(spec) && strncmp(name, driver, strlen(driver)) == 0;
	}
	return index;
}

int config_check_newest_device(const struct config *config, struct problem *problem)
{
	size_t newest = config->device_count - 1;
	const struct device_spec *spec = &config->devices[newest];
	struct device_name name = config_device_name(config, newest);

	if (name.text[0] && config_find_device(config, name.text) != newest)
		return problem_set(
			problem, -EEXIST,
			"two devices are named '%s'; give one of them another name=", name.text);
	return spec->driver->check ? spec->driver->check(spec, problem) : 0;
}
