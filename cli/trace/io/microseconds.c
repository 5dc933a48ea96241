#include "microseconds.h"

#include "lib/base/decimal.h"

const char *trace_time_parse(const char *text, size_t length, int64_t *ns)
{
	struct decimal us;
	uint64_t size_ns;

	if (length == 0)
		return "the event has no ts";
	if (decimal_read(text, text + length, '.', &us) != text + length)
		return "ts is not a number of microseconds";
	if (!decimal_scale(us, NS_PER_US, &size_ns) || size_ns >= TRACE_MAX_NS)
		return "ts is too large for microseconds; if it is in ticks, run 'timesync trace retime' first";
	*ns = us.is_negative ? -(int64_t)size_ns : (int64_t)size_ns;
	return NULL;
}

char *trace_time_format(char *out, int64_t ns)
{
	uint64_t size_ns = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
	char *point;

	if (ns < 0)
		*out++ = '-';
	point = format_uint(out, size_ns / NS_PER_US);
	/* The point takes the place of the 1 that keeps the leading zeros. */
	out = format_uint(point, size_ns % NS_PER_US + NS_PER_US);
	*point = '.';
	return out;
}
