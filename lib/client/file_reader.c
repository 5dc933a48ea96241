/* Opens a calibration file, and answers the library's requests from it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "handle.h"
#include "lib/base/util.h"
#include "lib/format/file_format.h"

#define CHECK_BUFFER_SIZE 65536

/* Knots are read when needed: a mapping would turn a file cut short into SIGBUS. */
struct file_reader {
	int fd;
	struct timespec modified;
	struct file_header header;
	struct wire_device *devices;
};

static bool is_unchanged(const struct file_reader *reader)
{
	struct stat file;

	return fstat(reader->fd, &file) == 0 && file.st_mtim.tv_sec == reader->modified.tv_sec &&
	       file.st_mtim.tv_nsec == reader->modified.tv_nsec;
}

static int answer_knots(const struct file_reader *reader, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	struct wire_knots *reply = call->reply;
	uint64_t offset = sizeof(reader->header);

	for (uint32_t i = 0; i < reader->header.device_count; i++) {
		const struct wire_device *device = &reader->devices[i];
		size_t size;
		int r;

		if (strcmp(device->info.name, range->device) != 0) {
			offset += (device->end_position - device->first_position) *
				  sizeof(struct knot);
			continue;
		}
		reply->position =
			CLAMP(range->position, device->first_position, device->end_position);
		size = MIN(range->count, device->end_position - reply->position) *
		       sizeof(struct knot);
		offset += (reply->position - device->first_position) * sizeof(struct knot);
		call->reply_size = sizeof(*reply) + size;
		r = file_read_at(reader->fd, reply->knots, size, offset);
		return r == 0 && !is_unchanged(reader) ? -EBADMSG : r;
	}
	return -ENODEV;
}

static int answer(struct timesync *ts, struct wire_call *call)
{
	const struct file_reader *reader = ts->source.context;

	call->reply_size = 0;
	switch (call->type) {
	case WIRE_KNOTS:
		return answer_knots(reader, call);
	case WIRE_HOST:
		call->reply_size = sizeof(reader->header.host);
		memcpy(call->reply, &reader->header.host, call->reply_size);
		return 0;
	case WIRE_EVENTS:
		return 0;
	default:
		return -ENOTSUP;
	}
}

static void reader_free(void *context)
{
	struct file_reader *reader = context;

	close(reader->fd);
	free(reader->devices);
	free(reader);
}

static int read_header(struct file_reader *reader)
{
	struct file_header *header = &reader->header;
	struct stat file;
	int read_error, r;

	if (fstat(reader->fd, &file) < 0)
		return -errno;
	if (!S_ISREG(file.st_mode))
		return S_ISDIR(file.st_mode) ? -EISDIR : -ENOEXEC;
	reader->modified = file.st_mtim;
	read_error = file_read_at(reader->fd, header, sizeof(*header), 0);
	if (read_error < 0 && read_error != -EBADMSG)
		return read_error;
	r = format_check(&header->format, FILE_MAGIC, FILE_VERSION);
	if (r < 0)
		return r;
	if (read_error < 0 || header->size != (uint64_t)file.st_size || header->size % 8 ||
	    header->device_count > FILE_MAX_DEVICES ||
	    header->size < sizeof(*header) + header->device_count * sizeof(struct wire_device))
		return -EBADMSG;
	return 0;
}

static int verify_checksum(const struct file_reader *reader)
{
	struct file_header header = reader->header;
	char *buffer = malloc(CHECK_BUFFER_SIZE);
	uint64_t sum;
	int r = buffer ? 0 : -ENOMEM;

	header.checksum = 0;
	sum = file_checksum(&header, sizeof(header), 0);
	for (uint64_t at = sizeof(header); r == 0 && at < header.size; at += CHECK_BUFFER_SIZE) {
		size_t size = MIN(header.size - at, CHECK_BUFFER_SIZE);

		r = file_read_at(reader->fd, buffer, size, at);
		if (r == 0)
			sum += file_checksum(buffer, size, at);
	}
	free(buffer);
	return r == 0 && sum != reader->header.checksum ? -EBADMSG : r;
}

static int read_directory(struct file_reader *reader)
{
	const struct file_header *header = &reader->header;
	size_t size = header->device_count * sizeof(*reader->devices);
	uint64_t knot_bytes = header->size - sizeof(*header) - size;
	int r;

	reader->devices = calloc(header->device_count + 1, sizeof(*reader->devices));
	if (!reader->devices)
		return -ENOMEM;
	r = file_read_at(reader->fd, reader->devices, size, header->size - size);
	for (uint32_t i = 0; r == 0 && i < header->device_count; i++) {
		struct wire_device *device = &reader->devices[i];
		uint64_t count = device->end_position - device->first_position;

		device_info_end_texts(&device->info);
		if (device->end_position < device->first_position ||
		    device->end_position > INT64_MAX || count > knot_bytes / sizeof(struct knot))
			return -EBADMSG;
		knot_bytes -= count * sizeof(struct knot);
	}
	return r == 0 && knot_bytes ? -EBADMSG : r;
}

int timesync_open_file(const char *path, struct timesync **out)
{
	static const struct backend file_backend = { .call = answer, .close = reader_free };
	struct file_reader *reader = calloc(1, sizeof(*reader));
	struct timesync *ts;
	int r;

	if (!reader)
		return -ENOMEM;
	reader->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	r = reader->fd < 0 ? -errno : read_header(reader);
	if (r == 0)
		r = verify_checksum(reader);
	if (r == 0)
		r = read_directory(reader);
	if (r == 0)
		r = handle_new(&file_backend, reader, &ts);
	if (r != 0) {
		reader_free(reader);
		return r;
	}

	for (uint32_t i = 0; r == 0 && i < reader->header.device_count; i++)
		r = handle_add_recorded_device(ts, &reader->devices[i]);
	if (r == 0)
		*out = ts;
	else
		timesync_close(ts);
	return r;
}
