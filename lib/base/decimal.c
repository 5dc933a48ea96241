#include "decimal.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

/* Any number with a greater exponent is zero, or overflows. */
#define MAX_EXPONENT 1000

static bool is_digit(const char *at, const char *end)
{
	return at < end && *at >= '0' && *at <= '9';
}

static const char *read_exponent(const char *e, const char *end, int *exponent)
{
	const char *at = e + 1 + (end - e > 1 && (e[1] == '-' || e[1] == '+'));
	int size = 0;

	if (!is_digit(at, end))
		return e;
	for (; is_digit(at, end); at++)
		size = MIN(size * 10 + (*at - '0'), MAX_EXPONENT);
	*exponent += e[1] == '-' ? -size : size;
	return at;
}

const char *decimal_read(const char *at, const char *end, char other_point, struct decimal *out)
{
	struct decimal number = { .is_negative = at < end && *at == '-' };
	const char *start = at + (at < end && (*at == '-' || *at == '+'));
	bool has_point = false, is_full = false;
	uint64_t more;

	for (at = start; at < end; at++) {
		if (is_digit(at, end)) {
			is_full = is_full || __builtin_mul_overflow(number.digits, 10, &more) ||
				  __builtin_add_overflow(more, *at - '0', &more);
			number.digits = is_full ? number.digits : more;
			number.exponent += is_full - has_point;
		} else if (!has_point && (*at == '.' || *at == other_point)) {
			has_point = true;
		} else {
			break;
		}
	}
	if (at - start == has_point)
		return NULL;
	if (at < end && (*at | 0x20) == 'e')
		at = read_exponent(at, end, &number.exponent);
	*out = number;
	return at;
}

bool decimal_scale(struct decimal number, uint64_t factor, uint64_t *out)
{
	uint128_t value = (uint128_t)number.digits * factor;

	for (; number.exponent < 0 && factor % 10 == 0 && factor; number.exponent++)
		value = (uint128_t)number.digits * (factor /= 10);
	for (; number.exponent < 0 && value; number.exponent++)
		value /= 10;
	for (; number.exponent > 0 && value && value <= UINT64_MAX; number.exponent--)
		value *= 10;
	*out = (uint64_t)value;
	return value <= UINT64_MAX;
}

int quantity_parse(const char *text, const struct unit *units, int64_t bare_factor, int64_t *out)
{
	const char *end = strchr(text, '\0'), *rest;
	struct decimal number = { 0 };
	uint64_t value;

	text += strspn(text, " \t");
	rest = strncasecmp(text, "0x", 2) ? decimal_read(text, end, ',', &number) :
					    integer_read(text, end, &number.digits);
	if (!rest || number.is_negative)
		return -EINVAL;
	rest += strspn(rest, " \t");
	while (units->name && strcasecmp(rest, units->name) != 0)
		units++;
	if (*rest ? !units->name : !bare_factor)
		return -EINVAL;
	if (!decimal_scale(number, (uint64_t)(*rest ? units->factor : bare_factor), &value) ||
	    value > INT64_MAX)
		return -ERANGE;
	*out = (int64_t)value;
	return 0;
}

int duration_parse(const char *text, int64_t bare_unit_ns, int64_t *ns)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ "d", NS_PER_DAY },
		{ "days", NS_PER_DAY },
		{ NULL, 0 },
	};

	return quantity_parse(text, units, bare_unit_ns, ns);
}
