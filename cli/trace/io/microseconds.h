/* A trace's microseconds, to and from whole nanoseconds. A double would lose 250 ns of them. */
#pragma once

#include "cli/io/format.h"

#include <stddef.h>

#define TRACE_TIME_SIZE (FORMAT_SIZE + 8)

/* Takes any JSON number, and drops what is below a nanosecond. Returns NULL, or what is wrong. */
const char *trace_time_parse(const char *text, size_t length, int64_t *ns);

/* Writes three decimals and no NUL, and returns the end. */
char *trace_time_format(char *out, int64_t ns);
