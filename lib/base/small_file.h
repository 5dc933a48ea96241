/* Reads the start of a small file, such as a sysfs attribute, in one call that never waits. */
#pragma once

#include <sys/types.h>

#include "util.h"

/* Returns the number of bytes read, or a negative errno. The rest of @data is zeroed. */
PRINTF_LIKE(3, 4) ssize_t read_bytes(void *data, size_t size, const char *path_format, ...);
/* Its first line, which is empty on failure. */
PRINTF_LIKE(3, 4) int read_text(char *text, size_t size, const char *path_format, ...);
