#include "file_sections.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define CHECK_BUFFER_SIZE 65536

static int read_header(struct file_sections *file)
{
	struct file_header *header = &file->header;
	struct stat status;
	int read_error, r;

	if (fstat(file->fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ENOEXEC;
	file->modified = status.st_mtim;
	read_error = file_read_at(file->fd, header, sizeof(*header), 0);
	if (read_error < 0 && read_error != -EBADMSG)
		return read_error;
	r = format_check(&header->format, FILE_MAGIC,
			 header->format.version == 1 ? 1 : FILE_VERSION);
	if (r < 0)
		return r;
	if (read_error < 0 || header->size != (uint64_t)status.st_size || header->size % 8 ||
	    header->device_count > FILE_MAX_DEVICES ||
	    header->size < sizeof(*header) + header->device_count * sizeof(struct wire_device))
		return -EBADMSG;
	return 0;
}

static int verify_checksum(const struct file_sections *file)
{
	struct file_header header = file->header;
	char *buffer = malloc(CHECK_BUFFER_SIZE);
	uint64_t sum;
	int r = buffer ? 0 : -ENOMEM;

	header.checksum = 0;
	sum = file_checksum(&header, sizeof(header), 0);
	for (uint64_t at = sizeof(header); r == 0 && at < header.size; at += CHECK_BUFFER_SIZE) {
		size_t size = MIN(header.size - at, CHECK_BUFFER_SIZE);

		r = file_read_at(file->fd, buffer, size, at);
		if (r == 0)
			sum += file_checksum(buffer, size, at);
	}
	free(buffer);
	return r == 0 && sum != file->header.checksum ? -EBADMSG : r;
}

static int add_section(struct file_sections *file, struct file_section_header header,
		       uint64_t offset)
{
	struct file_section *all = file->all;

	if (file->count == FILE_MAX_SECTIONS || header.size % 8 ||
	    header.size > file->header.size - offset)
		return -EBADMSG;
	if ((file->count & (file->count + 1)) == 0)
		all = reallocarray(all, 2 * file->count + 1, sizeof(*all));
	if (!all)
		return -ENOMEM;
	END_TEXT(header.device);
	if (header.type == FILE_SECTION_DEVICE && file->count &&
	    all[file->count - 1].header.type == FILE_SECTION_KNOTS)
		memcpy(all[file->count - 1].header.device, header.device, sizeof(header.device));
	all[file->count++] = (struct file_section){ header, offset };
	file->all = all;
	return 0;
}

static int list_sections(struct file_sections *file)
{
	struct file_section_header header;
	int r = 0;

	for (uint64_t at = sizeof(file->header); r == 0 && at < file->header.size;) {
		r = file_read_at(file->fd, &header, sizeof(header), at);
		at += sizeof(header);
		if (r == 0)
			r = at <= file->header.size ? add_section(file, header, at) : -EBADMSG;
		if (r == 0)
			at += header.size;
	}
	return r;
}

/* Version 1 has each device's knots in turn, and then all the devices, with no headers. */
static int list_version_1(struct file_sections *file)
{
	uint64_t knots_end =
		file->header.size - file->header.device_count * sizeof(struct wire_device);
	uint64_t knots_at = sizeof(file->header);

	for (uint64_t at = knots_end; at < file->header.size; at += sizeof(struct wire_device)) {
		struct file_section_header knots = { .type = FILE_SECTION_KNOTS };
		struct file_section_header entry = { FILE_SECTION_DEVICE,
						     .size = sizeof(struct wire_device) };
		struct wire_device device;
		int r = file_read_at(file->fd, &device, sizeof(device), at);

		if (r < 0)
			return r;
		knots.size = (device.end_position - device.first_position) * sizeof(struct knot);
		memcpy(entry.device, device.info.name, sizeof(entry.device));
		r = add_section(file, knots, knots_at);
		if (r == 0)
			r = add_section(file, entry, at);
		if (r < 0)
			return r;
		knots_at += knots.size;
	}
	return knots_at == knots_end ? 0 : -EBADMSG;
}

int file_sections_open(struct file_sections *file, const char *path)
{
	int r;

	*file = (struct file_sections){ .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	r = file->fd < 0 ? -errno : read_header(file);
	if (r == 0)
		r = verify_checksum(file);
	if (r != 0)
		return r;
	return file->header.format.version == 1 ? list_version_1(file) : list_sections(file);
}

void file_sections_close(struct file_sections *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->all);
}

const struct file_section *file_sections_find(const struct file_sections *file, uint32_t type,
					      const char *device)
{
	for (size_t i = 0; i < file->count; i++)
		if (file->all[i].header.type == type &&
		    strcmp(file->all[i].header.device, device) == 0)
			return &file->all[i];
	return NULL;
}

static bool is_unchanged(const struct file_sections *file)
{
	struct stat status;

	return fstat(file->fd, &status) == 0 && status.st_mtim.tv_sec == file->modified.tv_sec &&
	       status.st_mtim.tv_nsec == file->modified.tv_nsec;
}

int file_sections_read(const struct file_sections *file, const struct file_section *section,
		       uint64_t offset, void *data, size_t size)
{
	int r;

	if (offset > section->header.size || size > section->header.size - offset)
		return -EBADMSG;
	r = file_read_at(file->fd, data, size, section->offset + offset);
	return r == 0 && !is_unchanged(file) ? -EBADMSG : r;
}
