#include "small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

PRINTF_LIKE(3, 0)
static ssize_t read_path(void *data, size_t size, const char *path_format, va_list arguments)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd;

	(void)vsnprintf(path, sizeof(path), path_format, arguments);
	memset(data, 0, size);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	length = read(fd, data, size);
	length = length < 0 ? -errno : length;
	close(fd);
	return length;
}

ssize_t read_bytes(void *data, size_t size, const char *path_format, ...)
{
	va_list arguments;
	ssize_t length;

	va_start(arguments, path_format);
	length = read_path(data, size, path_format, arguments);
	va_end(arguments);
	return length;
}

int read_text(char *text, size_t size, const char *path_format, ...)
{
	va_list arguments;
	ssize_t length;

	va_start(arguments, path_format);
	length = read_path(text, size - 1, path_format, arguments);
	va_end(arguments);
	text[size - 1] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return (int)MIN(length, 0);
}
