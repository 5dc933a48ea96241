/* The options that say how a stamp relates to the counter, and reading a stamp's text by them. */
#pragma once

#include "cli/io/options.h"
#include "lib/stamp/scale.h"

#define OPTION_UNSAID (-1)

/* A number in the stamp's unit, or in seconds if it was written with a unit. */
struct stamp_amount {
	struct decimal number;
	bool is_seconds;
};

struct stamp_options {
	int unit; /* enum timesync_unit, or OPTION_UNSAID */
	uint64_t bits;
	struct stamp_amount offset, wrap, step;
	bool is_hex;
};

const char *stamp_option_amount(const struct option_spec *spec, const char *text);

/* clang-format off */
#define STAMP_OPTIONS(options) \
	{ "unit", "ticks|s|ms|us|ns", "A stamp is the count, or the count divided by the nominal rate", option_choice, &(options)->unit }, \
	{ "offset", "N", "It needs N added, in its own unit, to count from the counter's zero", stamp_option_amount, &(options)->offset }, \
	{ "bits", "N", "It was made from the counter's low N bits", option_count, &(options)->bits }, \
	{ "wrap", "N", "It returns to 0 at N, in its own unit", stamp_option_amount, &(options)->wrap }, \
	{ "step", "N", "It moves N at a time, so its bounds widen by that", stamp_option_amount, &(options)->step }, \
	{ "hex", NULL, "It is hexadecimal even without 0x", option_flag, &(options)->is_hex }
/* clang-format on */

/* The form of stamps in @unit, but for its order. Reports a usage error. */
int stamp_options_form(const struct stamp_options *options, enum timesync_unit unit,
		       struct timesync_stamp_form *out);

/* A number in one unit of time, in another. */
static inline struct decimal stamp_change_unit(struct decimal number, int from, int to)
{
	number.exponent += 3 * (to - from);
	return number;
}

/* Reads a number, or hours, minutes and seconds as in 1:02:03.004,005, which come as seconds and
 * set @is_clock. Returns where it ends, or NULL. */
const char *stamp_read_number(const char *at, const char *end, bool is_hex, struct decimal *out,
			      bool *is_clock);

/* Reads a whole cell or line, in which a fraction may also follow @other_point. Returns NULL, or
 * what is wrong, which is parse_no_value for a blank. */
const char *stamp_parse(const struct stamp_options *options, const char *text, size_t length,
			char other_point, struct decimal *out);
