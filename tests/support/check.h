/* cmocka, with the assertions that it lacks and a random source that can be replayed. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "lib/base/random.h"
#include "lib/base/util.h"

/* cmocka's own range check is unsigned. */
#define assert_between(value, least, most) \
	check_between(value, least, most, #value, __FILE__, __LINE__)
#define assert_within(value, expected, tolerance) \
	assert_between(value, (expected) - (tolerance), (expected) + (tolerance))

static inline void check_between(int64_t value, int64_t least, int64_t most, const char *text,
				 const char *file, int line)
{
	if (value >= least && value <= most)
		return;
	print_error("%s is %" PRId64 ", outside [%" PRId64 ", %" PRId64 "]\n", text, value, least,
		    most);
	_fail(file, line);
}

/* $TIMESYNC_TEST_SEED, else a fixed one; printed so that a failure can be replayed. */
static inline uint64_t test_seed(void)
{
	const char *text = getenv("TIMESYNC_TEST_SEED");
	uint64_t seed = text ? strtoull(text, NULL, 0) : 1;

	print_message("# TIMESYNC_TEST_SEED=%" PRIu64 "\n", seed);
	return seed;
}
