#include "host_identity.h"

#include <stdlib.h>
#include <string.h>

#include "small_file.h"

static int64_t offset_ns(const char *text, const char *clock_name)
{
	const char *line = strstr(text, clock_name);
	int64_t seconds;
	char *rest;

	if (!line)
		return 0;
	seconds = strtoll(line + strlen(clock_name), &rest, 10);
	return seconds * NS_PER_S + strtoll(rest, NULL, 10);
}

struct time_offsets host_time_offsets(void)
{
	char text[128] = "";

	read_bytes(text, sizeof(text) - 1, "/proc/self/timens_offsets");
	return (struct time_offsets){ offset_ns(text, "monotonic"), offset_ns(text, "boottime") };
}

int host_boot_id(char boot_id[BOOT_ID_SIZE])
{
	return read_text(boot_id, BOOT_ID_SIZE, "/proc/sys/kernel/random/boot_id");
}

uint32_t host_boot_tag(const char *boot_id)
{
	return (uint32_t)strtoul(boot_id, NULL, 16);
}
