#include "file_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "file_format.h"
#include "lib/base/util.h"

#define BUFFER_KNOTS 512

struct file_writer {
	int fd;
	struct file_header header; /* its size and checksum cover what has been written so far */
	struct wire_device *devices;
	uint64_t device_knot_count;
	size_t buffered;
	struct knot buffer[BUFFER_KNOTS];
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

static int append(struct file_writer *writer, const void *data, size_t size)
{
	uint64_t offset = writer->header.size;

	writer->header.checksum += file_checksum(data, size, offset);
	writer->header.size += size;
	return write_at(writer->fd, data, size, offset);
}

static int flush(struct file_writer *writer)
{
	size_t count = writer->buffered;

	writer->buffered = 0;
	return append(writer, writer->buffer, count * sizeof(struct knot));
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

int file_writer_add_knots(struct file_writer *writer, const struct knot *knots, size_t count)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++) {
		writer->buffer[writer->buffered++] = knots[i];
		writer->device_knot_count++;
		if (writer->buffered == BUFFER_KNOTS)
			r = flush(writer);
	}
	return r;
}

int file_writer_retract(struct file_writer *writer, size_t count)
{
	int r = count ? flush(writer) : 0;

	for (size_t i = 0; r == 0 && i < count && writer->device_knot_count; i++) {
		uint64_t offset = writer->header.size - sizeof(struct knot);
		struct knot knot;

		r = file_read_at(writer->fd, &knot, sizeof(knot), offset);
		if (r < 0)
			break;
		writer->header.checksum -= file_checksum(&knot, sizeof(knot), offset);
		writer->header.size = offset;
		writer->device_knot_count--;
	}
	if (r == 0 && count && ftruncate(writer->fd, (off_t)writer->header.size) < 0)
		return -errno;
	return r;
}

int file_writer_end_device(struct file_writer *writer, const struct timesync_device_info *info,
			   uint64_t first_position, bool cut)
{
	uint32_t count = writer->header.device_count;
	struct wire_device *devices;

	if (count == FILE_MAX_DEVICES)
		return -E2BIG;
	devices = reallocarray(writer->devices, count + 1, sizeof(*devices));
	if (!devices)
		return -ENOMEM;
	devices[count] = (struct wire_device){ *info, first_position,
					       first_position + writer->device_knot_count, cut };
	writer->devices = devices;
	writer->header.device_count++;
	writer->device_knot_count = 0;
	return 0;
}

int file_writer_finish(struct file_writer *writer)
{
	struct file_header *header = &writer->header;
	uint64_t body_checksum;
	int r = flush(writer);

	if (r == 0)
		r = append(writer, writer->devices,
			   header->device_count * sizeof(*writer->devices));
	if (r < 0)
		return r;
	body_checksum = header->checksum;
	header->checksum = 0;
	header->checksum = body_checksum + file_checksum(header, sizeof(*header), 0);
	return write_at(writer->fd, header, sizeof(*header), 0);
}

void file_writer_free(struct file_writer *writer)
{
	if (writer)
		free(writer->devices);
	free(writer);
}
