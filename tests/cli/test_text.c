/* The command's own parsing and formatting, against libc's and against fixed cases. */
#include "check.h"

#include <errno.h>

#include "cli/io/format.h"
#include "cli/io/parse.h"
#include "cli/io/parse_time.h"
#include "lib/base/decimal.h"
#include "lib/base/text.h"

#define NOON_NS (INT64_C(1772366400) * NS_PER_S) /* 2026-03-01T12:00:00Z */
#define ROUNDS 50000

static void check_round_trip(uint64_t value)
{
	char ours[FORMAT_SIZE], expected[FORMAT_SIZE], lines[4 * FORMAT_SIZE];
	const char *starts[4];
	uint64_t parsed, ticks[3];

	*format_int(ours, (int64_t)value) = '\0';
	SET_TEXT(expected, "%" PRId64, (int64_t)value);
	assert_string_equal(ours, expected);
	*format_uint(ours, value) = '\0';
	SET_TEXT(expected, "%" PRIu64, value);
	assert_string_equal(ours, expected);
	assert_null(parse_ticks(expected, strlen(expected), &parsed));
	assert_int_equal(parsed, value);
	SET_TEXT(lines, "%s\n7\n%s x\n%20s", expected, expected, "");
	assert_int_equal(parse_bare_lines(lines, strchr(lines, '\0'), ticks, starts, 3), 2);
	assert_int_equal(ticks[0], value);
	assert_int_equal(ticks[1], 7);
	assert_ptr_equal(starts[2], lines + strlen(expected) + 3);
	SET_TEXT(expected, value & 1 ? "0x%" PRIx64 : " 0X%" PRIX64 "\r", value);
	assert_null(parse_ticks(expected, strlen(expected), &parsed));
	assert_int_equal(parsed, value);
}

static void test_integers_of_every_length_match_libc(void **state)
{
	uint64_t seed = test_seed(), power = 1;

	for (int digits = 0; digits < 20; digits++, power *= 10) {
		check_round_trip(power - 1);
		check_round_trip(power);
	}
	check_round_trip(UINT64_MAX);
	check_round_trip(UINT64_C(1) << 63);
	for (int round = 0; round < ROUNDS; round++)
		check_round_trip(random_next(&seed) >> round % 64);
}

static void test_any_stray_byte_among_digits_is_refused(void **state)
{
	for (size_t at = 2; at < 17; at++) {
		for (int byte = 0; byte < 256; byte++) {
			char text[] = "1234567890123456789";
			uint64_t ticks;

			text[at] = (char)byte;
			assert_int_equal(!parse_ticks(text, sizeof(text) - 1, &ticks),
					 byte >= '0' && byte <= '9');
		}
	}
}

static void check_problem(const char *text, const char *problem, const char *word)
{
	if (!problem || !strstr(problem, word))
		fail_msg("'%s' gave '%s', which lacks '%s'", text, problem ? problem : "", word);
}

static void test_bad_ticks_are_refused_by_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "1.8E+18", "spreadsheet" },
		{ "1,80E+18", "spreadsheet" },
		{ "2e+09", "spreadsheet" },
		{ "1800000000000000000.0", "spreadsheet" },
		{ "18446744073709551616", "64 bits" },
		{ "0x10000000000000000", "64 bits" },
		{ "-5", "negative" },
		{ "12.5", "whole" },
		{ "12.000", "whole" },
		{ "1,234", "whole" },
		{ "0x", "not a number" },
		{ "1e5", "not a number" },
		{ "1 2", "not a number" },
		{ " ", "no value" },
	};
	uint64_t ticks;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_problem(cases[i][0], parse_ticks(cases[i][0], strlen(cases[i][0]), &ticks),
			      cases[i][1]);
	assert_null(parse_ticks("1234.0", 6, &ticks));
	assert_int_equal(ticks, 1234);
}

static void test_iso_times_match_libc_and_parse_back(void **state)
{
	uint64_t seed = test_seed();

	for (int round = 0; round < ROUNDS; round++) {
		time_t second = (int64_t)random_next(&seed) / NS_PER_S;
		int64_t fraction_ns = (int64_t)(random_next(&seed) % NS_PER_S), parsed_ns;
		char date[FORMAT_SIZE], expected[2 * FORMAT_SIZE];

		strftime(date, sizeof(date), "%FT%T", gmtime(&second));
		SET_TEXT(expected, "%s.%09" PRId64 "Z", date, fraction_ns);
		assert_string_equal(ISO(second * NS_PER_S + fraction_ns), expected);
		assert_null(parse_time(expected, 0, &parsed_ns));
		assert_int_equal(parsed_ns, second * NS_PER_S + fraction_ns);
	}
}

static void test_every_form_of_time_is_read(void **state)
{
	static const struct {
		const char *text;
		int64_t after_noon_ns;
	} cases[] = {
		{ "now", 0 },
		{ "-10m", -600 * NS_PER_S },
		{ "-1.5d", -3 * NS_PER_DAY / 2 },
		{ "1772366400000000007", 7 },
		{ "@1772366400.25", NS_PER_S / 4 },
		{ "2026-03-01T12:00Z", 0 },
		{ "2026-03-01T06:30:00,5-05:30", NS_PER_S / 2 },
		{ "2026-03-01 14:00:00 +0200", 0 },
		{ "2026-03-01 13:00:01", NS_PER_S },
		{ "2026-03-02", 11 * NS_PER_DAY / 24 },
		{ "2026-07-01T14:00", 122 * NS_PER_DAY },
	};
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(parse_time(cases[i].text, NOON_NS, &ns));
		assert_int_equal(ns - NOON_NS, cases[i].after_noon_ns);
	}
}

static void test_doubtful_times_are_refused_by_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "1772366400", "put @" },
		{ "1772366400000", "put @" },
		{ "2026-02-30", "no such" },
		{ "2026-10-25T02:30", "add the zone" },
		{ "2026-03-29T02:30", "add the zone" },
		{ "9999-01-01T00:00Z", "too far" },
		{ "-999999d", "too far" },
		{ "-10", "give now" },
		{ "2026-03-01T12:00 CET", "give now" },
		{ "01/02/2026", "give now" },
		{ "", "give now" },
	};
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_problem(cases[i][0], parse_time(cases[i][0], NOON_NS, &ns), cases[i][1]);
}

static void test_a_duration_has_one_grammar_everywhere(void **state)
{
	static const char *const spellings[] = {
		"90",	 "90s",	 "1.5m", "1,5min",     "1.5 MIN",	 ".025h",
		"9e4ms", "+90.", "0x5a", "90000000us", "90000000000.9ns"
	};
	static const char *const mistakes[] = { "", "s", ".", "-1", "1e", "1.2.3", "1 s s", "nan" };
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_int_equal(duration_parse(spellings[i], NS_PER_S, &ns), 0);
		assert_int_equal(ns, 90 * NS_PER_S);
	}
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		assert_int_equal(duration_parse(mistakes[i], NS_PER_S, &ns), -EINVAL);
	assert_int_equal(duration_parse("90", 0, &ns), -EINVAL);
	assert_int_equal(duration_parse("1e999999999999d", 0, &ns), -ERANGE);
	assert_int_equal(duration_parse("9223372036.854775808", NS_PER_S, &ns), -ERANGE);
	assert_int_equal(duration_parse("9223372036.8547758079999999", NS_PER_S, &ns), 0);
	assert_int_equal(ns, INT64_MAX);
}

static void test_durations_keep_three_digits(void **state)
{
	assert_string_equal(DURATION(999), "999 ns");
	assert_string_equal(DURATION(1250), "1.25 us");
	assert_string_equal(DURATION(-90 * NS_PER_S), "-1.50 min");
	assert_string_equal(DURATION(400 * NS_PER_DAY), "400 d");
}

static void test_only_printable_text_reaches_a_terminal(void **state)
{
	assert_string_equal(TEXT_SAFE("gr\xc3\xbcn \xf0\x9f\x95\x90"),
			    "gr\xc3\xbcn \xf0\x9f\x95\x90");
	assert_string_equal(TEXT_SAFE("\033[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
	assert_string_equal(TEXT_SAFE("\xc2\x9b \x9b"), "\\xc2\\x9b \\x9b");
	assert_string_equal(TEXT_SAFE("\xc0\xaf \xed\xa0\x80 \xe2\x82"),
			    "\\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_integers_of_every_length_match_libc),
		cmocka_unit_test(test_any_stray_byte_among_digits_is_refused),
		cmocka_unit_test(test_bad_ticks_are_refused_by_cause),
		cmocka_unit_test(test_iso_times_match_libc_and_parse_back),
		cmocka_unit_test(test_every_form_of_time_is_read),
		cmocka_unit_test(test_doubtful_times_are_refused_by_cause),
		cmocka_unit_test(test_a_duration_has_one_grammar_everywhere),
		cmocka_unit_test(test_durations_keep_three_digits),
		cmocka_unit_test(test_only_printable_text_reaches_a_terminal),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
