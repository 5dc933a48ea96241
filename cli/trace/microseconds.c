#include "microseconds.h"

#include "lib/base/util.h"

#define NS_DECIMALS 3
/* Any number with a greater exponent is zero, or overflows. */
#define MAX_EXPONENT 1000
/* Keeps the difference of two times within 64 bits. It is the year 2116. */
#define MAX_NS (INT64_MAX / 2)

static const char *skip_digits(const char *at, const char *end)
{
	while (at < end && *at >= '0' && *at <= '9')
		at++;
	return at;
}

/* Whether the text is empty, or an exponent and nothing else. */
static bool read_exponent(const char *at, const char *end, ptrdiff_t *exponent)
{
	bool negative;

	*exponent = 0;
	if (at == end)
		return true;
	if ((*at++ | 0x20) != 'e' || at == end)
		return false;
	negative = *at == '-';
	at += negative || *at == '+';
	if (at == end || skip_digits(at, end) != end)
		return false;
	for (; at < end; at++)
		*exponent = MIN(*exponent * 10 + (*at - '0'), MAX_EXPONENT);
	*exponent = negative ? -*exponent : *exponent;
	return true;
}

const char *trace_time_parse(const char *text, size_t length, int64_t *ns)
{
	const char *end, *at, *point, *digits_end;
	ptrdiff_t exponent;
	int64_t value = 0;

	if (length == 0)
		return "the event has no ts";
	end = text + length;
	at = text + (*text == '-');
	point = skip_digits(at, end);
	digits_end = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
	if (point == at || !read_exponent(digits_end, end, &exponent))
		return "ts is not a number of microseconds";
	for (ptrdiff_t left = point - at + exponent + NS_DECIMALS; left > 0; left--) {
		if (value >= MAX_NS / 10)
			return "ts is too large for microseconds; if it is in ticks, run 'timesync trace retime' first";
		at += at == point && at < digits_end;
		value = value * 10 + (at < digits_end ? *at++ - '0' : 0);
	}
	*ns = *text == '-' ? -value : value;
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
