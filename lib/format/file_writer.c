#include "file_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/util.h"

#define BUFFER_SIZE 65536

struct file_writer {
	int fd;
	struct file_header header; /* its size and checksum cover what has been flushed so far */
	struct file_section_header section; /* the open one, if it has a type */
	uint64_t section_offset;
	size_t section_count;
	size_t buffered;
	char buffer[BUFFER_SIZE];
};

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));

		if (put >= 0)
			done += (size_t)put;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static int put(struct file_writer *writer, const void *data, size_t size, uint64_t offset)
{
	writer->header.checksum += file_checksum(data, size, offset);
	return write_at(writer->fd, data, size, offset);
}

static int flush(struct file_writer *writer)
{
	uint64_t offset = writer->header.size;
	size_t size = writer->buffered;

	writer->buffered = 0;
	writer->header.size += size;
	return put(writer, writer->buffer, size, offset);
}

/* Its header comes last, once the size is known. */
static int close_section(struct file_writer *writer)
{
	int r = flush(writer);

	if (r == 0 && writer->section.type)
		r = put(writer, &writer->section, sizeof(writer->section), writer->section_offset);
	writer->section = (struct file_section_header){ 0 };
	return r;
}

static int open_section(struct file_writer *writer, uint32_t type, const char *device)
{
	int r;

	if (writer->section.type == type && strcmp(writer->section.device, device) == 0)
		return 0;
	if (writer->section_count++ >= FILE_MAX_SECTIONS)
		return -E2BIG;
	r = close_section(writer);
	writer->section.type = type;
	SET_TEXT(writer->section.device, "%s", device);
	writer->section_offset = writer->header.size;
	writer->header.size += sizeof(writer->section);
	return r;
}

int file_writer_new(int fd, const struct timesync_host_info *host, struct file_writer **out)
{
	struct file_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->fd = fd;
	memcpy(writer->header.format.magic, FILE_MAGIC, sizeof(writer->header.format.magic));
	writer->header.format.version = FILE_VERSION;
	writer->header.size = sizeof(writer->header);
	writer->header.host = *host;
	*out = writer;
	return 0;
}

int file_writer_add(struct file_writer *writer, uint32_t type, const char *device, const void *data,
		    size_t size)
{
	int r = open_section(writer, type, device);

	writer->section.size += size;
	for (size_t done = 0; r == 0 && done < size;) {
		size_t part = MIN(size - done, BUFFER_SIZE - writer->buffered);

		memcpy(writer->buffer + writer->buffered, (const char *)data + done, part);
		writer->buffered += part;
		done += part;
		if (writer->buffered == BUFFER_SIZE)
			r = flush(writer);
	}
	return r;
}

int file_writer_add_knots(struct file_writer *writer, const struct knot *knots, size_t count)
{
	return file_writer_add(writer, FILE_SECTION_KNOTS, "", knots, count * sizeof(*knots));
}

int file_writer_retract(struct file_writer *writer, size_t count)
{
	int r = count ? flush(writer) : 0;

	if (writer->section.type != FILE_SECTION_KNOTS)
		return r;
	for (size_t i = 0; r == 0 && i < count && writer->section.size; i++) {
		uint64_t offset = writer->header.size - sizeof(struct knot);
		struct knot knot;

		r = file_read_at(writer->fd, &knot, sizeof(knot), offset);
		if (r < 0)
			break;
		writer->header.checksum -= file_checksum(&knot, sizeof(knot), offset);
		writer->header.size = offset;
		writer->section.size -= sizeof(knot);
	}
	if (r == 0 && count && ftruncate(writer->fd, (off_t)writer->header.size) < 0)
		return -errno;
	return r;
}

int file_writer_end_device(struct file_writer *writer, const struct timesync_device_info *info,
			   uint64_t first_position, bool cut)
{
	int r = open_section(writer, FILE_SECTION_KNOTS, "");
	struct wire_device device = { *info, first_position,
				      first_position + writer->section.size / sizeof(struct knot),
				      cut };

	if (writer->header.device_count++ >= FILE_MAX_DEVICES)
		return -E2BIG;
	return r < 0 ? r :
		       file_writer_add(writer, FILE_SECTION_DEVICE, info->name, &device,
				       sizeof(device));
}

int file_writer_finish(struct file_writer *writer)
{
	struct file_header *header = &writer->header;
	uint64_t body_checksum;
	int r = close_section(writer);

	if (r < 0)
		return r;
	body_checksum = header->checksum;
	header->checksum = 0;
	header->checksum = body_checksum + file_checksum(header, sizeof(*header), 0);
	return write_at(writer->fd, header, sizeof(*header), 0);
}

void file_writer_free(struct file_writer *writer)
{
	free(writer);
}
