/* The POWER5+ allocation and its check, and which events an ARMv7 core has. */
#include "check.h"
#include "timesync_armv7_events.h"
#include "agents/host/event_catalog.h"

#include <limits.h>
#include <string.h>

/* Columns: id, n_ev, events, rc, hwc (from 0), mmcr0, mmcr1, mmcra. */
static void check_vector(char *row)
{
	const char *id = strsep(&row, "\t");
	unsigned int count = (unsigned int)strtoul(strsep(&row, "\t"), NULL, 10);
	char *list = strsep(&row, "\t");
	bool accepted = strcmp(strsep(&row, "\t"), "0") == 0;
	struct timesync_power5p_plan plan;
	uint32_t codes[8];

	assert_in_range(count, 1, ARRAY_SIZE(codes));
	for (unsigned int i = 0; i < count; i++)
		codes[i] = (uint32_t)strtoul(strsep(&list, ","), NULL, 16);
	if ((timesync_power5p_allocate(codes, count, &plan) == TIMESYNC_POWER5P_OK) != accepted)
		fail_msg("%s should be %s", id, accepted ? "accepted" : "refused");
	if (!accepted) {
		assert_in_range(plan.culprit, 0, count - 1);
		return;
	}

	list = strsep(&row, "\t");
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(plan.counters[i], strtoul(strsep(&list, ","), NULL, 10) + 1);
	assert_int_equal(plan.mmcr0, strtoull(strsep(&row, "\t"), NULL, 16));
	assert_int_equal(plan.mmcr1, strtoull(strsep(&row, "\t"), NULL, 16));
	assert_int_equal(plan.mmcra, strtoull(row, NULL, 16));
}

/* The expected values were computed by the POWER5+ code of Linux 6.1. */
static void test_the_allocation_agrees_with_all_1500_vectors(void **state)
{
	char path[PATH_MAX], row[256];
	size_t count = 0;
	FILE *file;

	SET_TEXT(path, "%s/tests/agents/power5p_vectors.tsv", getenv("TIMESYNC_SOURCE_DIR") ?: ".");
	file = fopen(path, "r");
	assert_non_null(file);
	assert_non_null(fgets(row, sizeof(row), file));
	for (; fgets(row, sizeof(row), file); count++)
		check_vector(row);
	(void)fclose(file);
	assert_int_equal(count, 1500);
}

static void test_the_check_refuses_what_the_allocation_lets_through(void **state)
{
	static const struct {
		uint32_t codes[2];
		enum timesync_power5p_result result;
	} cases[] = {
		{ { 0x0000c0, 0x0800c0 }, TIMESYNC_POWER5P_LANE_TAKEN },
		{ { 0x00000f, 0x500005 }, TIMESYNC_POWER5P_FIXED_COUNTER },
		{ { 0x00000f, 0x600009 }, TIMESYNC_POWER5P_FIXED_COUNTER },
		{ { 0x00000f, 0x0704c3 }, TIMESYNC_POWER5P_GRS_TOO_WIDE },
		{ { 0x00000f, 0x0500c0 }, TIMESYNC_POWER5P_NO_SUCH_UNIT },
		{ { 0x00000f, 0x0a00c0 }, TIMESYNC_POWER5P_NO_SUCH_UNIT },
		{ { 0x0701c0, 0x0712c1 }, TIMESYNC_POWER5P_GRS_TAKEN },
		{ { 0x00000f, 0x00080f }, TIMESYNC_POWER5P_UNUSED_BITS },
		{ { 0x00000f, 0x100000f }, TIMESYNC_POWER5P_UNUSED_BITS },
		/* Their nearest neighbours that do make sense. */
		{ { 0x0000c0, 0x0000c1 }, TIMESYNC_POWER5P_OK },
		{ { 0x0100c0, 0x0600c1 }, TIMESYNC_POWER5P_OK },
		{ { 0x500009, 0x600005 }, TIMESYNC_POWER5P_OK },
		{ { 0x0707c6, 0x0703c3 }, TIMESYNC_POWER5P_OK },
		{ { 0x0701c0, 0x0711c1 }, TIMESYNC_POWER5P_OK },
	};
	struct timesync_power5p_plan plan;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(timesync_power5p_allocate(cases[i].codes, 2, &plan), 0);
		assert_int_equal(timesync_power5p_plan(cases[i].codes, 2, &plan), cases[i].result);
		assert_int_equal(plan.culprit, 1);
	}
	assert_int_equal(timesync_power5p_plan(NULL, 0, &plan), TIMESYNC_POWER5P_OK);
	assert_int_equal(plan.mmcr0 | plan.mmcr1 | plan.mmcra, 0);
}

static uint32_t trap(unsigned int word)
{
	fail_msg("PMCEID%u was read", word);
	return 0;
}

static void check_table(const char *name, size_t expected_count)
{
	const struct event_cpu *cpu = event_cpu_by_name(name);
	/* Whatever the revision, and whatever ID_DFR0 may claim. */
	const struct timesync_armv7_core core = { cpu->chip | 0x00300002, 3, 2, trap };
	size_t count = 0;

	for (uint32_t code = 0; code < 0x200; code++) {
		if (timesync_armv7_has_event(&core, code) == TIMESYNC_EVENT_ABSENT)
			continue;
		assert_non_null(event_at(cpu, count));
		assert_int_equal(event_at(cpu, count++)->code, code);
	}
	assert_int_equal(count, expected_count);
	assert_null(event_at(cpu, count));
}

static void test_the_r5_and_a9_answer_by_table_and_each_event_has_a_name(void **state)
{
	check_table("cortex-r5", 67);
	check_table("cortex-a9", 67);
}

static uint32_t read_pmceid(unsigned int word)
{
	return word ? 0x80000002 : 0x00020001;
}

static void test_later_cores_answer_by_pmceid_and_admit_what_it_does_not_cover(void **state)
{
	const struct timesync_armv7_core a7 = { 0x410fc075, 4, 2, read_pmceid };
	const struct timesync_armv7_core a8 = { 0x410fc080, 4, 0, trap };

	for (uint32_t code = 0; code < 64; code++)
		assert_int_equal(timesync_armv7_has_event(&a7, code),
				 code == 0 || code == 0x11 || code == 0x21 || code == 0x3f ?
					 TIMESYNC_EVENT_PRESENT :
					 TIMESYNC_EVENT_ABSENT);
	assert_int_equal(timesync_armv7_has_event(&a7, 0x40), TIMESYNC_EVENT_UNKNOWN);
	assert_int_equal(timesync_armv7_has_event(&a7, 0x111), TIMESYNC_EVENT_ABSENT);
	assert_int_equal(timesync_armv7_has_event(&a8, 0x11), TIMESYNC_EVENT_UNKNOWN);
}

static void test_each_name_gives_its_own_code_and_fits_alone(void **state)
{
	const char *const names[] = { "cortex-r5", "cortex-a9", "power5+" };
	const struct event_name *event;
	struct event_plan plan;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct event_cpu *cpu = event_cpu_by_name(names[i]);

		for (size_t k = 0; (event = event_at(cpu, k)); k++) {
			assert_true(event_plan(cpu, &event->name, 1, &plan));
			assert_int_equal(plan.codes[0], event->code);
			assert_string_equal(plan.names[0], event->name);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_allocation_agrees_with_all_1500_vectors),
		cmocka_unit_test(test_the_check_refuses_what_the_allocation_lets_through),
		cmocka_unit_test(test_the_r5_and_a9_answer_by_table_and_each_event_has_a_name),
		cmocka_unit_test(
			test_later_cores_answer_by_pmceid_and_admit_what_it_does_not_cover),
		cmocka_unit_test(test_each_name_gives_its_own_code_and_fits_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
