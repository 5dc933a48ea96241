/* A calibration file: a header, then sections. docs/formats.md describes it, and version 1. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "page.h"
#include "wire.h"
#include "lib/base/random.h"

#define FILE_MAGIC "TSYNCCAL"
#define FILE_VERSION 2
#define FILE_MAX_DEVICES 4096
#define FILE_MAX_SECTIONS 65536

struct file_header {
	struct format_mark format;
	uint32_t device_count;
	uint64_t size;
	uint64_t checksum; /* of the whole file, with this field as 0 */
	struct timesync_host_info host;
};

/* A reader skips the types that it does not know. */
enum file_section_type {
	FILE_SECTION_KNOTS = 1,
	FILE_SECTION_DEVICE, /* a struct wire_device */
	FILE_SECTION_EPOCHS, /* a struct epoch_record for each, in order */
	FILE_SECTION_LATER, /* a struct later_history */
	FILE_SECTION_JOB, /* empty: only stamps from the time that the knots cover will be asked */
	FILE_SECTION_SPANS = 16, /* marks and spans of all devices; see span_file.h */
	FILE_SECTION_EVENTS,
};

struct file_section_header {
	uint32_t type;
	uint32_t reserved;
	uint64_t size; /* of what follows, a multiple of 8 */
	char device[TIMESYNC_NAME_SIZE]; /* empty for knots, which are the next device section's */
};

static_assert(sizeof(struct file_header) == 512 && sizeof(struct file_section_header) == 64,
	      "the layout is part of the format");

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
