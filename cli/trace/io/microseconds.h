/* A trace's microseconds, to and from whole nanoseconds. A double would lose 250 ns of them. */
#pragma once

#include "cli/io/format.h"

#include <stddef.h>

#define TRACE_TIME_SIZE (FORMAT_SIZE + 8)
/* Keeps the difference of two times, and a little more, within 64 bits. It is the year 2116. */
#define TRACE_MAX_NS (INT64_MAX / 2 - INT32_MAX)

/* Takes any JSON number, and drops what is below a nanosecond. Returns NULL, or what is wrong. */
const char *trace_time_parse(const char *text, size_t length, int64_t *ns);

/* Writes three decimals and no NUL, and returns the end. */
char *trace_time_format(char *out, int64_t ns);

/* The same as a string, which lasts to the end of the block. */
#define TRACE_TIME(ns) trace_time_text((char[TRACE_TIME_SIZE]){ 0 }, ns)

static inline const char *trace_time_text(char *out, int64_t ns)
{
	*trace_time_format(out, ns) = '\0';
	return out;
}
