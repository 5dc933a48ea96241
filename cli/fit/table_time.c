#include "table_time.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cli/io/parse_time.h"
#include "lib/base/decimal.h"

/* The year 2116. It leaves room for sums of times. */
#define LATEST_NS (UINT64_C(1) << 62)
#define DATE_SIZE 64
#define DOUBLE_FRACTION_BITS 52

static const char not_a_time[] =
	"not a time; write a number, or a date and time as in 2026-03-01T12:00:00.25Z";
static const char too_late[] = "that is too late for a time in this unit; check --columns and "
			       "--host-unit";

static int64_t digit_ns(int exponent, int64_t unit_ns)
{
	uint64_t ns;

	if (!decimal_scale((struct decimal){ 1, exponent, false }, (uint64_t)unit_ns, &ns) ||
	    ns > LATEST_NS)
		return INT64_MAX;
	return ns > 1 ? (int64_t)ns : 0;
}

static void set_digits(struct table_time *time, int exponent, int64_t unit_ns)
{
	int64_t *ns = &time->nonzero_digit_ns;

	time->digit_ns = digit_ns(exponent, unit_ns);
	for (*ns = MAX(time->digit_ns, 1);
	     *ns < MAX(unit_ns, NS_PER_MS) && time->ns % (*ns * 10) == 0;)
		*ns *= 10;
	*ns = *ns > 1 ? *ns : 0;
}

/* A double resolves 238 ns of today's Unix time, and is often printed with more digits. Those then
 * spell a multiple of its spacing. */
static int64_t double_ns(const struct table_time *time, int64_t unit_ns)
{
	long double value = (long double)time->ns / unit_ns, off_ns;
	double spacing_ns;

	if (time->ns == 0)
		return 0;
	spacing_ns = ldexp((double)unit_ns, ilogb((double)value) - DOUBLE_FRACTION_BITS);
	off_ns = fabsl(value - (double)value) * unit_ns;
	if (spacing_ns <= 1 || spacing_ns <= (double)time->digit_ns / 2 ||
	    off_ns > MAX(time->digit_ns, 1))
		return 0;
	return (int64_t)ceil(spacing_ns);
}

/* Placing a local time takes tens of microseconds, so the last minute's is kept. */
static const char *parse_minute(const char *text, int64_t *ns)
{
	static char known_text[DATE_SIZE];
	static int64_t known_ns;

	if (strcmp(text, known_text) != 0) {
		const char *problem = parse_time(text, 0, ns);

		if (problem)
			return problem;
		SET_TEXT(known_text, "%s", text);
		known_ns = *ns;
	}
	*ns = known_ns;
	return NULL;
}

static const char *parse_date(const char *text, const char *end, struct table_time *out)
{
	const int minute_length = (int)strlen("2026-03-01T12:00");
	const char *zone = NULL, *problem;
	struct decimal seconds = { 0 };
	char minute[DATE_SIZE];
	uint64_t ns;

	if (end - text > minute_length && end - text < DATE_SIZE && text[minute_length] == ':')
		zone = decimal_read(text + minute_length + 1, end, ',', &seconds);
	if (!zone || seconds.is_negative || !decimal_scale(seconds, NS_PER_S, &ns) ||
	    ns >= 60 * NS_PER_S)
		return not_a_time;
	*(char *)mempcpy(mempcpy(minute, text, (size_t)minute_length), zone, (size_t)(end - zone)) =
		'\0';
	*out = (struct table_time){ 0 };
	problem = parse_minute(minute, &out->ns);
	if (problem || (uint64_t)out->ns > LATEST_NS)
		return problem ? problem : "that date is before 1970, or too late";
	out->ns += (int64_t)ns;
	set_digits(out, MIN(seconds.exponent, 0), NS_PER_S);
	return NULL;
}

const char *table_time_parse(const char *text, size_t length, int64_t unit_ns, char other_point,
			     struct table_time *out)
{
	const char *end = text + length, *whole_end;
	struct decimal number = { 0 };
	bool is_whole;
	uint64_t ns, fine;

	while (text < end && isspace((unsigned char)*text))
		text++;
	while (text < end && isspace((unsigned char)end[-1]))
		end--;
	whole_end = integer_read(text, end, &number.digits);
	is_whole = whole_end == end && text < end;
	if (whole_end == text + 4 && !is_whole && *whole_end == '-')
		return parse_date(text, end, out);
	if (!is_whole && decimal_read(text, end, other_point, &number) != end)
		return not_a_time;
	if (number.is_negative)
		return "a time is never negative";
	if (!decimal_scale(number, (uint64_t)unit_ns, &ns) || ns > LATEST_NS)
		return too_late;
	if (unit_ns == 1 && decimal_scale(number, NS_PER_MS, &fine) && fine % NS_PER_MS)
		return "a time in nanoseconds has no fraction; give its unit with --host-unit";
	*out = (struct table_time){ .ns = (int64_t)ns };
	set_digits(out, number.exponent, unit_ns);
	if (out->digit_ns > NS_PER_S)
		return "a spreadsheet has rounded this value, and its last digits are lost; take it "
		       "from the source again, with the column as text";
	if (!is_whole)
		out->double_ns = double_ns(out, unit_ns);
	return NULL;
}
