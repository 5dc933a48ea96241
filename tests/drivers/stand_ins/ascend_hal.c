/* libascend_hal.so. Device N of the list is the Nth /dev/davinciM, whose physical ID is M. */
#include "model.h"
#include "lib/base/random.h"

#include <math.h>

#define MAX_PHYSICAL_ID 16
/* A read is a message there and back: 10 us on average, with a long tail each way. */
#define LEAST_TRIP_NS 4000
#define MEAN_JITTER_NS 1000

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value);
int halGetAPIVersion(int *version);
int drvGetDevNum(uint32_t *count);
int drvGetDevIDs(uint32_t *ids, uint32_t length);
int drvDeviceGetPhyIdByIndex(uint32_t device, uint32_t *id);

int drvDeviceGetPhyIdByIndex(uint32_t device, uint32_t *id)
{
	for (*id = 0; *id < MAX_PHYSICAL_ID; ++*id) {
		int fd = model_open("davinci", *id, O_PATH);

		if (fd >= 0 && close(fd) == 0 && device-- == 0)
			return 0;
	}
	return 2;
}

int drvGetDevNum(uint32_t *count)
{
	uint32_t id;

	for (*count = 0; drvDeviceGetPhyIdByIndex(*count, &id) == 0;)
		++*count;
	return 0;
}

int drvGetDevIDs(uint32_t *ids, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++)
		ids[i] = i;
	return 0;
}

int halGetAPIVersion(int *version)
{
	const char *text = getenv("STAND_IN_API_VERSION");

	*version = text ? (int)strtol(text, NULL, 16) : 0x072418;
	return 0;
}

static int64_t trip_ns(void)
{
	static _Thread_local uint64_t state = 1;

	return LEAST_TRIP_NS - (int64_t)(MEAN_JITTER_NS * log(1 - random_fraction(&state)));
}

static int read_count(uint32_t id, struct model *model, int64_t start_ns, int64_t *value)
{
	static _Thread_local int64_t cached;
	const int64_t spent_ns = clock_ns(CLOCK_MONOTONIC_RAW) - start_ns;
	/* On a slow machine, finding the model outlasts the way there. The way back must match. */
	const int64_t overrun_ns = MAX(spent_ns - LEAST_TRIP_NS, 0);
	const int64_t sampled_ns = start_ns + overrun_ns + trip_ns();
	const int64_t end_ns = sampled_ns + overrun_ns + trip_ns();

	if (is(model->fault, "busy"))
		return 13;
	if (is(model->fault, "counted")) {
		int fd = model_open("davinci", id, O_WRONLY);

		model->reads++;
		REQUIRE(pwrite(fd, &model->reads, 8, offsetof(struct model, reads)) == 8);
		close(fd);
	}
	/* What another process left behind, the last time that a message got through. */
	if (is(model->fault, "foreign-count"))
		cached = (int64_t)model_ticks_at(model, model->origin_ns + NS_PER_S);
	else if (!is(model->fault, "stale"))
		cached = (int64_t)model_ticks_at(model, sampled_ns);
	*value = cached;
	while (clock_ns(CLOCK_MONOTONIC_RAW) < end_ns)
		continue;
	return 0;
}

static int read_host_khz(const struct model *model, int64_t *value)
{
	int api;

	halGetAPIVersion(&api);
	REQUIRE(api >= 0x071905);
	*value = 2100000;
	return is(model->fault, "starting") ? 51 : 0;
}

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value)
{
	const int64_t start_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	struct model model;
	uint32_t id;

	REQUIRE(module == 0 && value);
	if (drvDeviceGetPhyIdByIndex(device, &id) != 0 || !model_load("davinci", id, &model))
		return 2;
	if (is(model.fault, "in-reset"))
		return 45;
	if (is(model.fault, "denied"))
		return 46;
	switch (info) {
	case 1:
		*value = 0x10003 | strtol(model.variant, NULL, 10) << 8;
		return 0;
	case 13:
		return read_count(id, &model, start_ns, value);
	case 24:
		return read_host_khz(&model, value);
	case 25:
		*value = is(model.fault, "negative-rate") ? -1 : model.hz / 1000;
		return is(model.fault, "starting") ? 13 : 0;
	default:
		return 3;
	}
}
