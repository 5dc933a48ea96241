/* Huawei Ascend NPUs, through the vendor's libascend_hal.so. */
#include "ascend_sandbox.h"
#include "drivers/common/discovery.h"
#include "drivers/common/system.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define HAL_NAME "libascend_hal.so"
#define HAL_DEFAULT_PATH "/usr/local/Ascend/driver/lib64/driver/" HAL_NAME
#define HAL_MAX_DEVICES 1140 /* with virtual ones */
#define HAL_MODULE_SYSTEM 0
#define HAL_FIRST_API_WITH_HOST_RATE 0x071905
/* Reads that are closer than this belong to one burst. */
#define FRESH_NS NS_PER_MS

enum hal_info {
	HAL_INFO_VERSION = 1,
	HAL_INFO_SYS_COUNT = 13,
	HAL_INFO_HOST_KHZ = 24,
	HAL_INFO_DEVICE_KHZ = 25,
};

enum hal_error {
	HAL_NO_DEVICE = 1,
	HAL_INVALID_DEVICE = 2,
	HAL_UNKNOWN_INFO = 3,
	HAL_BUSY = 13,
	HAL_RESETTING = 45,
	HAL_NOT_PERMITTED = 46,
	HAL_TRY_AGAIN = 51,
	HAL_OCCUPIED = 87,
	HAL_PERMISSION = 88,
	HAL_NOT_SUPPORTED = 0xfffe,
};

struct hal {
	int (*get_info)(uint32_t device, int32_t module, int32_t info, int64_t *value);
	int (*get_count)(uint32_t *count);
	int (*get_ids)(uint32_t *ids, uint32_t length);
	int (*get_physical_id)(uint32_t device, uint32_t *id);
	int (*get_api_version)(int *version);
};

struct ascend {
	struct hal hal;
	uint32_t device;
	bool awaits_rate;
	int64_t last_count;
	int64_t last_read_ns;
};

static int check_manager(struct problem *problem)
{
	char path[PATH_MAX];
	int r;

	SET_TEXT(path, "%s/dev/davinci_manager", device_root());
	if (access(path, F_OK) < 0)
		return 0;
	/* The HAL would call this an inner error. */
	r = node_check_access(path, R_OK | W_OK, problem);
	if (r == 0 && ascend_would_reserve_devices())
		return problem_set(problem, -EPERM,
				   "from a private mount namespace, Ascend's driver would reserve "
				   "every NPU: run timesync without one (see devices.md)");
	return r;
}

static int hal_load(struct hal *hal, struct problem *problem)
{
	static const struct library_symbol symbols[] = {
		{ "halGetDeviceInfo", offsetof(struct hal, get_info), false },
		{ "drvGetDevNum", offsetof(struct hal, get_count), false },
		{ "drvGetDevIDs", offsetof(struct hal, get_ids), false },
		{ "drvDeviceGetPhyIdByIndex", offsetof(struct hal, get_physical_id), true },
		{ "halGetAPIVersion", offsetof(struct hal, get_api_version), true },
	};
	const char *home = secure_getenv("ASCEND_HOME_PATH");
	char path[PATH_MAX];
	int r = check_manager(problem);

	if (r < 0)
		return r;
	SET_TEXT(path, "%s/lib64/" HAL_NAME, home ? home : "");
	if (home && access(path, R_OK) == 0)
		return library_load(path, symbols, ARRAY_SIZE(symbols), hal, problem);
	r = library_load(HAL_NAME, symbols, ARRAY_SIZE(symbols), hal, problem);
	/* A service does not get the LD_LIBRARY_PATH that the vendor's login script sets. */
	SET_TEXT(path, "%s" HAL_DEFAULT_PATH, device_root());
	if (r < 0 && access(path, F_OK) == 0)
		r = library_load(path, symbols, ARRAY_SIZE(symbols), hal, problem);
	return r;
}

static int hal_problem(int code, const char *action, struct problem *problem)
{
	switch (code) {
	case HAL_NO_DEVICE:
	case HAL_INVALID_DEVICE:
		return problem_set(problem, -ENODEV, "cannot %s: no such device", action);
	case HAL_BUSY:
	case HAL_TRY_AGAIN:
		return problem_set(problem, -EAGAIN, "cannot %s: the device is busy", action);
	case HAL_RESETTING:
		return problem_set(problem, -EIO, "cannot %s: the device is being reset", action);
	case HAL_OCCUPIED:
		return problem_set(problem, -EBUSY, "cannot %s: another container has one", action);
	case HAL_NOT_PERMITTED:
	case HAL_PERMISSION:
		return problem_set(problem, -EACCES,
				   "no permission to %s: join the group of /dev/davinci_manager",
				   action);
	default:
		return problem_set(problem, -EIO, "cannot %s: HAL error %d", action, code);
	}
}

static bool may_pass(int code)
{
	return code == HAL_BUSY || code == HAL_TRY_AGAIN || code == HAL_RESETTING;
}

/* A container renumbers its devices; the physical ID is the host's. Without one, the ID serves. */
static void add_device(const struct hal *hal, uint32_t id, struct discovery *discovery)
{
	struct counter_address address = { .number = id };
	uint32_t physical_id = id;
	const int code = hal->get_physical_id ? hal->get_physical_id(id, &physical_id) : 0;

	SET_TEXT(address.identity, "davinci%u", code == 0 ? physical_id : id);
	if (may_pass(code))
		discovery->error = hal_problem(code, "identify a device", &discovery->problem);
	else
		discovery_add(discovery, &address);
}

static int ascend_discover(const struct device_spec *spec, struct counter_address *found,
			   size_t *count, struct problem *problem)
{
	struct discovery discovery = { .found = found };
	uint32_t ids[HAL_MAX_DEVICES] = { 0 };
	uint32_t total = 0;
	struct hal hal;
	int r = hal_load(&hal, problem);

	if (r < 0)
		return r;
	r = hal.get_count(&total);
	total = MIN(total, HAL_MAX_DEVICES);
	if (r == 0 && total > 0)
		r = hal.get_ids(ids, total);
	if (r != 0)
		return hal_problem(r, "list the Ascend devices", problem);

	for (uint32_t i = 0; i < total; i++)
		add_device(&hal, ids[i], &discovery);
	return discovery_finish(&discovery, HAL_NAME " lists no device", count, problem);
}

static int query(const struct ascend *ascend, enum hal_info info, int64_t *value)
{
	return ascend->hal.get_info(ascend->device, HAL_MODULE_SYSTEM, (int32_t)info, value);
}

/* @khz gets 0 if the rate is unknown. Returns the HAL's code. */
static int query_khz(const struct ascend *ascend, enum hal_info info, int64_t *khz)
{
	const int code = query(ascend, info, khz);

	*khz = code == 0 ? MAX(*khz, 0) : 0;
	return code;
}

static int describe_chip(const struct ascend *ascend, struct counter_traits *traits,
			 struct problem *problem)
{
	static const char *const chips[UINT8_MAX + 1] = {
		[0] = "310",  [1] = "910",     [4] = "310P", [5] = "910B",
		[7] = "310B", [8] = "Tiny",    [9] = "Nano", [13] = "910_93",
		[15] = "950", [16] = "910_96", [19] = "350",
	};
	int64_t version = 0;
	const int code = query(ascend, HAL_INFO_VERSION, &version);
	const uint8_t chip = (uint8_t)(version >> 8);

	if (code == HAL_NOT_SUPPORTED || code == HAL_UNKNOWN_INFO)
		SET_TEXT(traits->model, "Ascend");
	else if (code != 0)
		return hal_problem(code, "read the chip type", problem);
	else if (chips[chip])
		SET_TEXT(traits->model, "Ascend %s", chips[chip]);
	else
		SET_TEXT(traits->model, "Ascend chip %u", chip);
	return 0;
}

static void describe_hal(const struct ascend *ascend, struct counter_traits *traits)
{
	int64_t host_khz = 0;
	int api = 0;

	if (ascend->hal.get_api_version && ascend->hal.get_api_version(&api) == 0 &&
	    api >= HAL_FIRST_API_WITH_HOST_RATE)
		query_khz(ascend, HAL_INFO_HOST_KHZ, &host_khz);
	if (host_khz)
		SET_TEXT(traits->detail, "HAL API %#08x, host counter at %" PRId64 " kHz", api,
			 host_khz);
	else
		SET_TEXT(traits->detail, "HAL API %#08x, no host frequency", api);
}

static int ascend_open(const struct device_spec *spec, const struct counter_address *address,
		       const struct counter_listener *listener, struct counter_traits *traits,
		       struct counter **out, struct problem *problem)
{
	struct ascend ascend = { 0 };
	struct counter_address now;
	int64_t khz = 0;
	int r = discovery_locate(spec, address, &now, problem);

	if (r == 0)
		r = hal_load(&ascend.hal, problem);
	if (r != 0)
		return r;
	ascend.device = now.number;
	r = describe_chip(&ascend, traits, problem);
	if (r < 0)
		return r;
	ascend.awaits_rate = may_pass(query_khz(&ascend, HAL_INFO_DEVICE_KHZ, &khz));
	traits->nominal_hz = 1e3 * (double)khz;
	describe_hal(&ascend, traits);
	return counter_from_state(&ascend, sizeof(ascend), out, problem);
}

/* The kernel driver takes ten seconds from a device's start to measure its rates. */
static bool rate_has_come(struct ascend *ascend)
{
	int64_t khz = 0;

	if (ascend->awaits_rate)
		ascend->awaits_rate = may_pass(query_khz(ascend, HAL_INFO_DEVICE_KHZ, &khz));
	return khz > 0;
}

/*
 * When its message to the device fails, the kernel driver succeeds with the last count that it had.
 * That may be another process's, so after a pause a first read only serves to learn it.
 */
static int ascend_read(struct counter *counter, struct timesync_reading *out,
		       struct problem *problem)
{
	struct ascend *ascend = (struct ascend *)counter;
	const bool after_pause = clock_ns(CLOCK_BOOTTIME) - ascend->last_read_ns > FRESH_NS;
	int64_t count = 0;
	int code = 0;

	if (after_pause && rate_has_come(ascend))
		return problem_set(problem, -ECONNRESET, "the device now states its rate");
	if (after_pause)
		code = query(ascend, HAL_INFO_SYS_COUNT, &ascend->last_count);
	if (code == 0) {
		out->before_ns = clock_ns(CLOCK_REALTIME);
		code = query(ascend, HAL_INFO_SYS_COUNT, &count);
		out->after_ns = clock_ns(CLOCK_REALTIME);
	}
	if (code != 0)
		return hal_problem(code, "read the counter", problem);
	ascend->last_read_ns = clock_ns(CLOCK_BOOTTIME);
	if (count <= ascend->last_count)
		return problem_set(problem, -EAGAIN,
				   "the device does not answer: its driver repeats an old count");
	ascend->last_count = count;
	out->ticks = (uint64_t)count;
	return 0;
}

const struct counter_driver ascend_driver = {
	.name = "ascend",
	.summary = "Huawei Ascend NPUs",
	.automatic = true,
	.discover = ascend_discover,
	.open = ascend_open,
	.read = ascend_read,
	.close = counter_free,
};
