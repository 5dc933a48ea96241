#include "discovery.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

static const struct counter_address *find_identity(const struct counter_address *found,
						   size_t count, const char *identity)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(found[i].identity, identity) == 0)
			return &found[i];
	return NULL;
}

void discovery_add(struct discovery *discovery, const struct counter_address *address)
{
	if (find_identity(discovery->found, discovery->count, address->identity))
		problem_set(&discovery->problem, 0, "a second device has the identity %s",
			    address->identity);
	else if (discovery->count == DRIVER_MAX_COUNTERS)
		problem_set(&discovery->problem, 0, "there are more than %d devices",
			    DRIVER_MAX_COUNTERS);
	else
		discovery->found[discovery->count++] = *address;
}

void discovery_add_node(struct discovery *discovery, const struct counter_address *address,
			int access_mode)
{
	const int r = node_check_access(address->path, access_mode, &discovery->problem);

	if (r < 0)
		discovery->error = r;
	else
		discovery_add(discovery, address);
}

int discovery_finish(const struct discovery *discovery, const char *none, size_t *count,
		     struct problem *problem)
{
	*count = discovery->count;
	*problem = discovery->problem;
	if (discovery->count > 0)
		return 0;
	return discovery->error ? discovery->error : problem_set(problem, -ENODEV, "%s", none);
}

int discovery_locate(const struct device_spec *spec, const struct counter_address *known,
		     struct counter_address *now, struct problem *problem)
{
	struct counter_address *found = calloc(DRIVER_MAX_COUNTERS, sizeof(*found));
	size_t count = 0;
	int r;

	if (!found)
		return problem_set(problem, -ENOMEM, "out of memory");
	r = spec->driver->discover(spec, found, &count, problem);
	if (r == 0) {
		const struct counter_address *match = find_identity(found, count, known->identity);

		if (match)
			*now = *match;
		else
			r = problem_set(problem, -ENODEV, "%s is no longer there%s%s",
					known->identity, problem->text[0] ? "; " : "",
					problem->text);
	}
	free(found);
	return r;
}
