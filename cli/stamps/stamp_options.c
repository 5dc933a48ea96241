#include "stamp_options.h"

#include <ctype.h>
#include <string.h>

#include "cli/io/parse.h"
#include "cli/io/report.h"

const char *stamp_option_amount(const struct option_spec *spec, const char *text)
{
	static const char *const units[] = { "", "s", "ms", "us", "ns" };
	struct stamp_amount *amount = spec->target;
	const char *end = strchr(text, '\0'), *digits = text + (*text == '-');
	bool is_offset = !strcmp(spec->name, "offset");

	amount->number.is_negative = digits > text;
	end = strncasecmp(digits, "0x", 2) ? decimal_read(text, end, '.', &amount->number) :
					     integer_read(digits, end, &amount->number.digits);
	if (end && !is_offset && (amount->number.is_negative || !amount->number.digits))
		return "give a number above 0";
	for (int unit = 0; end && unit < (int)ARRAY_SIZE(units); unit++) {
		if (strcmp(end, units[unit]) != 0)
			continue;
		amount->is_seconds = unit;
		if (unit)
			amount->number = stamp_change_unit(amount->number, unit, TIMESYNC_UNIT_S);
		return NULL;
	}
	return "give a number in the stamp's own unit, or one with s, ms, us or ns";
}

static struct timesync_decimal in_unit(const struct stamp_amount *amount, enum timesync_unit unit)
{
	struct decimal number = amount->number;

	if (amount->is_seconds)
		number = stamp_change_unit(number, TIMESYNC_UNIT_S, (int)unit);
	return (struct timesync_decimal){ number.digits, number.exponent, number.is_negative };
}

int stamp_options_form(const struct stamp_options *options, enum timesync_unit unit,
		       struct timesync_stamp_form *out)
{
	struct stamp_form checked;

	if (options->bits > 64)
		return report_usage("--bits takes 1 to 64");
	*out = (struct timesync_stamp_form){ .unit = unit,
					     .bits = (uint32_t)options->bits,
					     .offset = in_unit(&options->offset, unit),
					     .wrap = in_unit(&options->wrap, unit),
					     .step = in_unit(&options->step, unit) };
	if (unit == TIMESYNC_UNIT_TICKS &&
	    (options->offset.is_seconds || options->wrap.is_seconds || options->step.is_seconds ||
	     stamp_form_read(out, &checked)))
		return report_usage(
			"the stamps are ticks, so --offset, --wrap and --step take whole numbers of up to 64 bits; or give --unit");
	return stamp_form_read(out, &checked) ?
		       report_usage(
			       "--offset, --wrap or --step is too large or too small for a time") :
		       0;
}

static bool is_digit(const char *at, const char *end)
{
	return at < end && *at >= '0' && *at <= '9';
}

/* Appends the digits that there are to a number, and drops any that do not fit. */
static inline const char *read_fraction(const char *at, const char *end, struct decimal *number)
{
	for (; is_digit(at, end); at++) {
		if (number->digits < UINT64_MAX / 10 && number->exponent > -30) {
			number->digits = number->digits * 10 + (uint64_t)(*at - '0');
			number->exponent--;
		}
	}
	return at;
}

/* Goes on from the first field of M:SS, H:MM:SS or D:HH:MM:SS. */
static const char *read_clock(const char *at, const char *end, uint64_t *seconds)
{
	uint64_t rest = 0;
	int fields = 0;

	for (; fields < 3 && is_digit(at + 2, end) && *at == ':' && is_digit(at + 1, end);
	     at += 3, fields++)
		rest = rest * 60 + (uint64_t)((at[1] - '0') * 10 + at[2] - '0');
	if (!fields || is_digit(at, end) || *seconds > UINT32_MAX)
		return NULL;
	*seconds = *seconds * (fields == 1 ? 60 : fields == 2 ? 3600 : 86400) + rest;
	return at;
}

const char *stamp_read_number(const char *at, const char *end, bool is_hex, struct decimal *out,
			      bool *is_clock)
{
	const char *start = at;
	bool has_prefix = end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x' &&
			  isxdigit((unsigned char)at[2]);

	*out = (struct decimal){ 0 };
	*is_clock = false;
	if (is_hex || has_prefix) {
		at = digits_read(at + 2 * has_prefix, end, 16, &out->digits);
		return at == start ? NULL : at;
	}
	at = digits_read(at, end, 10, &out->digits);
	if (!at || !is_digit(at + 1, end) || at == start)
		return at == start ? NULL : at;
	*is_clock = *at == ':';
	if (*is_clock && !(at = read_clock(at, end, &out->digits)))
		return NULL;
	if (!is_digit(at + 1, end) || *at != '.')
		return at;
	at = read_fraction(at + 1, end, out);
	/* Zephyr puts a comma before the microseconds. */
	if (*is_clock && out->exponent == -3 && is_digit(at + 1, end) && *at == ',')
		at = read_fraction(at + 1, end, out);
	return at;
}

static const char *parse_ticks_stamp(const struct stamp_options *options, const char *text,
				     const char *end, struct decimal *out)
{
	bool is_negative = options->offset.number.digits && *text == '-';
	const char *problem;

	*out = (struct decimal){ .is_negative = is_negative };
	problem = parse_ticks(text + is_negative, (size_t)(end - text) - is_negative, &out->digits);
	if (problem == parse_has_fraction)
		return "ticks are whole numbers, with no fraction or separator; for a time, give its --unit";
	return problem == parse_no_value ? "not a number" : problem;
}

const char *stamp_parse(const struct stamp_options *options, const char *text, size_t length,
			char other_point, struct decimal *out)
{
	const char *end = text + length;
	bool is_clock;

	parse_trim(&text, &end);
	if (text == end)
		return parse_no_value;
	if (options->is_hex)
		return stamp_read_number(text, end, true, out, &is_clock) == end ?
			       NULL :
			       "not a hexadecimal number of up to 64 bits";
	if (options->unit <= TIMESYNC_UNIT_TICKS)
		return parse_ticks_stamp(options, text, end, out);
	if (LIKELY(stamp_read_number(text, end, false, out, &is_clock) == end)) {
		if (is_clock)
			*out = stamp_change_unit(*out, TIMESYNC_UNIT_S, options->unit);
		return NULL;
	}
	return decimal_read(text, end, other_point, out) == end ? NULL : "not a number";
}
