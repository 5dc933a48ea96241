/* The matcher behind --pattern, against libc's. */
#include <regex.h>
#include <string.h>

#include "check.h"
#include "cli/annotate/pattern.h"

static void add_expression(char *out, size_t size, uint64_t *random, int depth)
{
	static const char *const items[] = {
		"a", "b", "1", ".", "[ab]", "[^a]", "[[:digit:]b]", "[]a]", "\\.", "\\w", " "
	};
	static const char *const repeats[] = { "", "", "", "*", "+", "?", "{2}", "{1,3}", "{2,}" };

	for (uint64_t count = 1 + random_below(random, 3); count; count--) {
		if (depth < 2 && random_below(random, 4) == 0) {
			strncat(out, "(", size - strlen(out) - 1);
			add_expression(out, size, random, depth + 1);
			strncat(out, ")", size - strlen(out) - 1);
		} else {
			strncat(out, items[random_below(random, ARRAY_SIZE(items))],
				size - strlen(out) - 1);
		}
		strncat(out, repeats[random_below(random, ARRAY_SIZE(repeats))],
			size - strlen(out) - 1);
		if (count > 1 && random_below(random, 4) == 0)
			strncat(out, "|", size - strlen(out) - 1);
	}
}

/* Returns what the pattern finds, or "". */
static const char *find(struct pattern *pattern, const char *line, ptrdiff_t *offset)
{
	static char found[64];
	const char *start, *end;

	if (!pattern_find(pattern, line, strlen(line), &start, &end))
		return "";
	*offset = start - line;
	SET_TEXT(found, "%.*s", (int)(end - start), start);
	return found;
}

static void test_random_expressions_match_what_libc_matches(void **state)
{
	uint64_t random = test_seed();
	size_t match_count = 0;

	for (int round = 0; round < 400; round++) {
		char inner[1024] = "", expression[1040], line[16];
		struct pattern *pattern;
		regex_t expected;

		add_expression(inner, sizeof(inner), &random, 0);
		SET_TEXT(expression, "%s(%s)%s", round % 5 ? "" : "^", inner, round % 7 ? "" : "$");
		assert_null(pattern_compile(expression, &pattern));
		assert_int_equal(regcomp(&expected, expression, REG_EXTENDED), 0);
		for (int i = 0; i < 30; i++) {
			size_t length = random_below(&random, sizeof(line));
			ptrdiff_t offset = 0;
			regmatch_t match;
			const char *found;

			for (line[length] = '\0'; length--;)
				line[length] = "aab1. ]"[random_below(&random, 7)];
			found = find(pattern, line, &offset);
			if (regexec(&expected, line, 1, &match, 0) || match.rm_so == match.rm_eo)
				match = (regmatch_t){ 0 };
			if (offset != match.rm_so ||
			    (regoff_t)strlen(found) != match.rm_eo - match.rm_so)
				fail_msg("'%s' in '%s' gives '%s'", expression, line, found);
			match_count += *found != '\0';
		}
		regfree(&expected);
		pattern_free(pattern);
	}
	assert_true(match_count > 2000);
}

static void test_the_first_group_is_given(void **state)
{
	static const char *const cases[][3] = {
		{ "t=([0-9]+|0x[0-9a-f]+)", "a t=0x1f t=7", "0x1f" },
		{ ".*@([0-9]+)", "a@1 b@23 c", "23" },
		{ "([0-9]+(\\.[0-9]+)?) (s|ms)", "7 m 1.25 ms", "1.25" },
		{ "\\<(\\d+)\\>", "a1 2b 34 5", "34" },
		{ "\\b([0-9]+)$", "1 22 333", "333" },
		{ "x([0-9]+)?y", "xy", "" },
		{ "a)([0-9])", "a)5", "5" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pattern *pattern;
		ptrdiff_t offset;

		assert_null(pattern_compile(cases[i][0], &pattern));
		assert_string_equal(find(pattern, cases[i][1], &offset), cases[i][2]);
		pattern_free(pattern);
	}
}

static void test_an_expression_may_have_more_states_than_are_kept(void **state)
{
	uint64_t random = test_seed();
	struct pattern *pattern;
	char line[4096];
	ptrdiff_t offset;

	for (size_t i = 0; i < sizeof(line); i++)
		line[i] = "ab"[random_below(&random, 2)];
	memcpy(line + sizeof(line) - 13, "abbabaaabbbc", 13);
	assert_null(pattern_compile("(a[ab]{10})c", &pattern));
	assert_string_equal(find(pattern, line, &offset), "abbabaaabbb");
	pattern_free(pattern);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_expressions_match_what_libc_matches),
		cmocka_unit_test(test_the_first_group_is_given),
		cmocka_unit_test(test_an_expression_may_have_more_states_than_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
