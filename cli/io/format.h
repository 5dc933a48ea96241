/* Writes numbers and times quickly. Each call returns the end of its text, and adds no NUL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each call may touch this many bytes, whatever the length of its text. */
#define FORMAT_SIZE 32

char *format_uint(char *out, uint64_t value);
char *format_int(char *out, int64_t value);
/* As 2026-03-01T12:00:00.000000000Z. */
char *format_iso(char *out, int64_t realtime_ns);

static inline char *format_time(char *out, int64_t ns, bool iso)
{
	if (iso)
		return format_iso(out, ns);
	return ns < 0 ? format_int(out, ns) : format_uint(out, (uint64_t)ns);
}

/* Strings for people, which last to the end of the statement. */
struct formatted {
	char text[FORMAT_SIZE];
};

struct formatted formatted_iso(int64_t realtime_ns);
/* Three digits and a unit, as in "1.25 us". */
struct formatted formatted_duration(double ns);
/* As in "49.999870 MHz". */
struct formatted formatted_rate(double hz);

#define ISO(realtime_ns) (formatted_iso(realtime_ns).text)
#define DURATION(ns) (formatted_duration((double)(ns)).text)
#define RATE(hz) (formatted_rate(hz).text)
