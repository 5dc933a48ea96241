#include "check.h"
#include "drivers/common/driver.h"

#include <errno.h>
#include <string.h>

static struct device_spec parse(const char *text)
{
	struct device_spec spec;
	struct problem problem;

	if (spec_parse(text, &spec, &problem) < 0)
		fail_msg("%s: %s", text, problem.text);
	return spec;
}

static void test_values_are_read_exactly(void **state)
{
	struct device_spec spec =
		parse("sim:name=a.b-c_1,hz=19.2e6,bits=032,seed=0x10,start=18446744073709551615");

	assert_string_equal(spec.driver->name, "sim");
	assert_string_equal(spec_text(&spec, "name", NULL), "a.b-c_1");
	assert_true(spec_number(&spec, "hz", 0) == 19200000);
	assert_int_equal(spec_integer(&spec, "bits", 0), 32);
	assert_int_equal(spec_integer(&spec, "seed", 0), 16);
	assert_int_equal(spec_integer(&spec, "start", 0), UINT64_MAX);
	assert_int_equal(spec_integer(&spec, "burst", 7), 7);
}

static void test_a_mistake_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "", "no driver ''" },
		{ "cuda", "the drivers are host ascend" },
		{ "host:rate=5", "no option 'rate'; it takes raw name" },
		{ "host:,hz=5", "no option ''" },
		{ "host:hz", "hz needs a value" },
		{ "host:hz=5,hz=6", "given twice" },
		{ "host:hz=50MHz", "not '50MHz'" },
		{ "host:hz=nan", "not 'nan'" },
		{ "host:period=0.001", "from 0.01 to 3600" },
		{ "host:bits=65", "whole number from 8 to 64" },
		{ "host:bits=32.5", "whole number" },
		{ "sim:seed=-0", "whole number" },
		{ "sim:seed=18446744073709551616", "whole number" },
		{ "host:name=a/b", "'a/b' does not fit" },
		{ "host:name=..", "does not fit" },
		{ "host:name=abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuv", "up to 47" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct device_spec spec;
		struct problem problem;

		assert_int_equal(spec_parse(cases[i][0], &spec, &problem), -EINVAL);
		if (!strstr(problem.text, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], problem.text);
	}
}

static void test_text_and_added_options_give_the_same_bytes(void **state)
{
	struct device_spec whole = parse("sim:ppm=20"), built = parse("sim");
	struct problem problem;
	char overlong[TIMESYNC_TEXT_SIZE + 1] = "";

	memset(overlong, '0', TIMESYNC_TEXT_SIZE);
	assert_int_equal(spec_add_option(&built, "ppm", overlong, &problem), -EINVAL);
	assert_int_equal(spec_add_option(&built, "ppm", "20", &problem), 0);
	assert_memory_equal(&whole, &built, sizeof(whole));
}

static void test_the_user_outranks_the_device_which_outranks_the_defaults(void **state)
{
	struct device_spec spec = parse("host:bits=40");
	struct counter_traits traits = { .bits = 36, .step_ticks = 32 };

	driver_complete_traits(&spec, &traits);
	assert_int_equal(traits.bits, 40);
	assert_int_equal(traits.step_ticks, 32);
	assert_int_equal(traits.burst_readings, 16);
	assert_int_equal(traits.wander_ppb, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_are_read_exactly),
		cmocka_unit_test(test_a_mistake_is_named),
		cmocka_unit_test(test_text_and_added_options_give_the_same_bytes),
		cmocka_unit_test(test_the_user_outranks_the_device_which_outranks_the_defaults),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
