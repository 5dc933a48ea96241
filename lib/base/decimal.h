/* Reads numbers exactly, where a double would lose digits. The text needs no NUL. */
#pragma once

#include <ctype.h>
#include <stdbool.h>

#include "util.h"

/* A number as it was written: digits * 10^exponent, so 1.50 has the digits 150. */
struct decimal {
	uint64_t digits; /* as many as fit; the rest are dropped */
	int exponent;
	bool is_negative;
};

/* Reads the digits of base 10 or 16 that there are, perhaps none. Returns where they end, or NULL
 * if the value needs more than 64 bits. */
static inline const char *digits_read(const char *at, const char *end, unsigned int base,
				      uint64_t *out)
{
	uint64_t value = 0;

	for (; at < end; at++) {
		unsigned int digit = (unsigned int)(*at - '0');

		/* One test for both kinds of hex digit, which come in no order. */
		if (base == 16 && isxdigit((unsigned char)*at))
			digit = (unsigned int)(*at & 0xf) + 9 * (unsigned int)(*at >> 6);
		else if (digit > 9)
			break;
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return NULL;
	}
	*out = value;
	return at;
}

/* The same for decimal, or hexadecimal after 0x. A leading zero does not mean octal. */
static inline const char *integer_read(const char *at, const char *end, uint64_t *out)
{
	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		return digits_read(at + 2, end, 16, out);
	return digits_read(at, end, 10, out);
}

/* Reads a sign, digits, a fraction and an exponent, of which one digit must be there. The fraction
 * follows '.' or @other_point. Returns where the number ends, or NULL. */
const char *decimal_read(const char *at, const char *end, char other_point, struct decimal *out);

/* The number's size times @factor, rounded down. False if that needs more than 64 bits. */
bool decimal_scale(struct decimal number, uint64_t factor, uint64_t *out);

struct unit {
	const char *name;
	int64_t factor;
};

/* A number that is not negative and its unit, in any case. @units ends with a NULL name. A bare
 * number is multiplied by @bare_factor, or refused if that is 0. Fails with -EINVAL or -ERANGE. */
int quantity_parse(const char *text, const struct unit *units, int64_t bare_factor, int64_t *out);

/* The same with the units of time: ns, us, ms, s, m or min, h, and d or days. */
int duration_parse(const char *text, int64_t bare_unit_ns, int64_t *ns);
