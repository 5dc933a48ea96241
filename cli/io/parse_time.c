#include "parse_time.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "lib/base/decimal.h"

static const char not_a_time[] = "give " PARSE_TIME_FORMS;
static const char out_of_range[] = "it is too far from 1970 for 64 bits of nanoseconds";

static const char *read_duration(const char *text, int64_t bare_unit_ns, int64_t *ns)
{
	int r = duration_parse(text, bare_unit_ns, ns);

	return r == 0 ? NULL : r == -ERANGE ? out_of_range : not_a_time;
}

/* Reads an optional ".123", and returns what follows it. */
static const char *read_fraction(const char *at, uint64_t *ns)
{
	struct decimal fraction;
	const char *rest = decimal_read(at, at + strspn(at, ".,0123456789"), ',', &fraction);

	return rest && !isdigit((unsigned char)*at) && decimal_scale(fraction, NS_PER_S, ns) ?
		       rest :
		       at;
}

const char *parse_duration(const char *text, int64_t *ns)
{
	if (duration_parse(text, NS_PER_S, ns) < 0 || *ns == 0)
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
	uint64_t fraction_ns = 0;
	int64_t seconds;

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
		return read_duration(text + 1, NS_PER_S, ns);
	if (*text == '-') {
		problem = read_duration(text + 1, 0, ns);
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
	return read_duration(text, 1, ns);
}
