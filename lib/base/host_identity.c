#include "host_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util.h"

static int read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	text[0] = '\0';
	if (fd < 0)
		return -errno;
	length = read(fd, text, size - 1);
	close(fd);
	if (length < 0)
		return -EIO;
	text[length] = '\0';
	return 0;
}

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
	char text[128];

	read_text("/proc/self/timens_offsets", text, sizeof(text));
	return (struct time_offsets){ offset_ns(text, "monotonic"), offset_ns(text, "boottime") };
}

int host_boot_id(char boot_id[BOOT_ID_SIZE])
{
	int r = read_text("/proc/sys/kernel/random/boot_id", boot_id, BOOT_ID_SIZE);

	boot_id[strcspn(boot_id, "\n")] = '\0';
	return r;
}

uint32_t host_boot_tag(const char *boot_id)
{
	return (uint32_t)strtoul(boot_id, NULL, 16);
}
