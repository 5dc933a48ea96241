#include "table_count.h"

#include <inttypes.h>
#include <math.h>

#include "cli/io/parse.h"
#include "lib/base/decimal.h"
#include "lib/format/knot.h"
#include "table_time.h"

static const char too_wide[] = "that does not fit the counter's width; check --bits";

static bool read_hex(const char *text, const char *end, uint64_t *value)
{
	if (end - text > 2 && text[0] == '0' && (text[1] | 0x20) == 'x')
		text += 2;
	return text < end && digits_read(text, end, 16, value) == end;
}

static const char *parse_as_time(const char *text, const char *end,
				 const struct table_options *options, char other_point,
				 struct table_count *out)
{
	const long double ticks_per_ns = options->hz / (long double)NS_PER_S;
	struct table_time time;
	const char *problem =
		table_time_parse(text, (size_t)(end - text), options->unit_ns, other_point, &time);
	long double ticks;

	if (problem)
		return problem;
	ticks = roundl(time.ns * ticks_per_ns);
	if (ticks >= 0x1p64)
		return "it does not fit in 64 bits";
	out->ticks = (uint64_t)ticks;
	out->doubt_ns = llroundl(fabsl(ticks / ticks_per_ns - time.ns)) + time.double_ns +
			(time.digit_ns > llroundl(1 / ticks_per_ns) ? time.digit_ns : 0);
	return NULL;
}

static const char *parse_hex(const char *text, const char *end, const struct table_options *options,
			     struct table_count *out)
{
	char digits[24];

	if (!read_hex(text, end, &out->ticks))
		return "not a hexadecimal number of up to 64 bits";
	if (!options->unit_ns)
		return NULL;
	SET_TEXT(digits, "%" PRIu64, out->ticks);
	return parse_as_time(digits, strchr(digits, '\0'), options, '.', out);
}

/* A counter that is printed as a signed number turns negative halfway to its wrap. */
static const char *parse_negative(const char *digits, const char *end,
				  const struct table_options *options, uint64_t *ticks)
{
	const uint64_t mask = counter_mask(options->counter.bits);
	const char *problem = parse_ticks(digits, (size_t)(end - digits), ticks);

	if (!options->bits && options->counter.bits == 64)
		return "if the counter is printed with a sign, give its width with --bits";
	if (options->unit_ns && (double)options->unit_ns * options->hz != NS_PER_S)
		return "a negative count must be in ticks";
	if (problem || *ticks > mask / 2 + 1)
		return problem ? problem : too_wide;
	*ticks = -*ticks & mask;
	return NULL;
}

static const char *parse_any(const char *text, const char *end, const struct table_options *options,
			     char other_point, struct table_count *out)
{
	const char *problem;
	uint64_t value;

	if (options->is_hex)
		return parse_hex(text, end, options, out);
	if (end - text > 1 && *text == '-')
		return parse_negative(text + 1, end, options, &out->ticks);
	problem = options->unit_ns ? parse_as_time(text, end, options, other_point, out) :
				     parse_ticks(text, (size_t)(end - text), &out->ticks);
	if (problem && read_hex(text, end, &value) && integer_read(text, end, &value) != end)
		return "not a decimal number; if it is hexadecimal, give --hex";
	return problem;
}

const char *table_count_parse(const char *text, size_t length, const struct table_options *options,
			      char other_point, struct table_count *out)
{
	const char *end = text + length, *problem;

	*out = (struct table_count){ 0 };
	parse_trim(&text, &end);
	problem = parse_any(text, end, options, other_point, out);
	if (problem)
		return problem;
	if (options->wrap_ticks)
		return out->ticks < options->wrap_ticks ? NULL : "the counter never reaches --wrap";
	return out->ticks > counter_mask(options->counter.bits) ? too_wide : NULL;
}
