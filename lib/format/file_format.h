/* A calibration file: this header, each device's knots in turn, then a wire_device for each. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "page.h"
#include "wire.h"
#include "lib/base/random.h"

#define FILE_MAGIC "TSYNCCAL"
#define FILE_VERSION 1
#define FILE_MAX_DEVICES 4096

struct file_header {
	struct format_mark format;
	uint32_t device_count;
	uint64_t size;
	uint64_t checksum; /* of the whole file, with this field as 0 */
	struct timesync_host_info host;
};

static_assert(sizeof(struct file_header) == 512, "the layout is part of the format");

/*
 * What the bytes at @offset add to the checksum. As a sum over words it can be built in any order,
 * and the library needs no more than libc for it. @size and @offset are multiples of 8.
 */
static inline uint64_t file_checksum(const void *data, size_t size, uint64_t offset)
{
	uint64_t sum = 0;

	for (size_t at = 0; at < size; at += sizeof(sum)) {
		uint64_t word;

		memcpy(&word, (const char *)data + at, sizeof(word));
		word += (offset + at) * UINT64_C(0xd1342543de82ef95);
		sum += random_next(&word);
	}
	return sum;
}

/* Reads all of @size bytes; a file that ends sooner is -EBADMSG. */
static inline int file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)data + done, size - done, (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (got == 0)
			return -EBADMSG;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
