#include "parse.h"

#include <ctype.h>
#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/util.h"

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

const char parse_no_value[] = "there is no value";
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

/* Returns where the digits end, or NULL if the value needs more than 64 bits. */
static const char *read_decimal(const char *at, const char *end, uint64_t *out)
{
	uint64_t value = 0;

	for (; at < end && *at >= '0' && *at <= '9'; at++) {
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *at - '0', &value))
			return NULL;
	}
	*out = value;
	return at;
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
			const char *stop = read_decimal(at, end, &ticks[count]);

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

static const char *read_hex(const char *at, const char *end, uint64_t *out)
{
	uint64_t value = 0;

	for (; at < end && isxdigit((unsigned char)*at); at++) {
		if (value >> 60)
			return NULL;
		value = value << 4 | (uint64_t)((*at & 0xf) + 9 * (*at >> 6));
	}
	*out = value;
	return at;
}

/* As NumPy writes whole numbers: "1.234000e+03" is exact, since it spells out every digit. */
static const char *shift_point(uint64_t *value, const char *point, const char *e, const char *end)
{
	const char *at = point + 1;
	uint64_t places = 0;

	if (e == point || end[-1] == '+' ||
	    read_decimal(e + 1 + (e[1] == '+'), end, &places) != end)
		return rounded;
	for (; places && at < e && isdigit((unsigned char)*at) && *value < LEAST_ROUNDED; places--)
		*value = *value * 10 + (uint64_t)(*at++ - '0');
	while (at < e && *at == '0')
		at++;
	return places == 0 && at == e && *value < LEAST_ROUNDED ? NULL : rounded;
}

/* Judges what follows the digits of @value: NULL if that leaves it a whole, exact number. */
static const char *judge_rest(uint64_t *value, const char *rest, const char *end)
{
	const char *at = rest;

	while (at < end && (*at == '.' || *at == ',' || isdigit((unsigned char)*at)))
		at++;
	if (end - at > 1 && (*at | 0x20) == 'e' && (at[1] == '+' || at > rest))
		return shift_point(value, rest, at, end);
	if (at != end)
		return not_a_number;
	/* As pandas and spreadsheets write whole numbers. Three zeros may be a thousand. */
	if ((end - rest == 2 || end - rest == 3) && rest[1] == '0' && end[-1] == '0')
		return *value < LEAST_ROUNDED ? NULL : rounded;
	return "ticks are whole numbers, with no fraction or separator";
}

const char *parse_ticks(const char *text, size_t length, uint64_t *ticks)
{
	const char *end = text + length, *rest;
	bool hex;

	if (LIKELY(read_usual(text, length, ticks)))
		return NULL;
	while (text < end && (unsigned char)*text <= ' ' && isspace((unsigned char)*text))
		text++;
	while (text < end && (unsigned char)end[-1] <= ' ' && isspace((unsigned char)end[-1]))
		end--;
	if (text == end)
		return parse_no_value;
	hex = end - text > 2 && text[0] == '0' && (text[1] | 0x20) == 'x';
	rest = hex ? read_hex(text + 2, end, ticks) : read_decimal(text, end, ticks);
	if (LIKELY(rest == end))
		return NULL;
	if (!rest)
		return "it does not fit in 64 bits";
	if (*text == '-' && end - text > 1)
		return "ticks are never negative; print the counter as an unsigned number";
	return hex || rest == text ? not_a_number : judge_rest(ticks, rest, end);
}
