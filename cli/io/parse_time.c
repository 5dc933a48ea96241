#include "parse_time.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/format/slope.h"

static const char not_a_time[] = "give " PARSE_TIME_FORMS;
static const char out_of_range[] = "it is too far from 1970 for 64 bits of nanoseconds";

/* Reads an optional ".123" into billionths, and returns what follows it. */
static const char *read_fraction(const char *at, int64_t *billionths)
{
	int64_t weight = NS_PER_S;

	*billionths = 0;
	if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
		return at;
	for (at++; isdigit((unsigned char)*at); at++) {
		weight /= 10;
		*billionths += (*at - '0') * weight;
	}
	return at;
}

/* A decimal number and its unit, which is @default_unit if the text has none. */
static const char *read_quantity(const char *text, const char *default_unit, int64_t *ns)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {
		{ "ns", 1 },	     { "us", NS_PER_US },    { "ms", NS_PER_MS },
		{ "s", NS_PER_S },   { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
		{ "d", NS_PER_DAY },
	};
	uint64_t whole = strtoull(text, NULL, 10);
	int64_t billionths;
	const char *rest = text + strspn(text, "0123456789");
	const char *unit = read_fraction(rest, &billionths);

	for (size_t i = 0; i < ARRAY_SIZE(units) && rest > text; i++) {
		uint128_t total = (uint128_t)whole * NS_PER_S + (uint64_t)billionths;

		if (strcmp(*unit ? unit : default_unit, units[i].name) != 0)
			continue;
		if (whole > (uint64_t)(INT64_MAX / units[i].ns - 1))
			return out_of_range;
		*ns = (int64_t)(total * (uint64_t)units[i].ns / NS_PER_S);
		return NULL;
	}
	return not_a_time;
}

const char *parse_duration(const char *text, int64_t *ns)
{
	if (read_quantity(text, "s", ns) || *ns == 0)
		return "give a duration such as 500ms, 10s, 5m, 2h or 1d";
	return NULL;
}

/* Seconds since 1970 of a local time, which a change of daylight saving may skip or repeat. */
static const char *place_local_time(const struct tm *wanted, int64_t *seconds)
{
	int fits = 0;

	for (int daylight = 0; daylight <= 1; daylight++) {
		struct tm tm = *wanted;
		time_t found;

		tm.tm_isdst = daylight;
		found = mktime(&tm);
		if (tm.tm_hour != wanted->tm_hour || tm.tm_min != wanted->tm_min)
			continue;
		fits += fits == 0 || found != *seconds;
		*seconds = found;
	}
	return fits == 1 ? NULL : "the clocks changed then; add the zone, as in +02:00 or Z";
}

static const char *parse_iso(const char *text, int64_t *ns)
{
	struct tm tm = { 0 }, date;
	const char *at = strptime(text, "%Y-%m-%d", &tm), *problem = NULL;
	int64_t seconds, fraction_ns = 0;

	if (at && (*at == 'T' || *at == ' '))
		at = strptime(at + 1, "%H:%M", &tm);
	if (at && *at == ':' && (at = strptime(at, ":%S", &tm)))
		at = read_fraction(at, &fraction_ns);
	if (!at)
		return not_a_time;
	date = tm;
	seconds = timegm(&date);
	if (date.tm_mday != tm.tm_mday || tm.tm_sec > 59)
		return "there is no such date or time";
	if (*at == '\0')
		problem = place_local_time(&tm, &seconds);
	else if ((at = strptime(strcmp(at, " UTC") ? at : "Z", "%z", &tm)) && *at == '\0')
		seconds -= tm.tm_gmtoff;
	else
		problem = not_a_time;
	if (!problem && (__builtin_mul_overflow(seconds, NS_PER_S, ns) ||
			 __builtin_add_overflow(*ns, fraction_ns, ns)))
		return out_of_range;
	return problem;
}

const char *parse_time(const char *text, int64_t now_ns, int64_t *ns)
{
	size_t digits = strspn(text, "0123456789");
	const char *problem;

	if (!strcmp(text, "now")) {
		*ns = now_ns;
		return NULL;
	}
	if (*text == '@')
		return read_quantity(text + 1, "s", ns);
	if (*text == '-') {
		problem = read_quantity(text + 1, "", ns);
		if (!problem)
			*ns = now_ns - *ns;
		return problem;
	}
	if (digits == 4 && text[digits] == '-')
		return parse_iso(text, ns);
	if (!digits || text[digits])
		return not_a_time;
	/* Such a number is far more likely to count seconds, ms or us than to mean 1970. */
	if (digits > 1 && digits < 17)
		return "as nanoseconds that is early in 1970; for Unix seconds, put @ before it";
	return read_quantity(text, "ns", ns);
}
