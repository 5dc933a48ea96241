/*
 * A second libascend_hal.so that shares no logic with the first: three devices with large IDs, and
 * only the documented functions. Device N shows CLOCK_MONOTONIC_RAW / 20 + N * 10^12. The words in
 * the file $STAND_IN_HABITS say how it misbehaves just now.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/util.h"

enum { INVALID_DEVICE = 2, INVALID_VALUE = 3, BUSY = 13, OCCUPIED = 87, NOT_SUPPORT = 0xfffe };

static const uint32_t device_ids[] = { 63, 100, 1139 };

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value);
int drvGetDevNum(uint32_t *count);
int drvGetDevIDs(uint32_t *ids, uint32_t length);
int drvDeviceGetPhyIdByIndex(uint32_t index, uint32_t *id);

static bool has_habit(const char *word)
{
	const char *path = getenv("STAND_IN_HABITS");
	const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char words[128] = "";

	if (fd < 0 || read(fd, words, sizeof(words) - 1) < 0)
		abort();
	close(fd);
	return strstr(words, word);
}

int drvGetDevNum(uint32_t *count)
{
	*count = ARRAY_SIZE(device_ids);
	return has_habit("occupied") ? OCCUPIED : 0;
}

int drvGetDevIDs(uint32_t *ids, uint32_t length)
{
	if (length < ARRAY_SIZE(device_ids))
		return INVALID_VALUE;
	memcpy(ids, device_ids, sizeof(device_ids));
	return 0;
}

int drvDeviceGetPhyIdByIndex(uint32_t index, uint32_t *id)
{
	*id = UINT32_MAX;
	return NOT_SUPPORT;
}

static int read_count(size_t index, int64_t *value)
{
	static _Atomic int64_t previous[ARRAY_SIZE(device_ids)];
	static atomic_uint calls[ARRAY_SIZE(device_ids)];
	const unsigned int call = calls[index]++;

	if (call % 2 == 0 || !has_habit("repeats"))
		previous[index] =
			clock_ns(CLOCK_MONOTONIC_RAW) / 20 + (int64_t)index * 1000000000000;
	*value = call % 3 == 0 && has_habit("zeros") ? 0 : previous[index];
	return 0;
}

int halGetDeviceInfo(uint32_t device, int32_t module, int32_t info, int64_t *value)
{
	size_t index = 0;

	while (index < ARRAY_SIZE(device_ids) && device_ids[index] != device)
		index++;
	/* A failure may leave anything here. */
	*value = 0x503;
	if (module != 0 || index == ARRAY_SIZE(device_ids))
		return INVALID_DEVICE;
	if (has_habit("all-busy"))
		return BUSY;
	if (info == 13)
		return read_count(index, value);
	if (has_habit("count-only"))
		return NOT_SUPPORT;
	if (info == 25 && has_habit("measuring"))
		return BUSY;
	/* A 310P, which the chip table lacks. */
	*value = info == 1 ? 0x403 : 49999;
	return info == 1 || info == 25 ? 0 : INVALID_VALUE;
}
