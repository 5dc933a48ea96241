/* What a conversion gives on one timeline: times, bounds, clocks and errors. */
#include "lib/client/handle.h"
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define TICKS_PER_S UINT64_C(50000000)

static void test_ticks_between_knots_are_interpolated_and_settled(void **state)
{
	struct rig *rig = *state;
	struct knot first = rig_knot(rig);
	struct timesync_time time;
	int64_t ns;

	rig_advance(rig, NS_PER_S);
	rig->next.ticks += TICKS_PER_S;
	rig_knot(rig);

	time = time_of(rig_device(rig), first.ticks + TICKS_PER_S, DEFAULTS);
	assert_int_equal(time.ns, RIG_START_NS + NS_PER_S / 2);
	assert_true(time.settled);
	assert_int_equal(time.epoch, 1);
	assert_within(time.latest_ns - time.ns, RIG_MARGIN_NS + RIG_BOW_NS + 1, 1);
	assert_int_equal(timesync_to_realtime(rig_device(rig), first.ticks + TICKS_PER_S, &ns), 0);
	assert_int_equal(ns, time.ns);
}

static void test_the_answer_at_the_newest_knot_is_already_final(void **state)
{
	struct rig *rig = *state;
	struct timesync_time before, after;
	uint64_t ticks;

	rig_run(rig, 2);
	ticks = rig->next.ticks;
	before = time_of(rig_device(rig), ticks, DEFAULTS);
	rig->next.late_ns *= 50;
	rig_run(rig, 1);
	after = time_of(rig_device(rig), ticks, DEFAULTS);
	assert_true(before.settled);
	assert_int_equal(before.ns, after.ns);
	assert_int_equal(before.latest_ns, after.latest_ns);
}

static void test_a_forecast_widens_with_age_and_then_goes_stale(void **state)
{
	struct rig *rig = *state;
	struct timesync_time time;

	rig_run(rig, 2);
	time = time_of(rig_device(rig), rig->next.ticks + 3 * TICKS_PER_S, DEFAULTS);
	assert_false(time.settled);
	assert_int_equal(time.ns, rig->next.realtime_ns + 3 * NS_PER_S);
	/* 1 ppm for 3 s, and half of 2 ppm a second over 3 s squared. */
	assert_between(time.latest_ns - time.ns, RIG_MARGIN_NS + 12000, RIG_MARGIN_NS + 12050);
	assert_int_equal(error_of(rig_device(rig), rig->next.ticks + 11 * TICKS_PER_S, DEFAULTS),
			 -ESTALE);
}

static void test_a_cached_forecast_gives_way_to_the_next_knot(void **state)
{
	struct rig *rig = *state;
	uint64_t ticks;
	int64_t ns;

	rig_run(rig, 2);
	ticks = rig->next.ticks + TICKS_PER_S;
	assert_int_equal(timesync_to_realtime(rig_device(rig), ticks, &ns), 0);
	assert_false(time_of(rig_device(rig), ticks, DEFAULTS).settled);
	rig_advance(rig, NS_PER_S + 300);
	rig->next.ticks = ticks;
	rig_knot(rig);

	assert_int_equal(timesync_to_realtime(rig_device(rig), ticks, &ns), 0);
	assert_int_equal(ns, rig->next.realtime_ns);
	assert_true(time_of(rig_device(rig), ticks, DEFAULTS).settled);
	assert_int_equal(time_of(rig_device(rig), ticks, QUERY(.flags = TIMESYNC_PREDICTED)).ns,
			 ns - 300);
}

static void test_each_failure_has_its_own_error(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device = rig_device(rig), *other;

	assert_int_equal(timesync_get_device(rig->ts, "nothing", &other), -ENODEV);
	assert_int_equal(timesync_get_device(rig->ts, "../dut", &other), -ENODEV);
	assert_int_equal(error_of(device, 5, DEFAULTS), -EAGAIN);
	rig_run(rig, 3);
	assert_ptr_equal(rig_device(rig), device);
	assert_int_equal(error_of(device, 0, DEFAULTS), -ERANGE);
	assert_int_equal(error_of(device, UINT64_C(1) << 63, DEFAULTS), -ERANGE);
	assert_int_equal(error_of(device, UINT64_MAX, DEFAULTS), -ERANGE);
	assert_int_equal(error_of(device, rig->next.ticks, QUERY(.epoch = 9)), -ERANGE);
	assert_int_equal(error_of(device, rig->next.ticks, QUERY(.clock = CLOCK_TAI)), -EINVAL);
	assert_int_equal(error_of(device, rig->next.ticks, QUERY(.flags = 1u << 20)), -EINVAL);

	time_of(device, rig->next.ticks + 1, DEFAULTS);
	publisher_withhold(rig->page, true);
	assert_int_equal(error_of(device, rig->next.ticks + 1, DEFAULTS), -ESTALE);
	time_of(device, rig->next.ticks, DEFAULTS);
	publisher_retract(rig->page, 1);
	assert_int_equal(error_of(device, rig->next.ticks, DEFAULTS), -ENODATA);
	time_of(device, rig->next.ticks - TICKS_PER_S, DEFAULTS);
}

static void test_a_device_is_found_by_uuid_or_pci_address(void **state)
{
	static const char *const names[] = { "GPU-1234abcd-0000", "1234ABCD-0000", "0000:3b:00.0",
					     "00000000:3B:00.0", "3b:00.0" };
	struct rig *rig = *state;
	struct timesync_device *device;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(timesync_get_device(rig->ts, names[i], &device), 0);
		assert_ptr_equal(device, rig_device(rig));
	}
	assert_int_equal(timesync_get_device(rig->ts, "0001:3b:00.0", &device), -ENODEV);
}

static void test_every_clock_is_served_in_the_callers_time_namespace(void **state)
{
	struct rig *rig = *state;
	struct knot first = rig_knot(rig);
	uint64_t ticks = first.ticks + TICKS_PER_S / 2;
	struct timesync_device *device;

	rig->ts->source.time_offsets =
		(struct time_offsets){ .monotonic_ns = 7000, .boottime_ns = 9000 };
	rig->next.raw_ns += 1000;
	rig->next.host_bow_ns = 5000;
	rig_run(rig, 1);
	device = rig_device(rig);
	assert_int_equal(time_of(device, ticks, DEFAULTS).ns, first.realtime_ns + NS_PER_S / 2);
	assert_int_equal(time_of(device, ticks, QUERY(.clock = CLOCK_MONOTONIC)).ns,
			 first.monotonic_ns + NS_PER_S / 2 + 7000);
	assert_int_equal(time_of(device, ticks, QUERY(.clock = CLOCK_BOOTTIME)).ns,
			 first.boottime_ns + NS_PER_S / 2 + 9000);
	assert_int_equal(time_of(device, ticks, QUERY(.clock = CLOCK_MONOTONIC_RAW)).ns,
			 first.raw_ns + NS_PER_S / 2 + 500 + 7000);
}

static void test_a_step_widens_only_the_wall_clock_and_only_its_own_way(void **state)
{
	struct rig *rig = *state;
	struct knot first = rig_knot(rig);
	struct timesync_time wall, steady, duration;

	rig->next.realtime_ns -= 3600 * NS_PER_S;
	rig_run(rig, 2);
	wall = time_of(rig_device(rig), first.ticks + TICKS_PER_S / 2, DEFAULTS);
	steady = time_of(rig_device(rig), first.ticks + TICKS_PER_S / 2,
			 QUERY(.clock = CLOCK_MONOTONIC));
	assert_int_equal(wall.ns, RIG_START_NS + NS_PER_S / 2);
	assert_within(wall.ns - wall.earliest_ns, 3600 * NS_PER_S, 1000);
	assert_between(wall.latest_ns - wall.ns, 0, 1000);
	assert_between(steady.latest_ns - steady.earliest_ns, 0, 2000);
	assert_int_equal(time_of(rig_device(rig), rig->next.ticks, DEFAULTS).ns,
			 rig->next.realtime_ns);

	assert_int_equal(
		timesync_duration(rig_device(rig), first.ticks, rig->next.ticks, NULL, &duration),
		0);
	assert_int_equal(duration.ns, 2 * NS_PER_S);
	assert_between(2 * NS_PER_S, duration.earliest_ns + 1, duration.latest_ns - 1);
	assert_int_equal(
		timesync_duration(rig_device(rig), rig->next.ticks, first.ticks, NULL, &duration),
		-EINVAL);
}

static void test_time_converts_back_to_the_ticks_that_gave_it(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = test_seed(), first_ticks, found;

	rig->hz = 19.2e6;
	first_ticks = rig_knot(rig).ticks;
	rig_run(rig, 50);
	for (int i = 0; i < 2000; i++) {
		uint64_t ticks = first_ticks + random_below(&seed, 55 * UINT64_C(19200000));
		struct timesync_query query = { .clock = i % 2 ? CLOCK_MONOTONIC_RAW :
								 CLOCK_REALTIME };
		int64_t ns = time_of(rig_device(rig), ticks, query).ns;

		assert_int_equal(timesync_to_ticks(rig_device(rig), ns, &query, &found), 0);
		assert_int_equal(found, ticks);
	}
	assert_int_equal(timesync_to_ticks(rig_device(rig), 0, NULL, &found), -ERANGE);
	assert_int_equal(
		timesync_to_ticks(rig_device(rig), RIG_START_NS + 90 * NS_PER_S, NULL, &found),
		-ESTALE);

	rig->next.realtime_ns -= 20 * NS_PER_S;
	rig_run(rig, 30);
	assert_int_equal(
		timesync_to_ticks(rig_device(rig), RIG_START_NS + 40 * NS_PER_S, NULL, &found),
		-ENOTUNIQ);
	assert_int_equal(
		timesync_to_ticks(rig_device(rig), RIG_START_NS + 58 * NS_PER_S, NULL, &found), 0);
	assert_int_equal(found, first_ticks + 78 * UINT64_C(19200000));
}

static void test_a_cursor_holds_time_still_over_a_correction_but_not_over_a_step(void **state)
{
	struct rig *rig = *state;
	struct timesync_cursor cursor = { 0 };
	struct timesync_time early, late;
	uint64_t ticks;

	rig_run(rig, 2);
	ticks = rig->next.ticks + TICKS_PER_S;
	assert_int_equal(timesync_convert_next(rig_device(rig), &cursor, ticks, NULL, &early), 0);
	rig_advance(rig, NS_PER_S - 900);
	rig->next.ticks = ticks;
	rig_knot(rig);
	assert_true(time_of(rig_device(rig), ticks + 1, DEFAULTS).ns < early.ns);
	assert_int_equal(timesync_convert_next(rig_device(rig), &cursor, ticks + 1, NULL, &late),
			 0);
	assert_int_equal(late.ns, early.ns);
	assert_between(late.ns, late.earliest_ns, late.latest_ns);

	rig->next.realtime_ns -= 60 * NS_PER_S;
	rig_run(rig, 2);
	assert_int_equal(
		timesync_convert_next(rig_device(rig), &cursor, rig->next.ticks, NULL, &late), 0);
	assert_int_equal(late.ns, rig->next.realtime_ns);
}

#define NO_NAMESPACE 77

static int exit_status_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int convert_in_new_time_namespace(struct timesync_device *device, const struct knot *knot)
{
	const struct timesync_query query = { .clock = CLOCK_MONOTONIC };
	static const char offset[] = "monotonic 1000 0";
	struct timesync_time time;
	pid_t child;

	if (timesync_convert(device, knot->ticks, &query, &time) < 0)
		return EXIT_FAILURE;
	if (unshare(CLONE_NEWUSER | CLONE_NEWTIME) < 0 ||
	    write(open("/proc/self/timens_offsets", O_WRONLY), offset, strlen(offset)) < 0)
		return NO_NAMESPACE;
	child = fork();
	if (child == 0)
		_exit(timesync_convert(device, knot->ticks, &query, &time) < 0 ||
		      time.ns != knot->monotonic_ns + 1000 * NS_PER_S);
	return exit_status_of(child);
}

static void test_a_child_in_a_new_time_namespace_gets_its_own_clocks(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device = rig_device(rig);
	struct knot knot = rig_knot(rig);
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(convert_in_new_time_namespace(device, &knot));
	status = exit_status_of(child);
	if (status == NO_NAMESPACE)
		skip();
	assert_int_equal(status, 0);
}

static void test_a_segment_in_which_the_counter_slept_is_bounded_by_its_knots(void **state)
{
	struct rig *rig = *state;
	struct knot before = rig_knot(rig);
	struct timesync_time time;

	rig_advance(rig, NS_PER_S);
	rig->next.ticks -= 40000000;
	rig->next.flags = KNOT_ORDER_ONLY;
	rig_knot(rig);
	time = time_of(rig_device(rig), before.ticks + 1000000, DEFAULTS);
	assert_true(time.settled);
	assert_within(time.earliest_ns, before.realtime_ns - RIG_MARGIN_NS - 2, 2);
	assert_within(time.latest_ns, rig->next.realtime_ns + RIG_MARGIN_NS + 2, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_segment_in_which_the_counter_slept_is_bounded_by_its_knots),
		RIG_TEST(test_ticks_between_knots_are_interpolated_and_settled),
		RIG_TEST(test_the_answer_at_the_newest_knot_is_already_final),
		RIG_TEST(test_a_forecast_widens_with_age_and_then_goes_stale),
		RIG_TEST(test_a_cached_forecast_gives_way_to_the_next_knot),
		RIG_TEST(test_each_failure_has_its_own_error),
		RIG_TEST(test_a_device_is_found_by_uuid_or_pci_address),
		RIG_TEST(test_every_clock_is_served_in_the_callers_time_namespace),
		RIG_TEST(test_a_step_widens_only_the_wall_clock_and_only_its_own_way),
		RIG_TEST(test_time_converts_back_to_the_ticks_that_gave_it),
		RIG_TEST(test_a_cursor_holds_time_still_over_a_correction_but_not_over_a_step),
		RIG_TEST(test_a_child_in_a_new_time_namespace_gets_its_own_clocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
