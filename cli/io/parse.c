#include "parse.h"

#include <ctype.h>
#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/decimal.h"

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

const char parse_no_value[] = "there is no value";
const char parse_has_fraction[] = "ticks are whole numbers, with no fraction or separator";
static const char not_a_number[] = "not a number; write ticks in decimal, or in hex after 0x";
static const char rounded[] = "a spreadsheet has rounded this value, and its last digits are lost; "
			      "take it from the source again, with the column as text";

/* A spreadsheet keeps 15 digits, and a double little more. */
#define LEAST_ROUNDED UINT64_C(1000000000000000)

/* Eight characters as digits, the first in the lowest byte. */
static inline uint64_t load_digits(const char *text)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	return le64toh(word) ^ EVERY_BYTE('0');
}

/* Joining neighbours in pairs takes three multiplications for all eight. A byte that is no digit
 * leaves bits in @others. */
static inline uint64_t join_digits(uint64_t word, uint64_t *others)
{
	*others |= (word | (word + EVERY_BYTE(6))) & EVERY_BYTE(0xf0);
	word = (word * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
	word = (word * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
	return word * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* The usual value: 8 to 19 digits, which cannot overflow, and nothing else. */
static inline bool read_usual(const char *text, size_t length, uint64_t *out)
{
	const uint64_t e8 = 100000000;
	uint64_t others = 0, value;

	if (length < 8 || length > 19)
		return false;
	value = join_digits(load_digits(text) << (-length % 8 * 8), &others);
	if (length > 16)
		value = value * e8 + join_digits(load_digits(text + length - 16), &others);
	if (length > 8)
		value = value * e8 + join_digits(load_digits(text + length - 8), &others);
	*out = value;
	return !others;
}

size_t parse_bare_lines(const char *at, const char *end, uint64_t *ticks, const char **starts,
			size_t capacity)
{
	size_t count = 0, digits = 0, length = SIZE_MAX;

	/* Guessing that a line is as long as the last lets the processor work on several. */
	for (; count < capacity; count++, at += length) {
		if (UNLIKELY((size_t)(end - at) < length || at[length - 1] != '\n' ||
			     (length - digits == 2 && at[digits] != '\r') ||
			     !read_usual(at, digits, &ticks[count]))) {
			const char *stop = digits_read(at, end, 10, &ticks[count]);

			if (!stop || stop == at)
				break;
			digits = (size_t)(stop - at);
			stop += stop < end && *stop == '\r';
			if (stop == end || *stop != '\n')
				break;
			length = (size_t)(stop + 1 - at);
		}
		starts[count] = at;
	}
	starts[count] = at;
	return count;
}

/* Judges a number with more than digits, which end at @rest: NULL if it is whole and exact. */
static const char *judge_rest(const char *text, const char *rest, const char *end, uint64_t *value)
{
	const char *e = rest;
	struct decimal number;
	uint64_t whole;

	while (e < end && (*e == '.' || *e == ',' || isdigit((unsigned char)*e)))
		e++;
	/* As pandas and spreadsheets write whole numbers. Three zeros may be a thousand. */
	if (e == end && (end - rest == 2 || end - rest == 3) && rest[1] == '0' && end[-1] == '0')
		return *value < LEAST_ROUNDED ? NULL : rounded;
	if (e == end)
		return parse_has_fraction;
	if (end - e < 2 || (*e | 0x20) != 'e' || (e[1] != '+' && e == rest))
		return not_a_number;
	/* As NumPy writes them: "1.234000e+03" is exact, since it spells out every digit. */
	if (decimal_read(text, end, ',', &number) != end || number.exponent > 0 ||
	    !decimal_scale(number, 1, value) || *value >= LEAST_ROUNDED)
		return rounded;
	decimal_scale((struct decimal){ *value, -number.exponent, false }, 1, &whole);
	return whole == number.digits ? NULL : rounded;
}

const char *parse_ticks(const char *text, size_t length, uint64_t *ticks)
{
	const char *end = text + length, *rest;

	if (LIKELY(read_usual(text, length, ticks)))
		return NULL;
	parse_trim(&text, &end);
	if (text == end)
		return parse_no_value;
	rest = integer_read(text, end, ticks);
	if (LIKELY(rest == end))
		return NULL;
	if (!rest)
		return "it does not fit in 64 bits";
	if (*text == '-' && end - text > 1)
		return "ticks are never negative; print the counter as an unsigned number";
	return rest == text || (text[1] | 0x20) == 'x' ? not_a_number :
							 judge_rest(text, rest, end, ticks);
}
