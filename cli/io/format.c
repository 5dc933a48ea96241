#include "format.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "lib/base/util.h"

#define E8 UINT64_C(100000000)

/* The eight digits of @value as the bytes of a word, first digit lowest. Halving the groups three
 * times does all of them at once; the constants divide by 100 and by 10. */
static inline uint64_t spread_digits(uint64_t value)
{
	uint64_t first = (uint32_t)value / 10000, fours = first | (value - first * 10000) << 32;
	uint64_t high = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
	uint64_t twos = high | (fours - 100 * high) << 16;
	uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);

	return tens | (twos - 10 * tens) << 8;
}

static char *put_digits(char *out, uint64_t digits, unsigned int skipped)
{
	uint64_t word = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * skipped);

	memcpy(out, &word, sizeof(word));
	return out + sizeof(word) - skipped;
}

static char *put_leading(char *out, uint64_t digits)
{
	return put_digits(out, digits,
			  (unsigned int)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

char *format_uint(char *out, uint64_t value)
{
	/* Neighbouring times mostly differ in their last eight digits alone, and even shuffled ones
	 * share all but their last sixteen. */
	static uint64_t cached_high, cached_top, top_digits, middle_digits;
	uint64_t high = value / E8;

	if (high == 0)
		return put_leading(out, spread_digits(value));
	if (high != cached_high) {
		if (UNLIKELY(high - cached_top >= E8)) {
			cached_top = high - high % E8;
			top_digits = spread_digits(high / E8);
		}
		cached_high = high;
		middle_digits = spread_digits(high - cached_top);
	}
	if (top_digits)
		out = put_digits(put_leading(out, top_digits), middle_digits, 0);
	else
		out = put_leading(out, middle_digits);
	return put_digits(out, spread_digits(value - high * E8), 0);
}

char *format_int(char *out, int64_t value)
{
	if (value >= 0)
		return format_uint(out, (uint64_t)value);
	*out = '-';
	return format_uint(out + 1, -(uint64_t)value);
}

char *format_iso(char *out, int64_t realtime_ns)
{
	/* Neighbouring times nearly always share their day. */
	static int64_t cached_day = INT64_MIN;
	static char cached_date[sizeof("2026-03-01T")];
	int64_t day = realtime_ns / NS_PER_DAY, rest_ns = realtime_ns % NS_PER_DAY;
	uint64_t second, fraction_ns;

	if (rest_ns < 0) {
		day--;
		rest_ns += NS_PER_DAY;
	}
	if (day != cached_day) {
		struct tm tm;

		gmtime_r(&(time_t){ day * 86400 }, &tm);
		strftime(cached_date, sizeof(cached_date), "%Y-%m-%dT", &tm);
		cached_day = day;
	}
	second = (uint64_t)rest_ns / NS_PER_S;
	fraction_ns = (uint64_t)rest_ns % NS_PER_S;
	out = mempcpy(out, cached_date, sizeof(cached_date) - 1);
	/* HH0MM0SS, whose two spare digits become the colons. */
	put_digits(out,
		   spread_digits(second / 3600 * 1000000 + second / 60 % 60 * 1000 + second % 60),
		   0);
	out[2] = out[5] = ':';
	out[8] = '.';
	out[9] = (char)('0' + fraction_ns / E8);
	out = put_digits(out + 10, spread_digits(fraction_ns % E8), 0);
	*out = 'Z';
	return out + 1;
}

struct formatted formatted_iso(int64_t realtime_ns)
{
	struct formatted out;

	*format_iso(out.text, realtime_ns) = '\0';
	return out;
}

struct formatted formatted_duration(double ns)
{
	static const struct {
		const char *name;
		double per_next;
	} units[] = { { "ns", 1000 }, { "us", 1000 }, { "ms", 1000 },	{ "s", 60 },
		      { "min", 60 },  { "h", 24 },    { "d", INFINITY } };
	struct formatted out;
	double size = fabs(ns);
	size_t unit = 0;
	int decimals;

	while (unit + 1 < ARRAY_SIZE(units) && size >= units[unit].per_next)
		size /= units[unit++].per_next;
	decimals = unit == 0 || size >= 100 ? 0 : size >= 10 ? 1 : 2;
	SET_TEXT(out.text, "%.*f %s", decimals, copysign(size, ns), units[unit].name);
	return out;
}

struct formatted formatted_rate(double hz)
{
	static const char *const units[] = { "Hz", "kHz", "MHz" };
	struct formatted out;
	size_t unit = 0;

	for (; unit + 1 < ARRAY_SIZE(units) && hz >= 1000; unit++)
		hz /= 1000;
	SET_TEXT(out.text, "%.6f %s", hz, units[unit]);
	return out;
}
