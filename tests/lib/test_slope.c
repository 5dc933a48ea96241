#include "check.h"
#include "lib/format/slope.h"

static void test_a_line_ends_exactly_on_its_knot_and_never_passes_it(void **state)
{
	uint64_t seed = test_seed();

	for (int i = 0; i < 200000; i++) {
		uint64_t ns = 1 + (random_below(&seed, 365 * (uint64_t)NS_PER_DAY) >>
				   random_below(&seed, 54));
		uint64_t ticks =
			1 + ns / NS_PER_S + (random_next(&seed) >> (13 + random_below(&seed, 51)));
		uint64_t slope = slope_from_ratio(ns, ticks);
		uint64_t part = random_below(&seed, ticks);
		int64_t exact_ns = (int64_t)((uint128_t)part * ns / ticks);

		if (ticks / 1024 > ns)
			continue;
		assert_int_equal(slope_apply(slope, ticks), ns);
		assert_between((int64_t)slope_apply(slope, part), exact_ns,
			       MIN(exact_ns + 1, (int64_t)ns));
	}
}

static void test_whole_nanosecond_periods_are_exact(void **state)
{
	assert_int_equal(slope_apply(slope_from_double(20), 350000000), 7 * NS_PER_S);
	assert_int_equal(slope_apply(slope_from_double(1e9), 86400), NS_PER_DAY);
	assert_int_equal(slope_apply(slope_from_double(1), 1), 1);
}

static void test_a_period_of_19_2_mhz_keeps_its_fraction_for_a_day(void **state)
{
	uint64_t slope = slope_from_double(1e9 / 19.2e6);

	assert_within((int64_t)slope_apply(slope, UINT64_C(19200000) * 86400), NS_PER_DAY, 1);
	assert_within((int64_t)slope_ticks_in(slope, NS_PER_DAY), INT64_C(19200000) * 86400, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_line_ends_exactly_on_its_knot_and_never_passes_it),
		cmocka_unit_test(test_whole_nanosecond_periods_are_exact),
		cmocka_unit_test(test_a_period_of_19_2_mhz_keeps_its_fraction_for_a_day),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
