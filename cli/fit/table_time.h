/* Reads a time from a cell of a table, exactly, and says how coarse it is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_time {
	int64_t ns;
	int64_t digit_ns; /* what its last digit is worth; 0 if no more than a nanosecond */
	int64_t nonzero_digit_ns; /* the same, without final zeros in a fraction or below a
				     millisecond */
	int64_t double_ns; /* the spacing of doubles there, if it may be one; else 0 */
};

/* A number of @unit_ns, or an ISO 8601 date and time. Returns NULL, or what is wrong. */
const char *table_time_parse(const char *text, size_t length, int64_t unit_ns, char other_point,
			     struct table_time *out);
