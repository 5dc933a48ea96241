/* Opens and checks a calibration file of either version, and reads its sections. */
#pragma once

#include "file_format.h"

struct file_section {
	struct file_section_header header;
	uint64_t offset; /* of what follows the header */
};

/* Sections are read when needed: a mapping would turn a file cut short into SIGBUS. */
struct file_sections {
	int fd;
	struct timespec modified;
	struct file_header header;
	size_t count;
	struct file_section *all; /* in the file's order, with a name in each section of knots */
};

/* Gives the errors of timesync_open_file(). Close it also when that fails. */
int file_sections_open(struct file_sections *file, const char *path);
void file_sections_close(struct file_sections *file);

/* The first of that type and device, or NULL. */
const struct file_section *file_sections_find(const struct file_sections *file, uint32_t type,
					      const char *device);
/* -EBADMSG if the section ends sooner, or the file has changed since it was opened. */
int file_sections_read(const struct file_sections *file, const struct file_section *section,
		       uint64_t offset, void *data, size_t size);
