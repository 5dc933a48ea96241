/* Which epoch and which wrap a value is taken to be from. */
#include "rig.h"

#define TICKS_PER_S UINT64_C(50000000)
#define MASK_32 UINT64_C(0xffffffff)

/* Epoch 1 runs from 20 s to 120 s of counting, and epoch 2 from 1 s to 30 s. */
static struct knot run_two_epochs(struct rig *rig)
{
	struct knot restart;

	rig_knot(rig);
	rig_run(rig, 100);
	rig_advance(rig, 2 * NS_PER_S);
	rig_reset(rig, TICKS_PER_S);
	restart = rig_knot(rig);
	rig_run(rig, 29);
	return restart;
}

static void test_a_handle_from_before_a_reset_refuses_for_good(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *old = rig_device(rig);
	uint64_t ticks = 25 * TICKS_PER_S;
	struct knot restart;
	int64_t ns;

	rig_knot(rig);
	rig_run(rig, 10);
	assert_int_equal(timesync_to_realtime(old, ticks, &ns), 0);
	rig_advance(rig, NS_PER_S);
	rig_reset(rig, 20 * TICKS_PER_S);
	restart = rig_knot(rig);
	rig_run(rig, 10);

	assert_int_equal(timesync_to_realtime(old, ticks, &ns), -EIDRM);
	assert_int_equal(timesync_to_realtime_batch(old, &ticks, &ns, 1), -EIDRM);
	assert_int_equal(ns, INT64_MIN);
	assert_int_equal(time_of(old, ticks, QUERY(.epoch = 1)).ns, RIG_START_NS + 5 * NS_PER_S);
	assert_ptr_not_equal(rig_device(rig), old);
	assert_int_equal(timesync_to_realtime(rig_device(rig), ticks, &ns), 0);
	assert_int_equal(ns, restart.realtime_ns + 5 * NS_PER_S);
	assert_int_equal(timesync_to_realtime(old, ticks, &ns), -EIDRM);
}

static void test_a_value_that_fits_two_epochs_needs_help(void **state)
{
	struct rig *rig = *state;
	struct knot restart = run_two_epochs(rig);
	struct timesync_device *device = rig_device(rig);

	assert_int_equal(time_of(device, 100 * TICKS_PER_S, ANY_EPOCH).epoch, 1);
	/* Epoch 1 showed this one too, before anyone read it. */
	assert_int_equal(error_of(device, 10 * TICKS_PER_S, ANY_EPOCH), -ENOTUNIQ);
	assert_int_equal(error_of(device, 25 * TICKS_PER_S, ANY_EPOCH), -ENOTUNIQ);
	assert_int_equal(time_of(device, 25 * TICKS_PER_S, NEAR(RIG_START_NS)).epoch, 1);
	assert_int_equal(time_of(device, 25 * TICKS_PER_S, NEAR(restart.realtime_ns)).epoch, 2);
	assert_int_equal(
		time_of(device, 100 * TICKS_PER_S, NEAR(restart.realtime_ns + NS_PER_S)).epoch, 1);
}

static void test_ticks_beside_a_reset_are_bounded_by_the_whole_gap(void **state)
{
	struct rig *rig = *state;
	struct knot restart = run_two_epochs(rig);
	struct timesync_time tail =
		time_of(rig_device(rig), 120 * TICKS_PER_S + 50, QUERY(.epoch = 1));
	struct timesync_time head = time_of(rig_device(rig), 50, DEFAULTS);

	assert_int_equal(tail.ns, restart.realtime_ns - 2 * NS_PER_S + 1000);
	assert_int_equal(head.ns, restart.realtime_ns - NS_PER_S + 1000);
	assert_false(tail.settled || head.settled);
	assert_true(tail.latest_ns >= restart.realtime_ns);
	assert_true(head.earliest_ns <= restart.realtime_ns - 2 * NS_PER_S);
	assert_int_equal(error_of(rig_device(rig), 123 * TICKS_PER_S, QUERY(.epoch = 1)), -ERANGE);
}

static void test_an_earlier_boot_competes(void **state)
{
	struct rig *rig = *state;

	rig->next.boot_tag++;
	rig_knot(rig);
	rig_run(rig, 10);
	rig->page->boot_start = rig->page->end;
	assert_int_equal(error_of(rig_device(rig), 25 * TICKS_PER_S, DEFAULTS), -EAGAIN);
	assert_int_equal(error_of(rig_device(rig), 31 * TICKS_PER_S, QUERY(.epoch = 1)), -ESTALE);

	rig->next.boot_tag--;
	rig_advance(rig, 500 * NS_PER_S);
	rig_reset(rig, 20 * TICKS_PER_S);
	rig->next.monotonic_ns = rig->next.raw_ns = rig->next.boottime_ns = 100 * NS_PER_S;
	rig_run(rig, 10);
	assert_int_equal(error_of(rig_device(rig), 25 * TICKS_PER_S, ANY_EPOCH), -ENOTUNIQ);
	assert_int_equal(time_of(rig_device(rig), 25 * TICKS_PER_S, DEFAULTS).epoch, 2);
	assert_int_equal(time_of(rig_device(rig), 25 * TICKS_PER_S, NEAR(RIG_START_NS)).epoch, 1);
}

/* A container that is started again gets a new boot ID, while the host's uptime runs on. */
static void test_only_an_uptime_that_began_anew_shows_a_step_back(void **state)
{
	struct rig *rig = *state;
	struct knot old;

	rig->next.boot_tag += 2;
	rig_run(rig, 5);
	old = rig_knot(rig);
	rig_run(rig, 5);
	rig->next.boot_tag--;
	rig_reset(rig, 0);
	rig_run(rig, 10);
	assert_int_equal(time_of(rig_device(rig), old.ticks, NEAR(old.realtime_ns + 1000)).ns,
			 old.realtime_ns);

	rig->next.boot_tag--;
	rig_reset(rig, 0);
	rig->next.monotonic_ns = rig->next.raw_ns = rig->next.boottime_ns = 100 * NS_PER_S;
	rig_run(rig, 10);
	assert_int_equal(error_of(rig_device(rig), old.ticks, NEAR(old.realtime_ns + 1000)),
			 -ENOTUNIQ);
	assert_int_equal(time_of(rig_device(rig), old.ticks, QUERY(.epoch = 1)).ns,
			 old.realtime_ns);
}

static void test_a_wrapping_counter_is_placed_by_the_near_time(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = test_seed(), first_ticks;
	struct timesync_time duration;

	rig->next.bits = 32;
	first_ticks = rig_knot(rig).ticks;
	rig_run(rig, 30);
	assert_int_equal(error_of(rig_device(rig), first_ticks, DEFAULTS), -ENOTUNIQ);
	assert_int_equal(time_of(rig_device(rig), first_ticks, ANY_EPOCH).ns, RIG_START_NS);
	rig_run(rig, 1000);
	assert_int_equal(error_of(rig_device(rig), first_ticks, ANY_EPOCH), -ENOTUNIQ);
	assert_int_equal(error_of(rig_device(rig), MASK_32 + 1, NEAR(RIG_START_NS)), -ERANGE);
	assert_int_equal(error_of(rig_device(rig), 5, NEAR(RIG_START_NS + NS_PER_DAY)), -ERANGE);

	for (int i = 0; i < 2000; i++) {
		uint64_t elapsed = random_below(&seed, 1030 * TICKS_PER_S);
		int64_t true_ns = RIG_START_NS + 20 * (int64_t)elapsed;
		int64_t near_ns =
			true_ns + (int64_t)random_below(&seed, 84 * NS_PER_S) - 42 * NS_PER_S;

		assert_int_equal(time_of(rig_device(rig), (first_ticks + elapsed) & MASK_32,
					 NEAR(MAX(near_ns, RIG_START_NS - 19 * NS_PER_S)))
					 .ns,
				 true_ns);
	}
	assert_int_equal(timesync_duration(rig_device(rig), MASK_32, 49,
					   &NEAR(RIG_START_NS + 60 * NS_PER_S), &duration),
			 0);
	assert_int_equal(duration.ns, 1000);
}

static void test_a_near_time_from_either_side_of_a_step_finds_the_same_wrap(void **state)
{
	struct rig *rig = *state;
	struct knot before;
	uint64_t ticks;

	rig->next.bits = 32;
	rig_run(rig, 300);
	before = rig->next;
	rig->next.realtime_ns += 3600 * NS_PER_S;
	rig_run(rig, 300);
	ticks = (before.ticks - TICKS_PER_S) & MASK_32;
	assert_int_equal(time_of(rig_device(rig), ticks, NEAR(before.realtime_ns + 5)).ns,
			 before.realtime_ns - NS_PER_S);
	assert_int_equal(
		time_of(rig_device(rig), ticks, NEAR(before.realtime_ns + 3600 * NS_PER_S + 5)).ns,
		before.realtime_ns - NS_PER_S);
}

/* Before the step, only a time within a wrap of the newest knot could have a settled answer. */
static void test_a_step_back_of_most_of_a_wrap_is_forgotten_a_wrap_later(void **state)
{
	struct rig *rig = *state;
	struct knot soon, later;

	rig->next.bits = 28; /* 5.4 s */
	rig_run(rig, 30);
	rig->next.realtime_ns -= 4 * NS_PER_S;
	rig_run(rig, 5);
	soon = rig->next;
	rig_run(rig, 20);
	later = rig->next;
	rig_run(rig, 5);
	assert_int_equal(error_of(rig_device(rig), soon.ticks % (1 << 28), NEAR(soon.realtime_ns)),
			 -ENOTUNIQ);
	assert_int_equal(
		time_of(rig_device(rig), later.ticks % (1 << 28), NEAR(later.realtime_ns)).ns,
		later.realtime_ns);
}

static void test_a_near_time_that_came_twice_is_refused_if_it_matters(void **state)
{
	struct rig *rig = *state;

	rig->next.bits = 32;
	rig_run(rig, 300);
	rig->next.realtime_ns -= NS_PER_S;
	rig_run(rig, 1);
	time_of(rig_device(rig), rig->next.ticks & MASK_32, NEAR(rig->next.realtime_ns));
	rig->next.realtime_ns -= 200 * NS_PER_S;
	rig_run(rig, 100);
	assert_int_equal(
		error_of(rig_device(rig), rig->next.ticks & MASK_32, NEAR(rig->next.realtime_ns)),
		-ENOTUNIQ);
}

static void test_a_near_time_in_a_long_break_does_not_borrow_from_the_epoch_before(void **state)
{
	struct rig *rig = *state;
	struct timesync_query query;
	uint64_t ticks;

	rig->next.bits = 32;
	rig_run(rig, 100);
	ticks = (rig->next.ticks - 5 * TICKS_PER_S) & MASK_32;
	query = NEAR(rig->next.realtime_ns + 20 * NS_PER_S);
	rig_advance(rig, 200 * NS_PER_S);
	rig_reset(rig, 0);
	rig_run(rig, 100);
	assert_int_equal(error_of(rig_device(rig), ticks, query), -ENOTUNIQ);
	query.epoch = 1;
	assert_int_equal(error_of(rig_device(rig), ticks, query), -ENOTUNIQ);
	query.near_ns -= 24 * NS_PER_S;
	time_of(rig_device(rig), ticks, query);
}

static void test_near_now_reads_the_monotonic_clock(void **state)
{
	struct rig *rig = *state;

	rig->next.bits = 32;
	rig->next.monotonic_ns = clock_ns(CLOCK_MONOTONIC) - 500 * NS_PER_S;
	rig_run(rig, 500);
	assert_int_equal(time_of(rig_device(rig), rig->next.ticks & MASK_32,
				 QUERY(.flags = TIMESYNC_NEAR_NOW))
				 .ns,
			 rig->next.realtime_ns);
}

static void test_a_stream_follows_on_across_wraps_steps_and_a_reset(void **state)
{
	struct rig *rig = *state;
	struct timesync_cursor cursor = { 0 };
	struct timesync_time time;

	rig->next.bits = 32;
	rig_run(rig, 400);
	rig->next.realtime_ns -= 300 * NS_PER_S;
	rig_run(rig, 400);
	rig_reset(rig, 0);
	rig_run(rig, 200);
	for (size_t i = 0; i < rig->count; i += i < 780 ? 60 : 3) {
		const struct knot *knot = &rig->knots[i];

		assert_int_equal(timesync_convert_next(rig_device(rig), &cursor,
						       knot->ticks & MASK_32, &NEAR(RIG_START_NS),
						       &time),
				 0);
		assert_int_equal(time.epoch, knot->epoch);
		assert_between(knot->realtime_ns, time.earliest_ns, time.latest_ns);
	}
}

static void test_a_near_time_picks_an_old_epoch_over_a_fit_in_the_page(void **state)
{
	struct rig *rig = *state;
	struct knot old;

	rig_run(rig, 19000);
	old = rig->next;
	rig_reset(rig, 0);
	rig_run(rig, 20000);
	assert_int_equal(time_of(rig_device(rig), old.ticks, NEAR(old.realtime_ns)).ns,
			 old.realtime_ns);
	assert_int_equal(time_of(rig_device(rig), old.ticks, NEAR(rig->next.realtime_ns)).epoch, 2);
}

static void test_an_aged_out_answer_does_not_move_to_a_later_epoch(void **state)
{
	struct rig *rig = *state;
	static const uint64_t oldest[] = { 50, 150 };
	struct knot old;

	rig_run(rig, 100);
	old = rig->knots[10];
	rig_reset(rig, 0);
	rig->next.ticks -= TICKS_PER_S - 1;
	rig_run(rig, 300);
	assert_int_equal(time_of(rig_device(rig), old.ticks, NEAR(old.realtime_ns)).epoch, 1);
	for (size_t i = 0; i < ARRAY_SIZE(oldest); i++) {
		uint64_t ticks = i ? rig->knots[95].ticks : old.ticks;
		int64_t near_ns = i ? rig->knots[95].realtime_ns : old.realtime_ns;

		rig->page->oldest = oldest[i];
		rig->page->revision++;
		assert_int_equal(error_of(rig_device(rig), ticks, NEAR(near_ns)), -ENODATA);
	}
	/* A time just before what is kept still serves. */
	time_of(rig_device(rig), rig->knots[155].ticks, NEAR(rig->knots[145].realtime_ns));
}

static void test_ticks_on_both_sides_of_a_pause_have_one_place(void **state)
{
	struct rig *rig = *state;
	struct knot before;

	rig_run(rig, 30);
	before = rig->next;
	rig_advance(rig, 60 * NS_PER_S);
	rig_reset(rig, before.ticks + TICKS_PER_S);
	rig->next.flags = KNOT_AFTER_PAUSE;
	rig_knot(rig);
	rig->next.flags = 0;
	rig_run(rig, 30);
	assert_int_equal(time_of(rig_device(rig), before.ticks, ANY_EPOCH).ns, before.realtime_ns);
	assert_int_equal(time_of(rig_device(rig), before.ticks + TICKS_PER_S, ANY_EPOCH).ns,
			 before.realtime_ns + 60 * NS_PER_S);
	assert_int_equal(error_of(rig_device(rig), before.ticks + 1, ANY_EPOCH), -ENOTUNIQ);
}

/* The counter ran on through the false epoch, so the gaps beside that bound nothing. */
static void test_nothing_reaches_towards_a_withdrawn_epoch(void **state)
{
	struct rig *rig = *state;
	uint64_t before, after;

	rig_run(rig, 10);
	before = rig->next.ticks;
	rig_reset(rig, before + 1000 * TICKS_PER_S);
	rig->next.flags = TIMESYNC_KNOT_VOID;
	rig_run(rig, 5);
	rig_reset(rig, before + 5 * TICKS_PER_S);
	rig->next.flags = 0;
	rig_run(rig, 1);
	after = rig->next.ticks;
	rig_run(rig, 5);
	assert_int_equal(error_of(rig_device(rig), before + 1, ANY_EPOCH), -ENODATA);
	assert_int_equal(error_of(rig_device(rig), after - 1, DEFAULTS), -ENODATA);
	time_of(rig_device(rig), before, ANY_EPOCH);
	time_of(rig_device(rig), after, DEFAULTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_handle_from_before_a_reset_refuses_for_good),
		RIG_TEST(test_a_value_that_fits_two_epochs_needs_help),
		RIG_TEST(test_ticks_beside_a_reset_are_bounded_by_the_whole_gap),
		RIG_TEST(test_an_earlier_boot_competes),
		RIG_TEST(test_only_an_uptime_that_began_anew_shows_a_step_back),
		RIG_TEST(test_a_wrapping_counter_is_placed_by_the_near_time),
		RIG_TEST(test_a_near_time_from_either_side_of_a_step_finds_the_same_wrap),
		RIG_TEST(test_a_step_back_of_most_of_a_wrap_is_forgotten_a_wrap_later),
		RIG_TEST(test_a_near_time_that_came_twice_is_refused_if_it_matters),
		RIG_TEST(test_a_near_time_in_a_long_break_does_not_borrow_from_the_epoch_before),
		RIG_TEST(test_near_now_reads_the_monotonic_clock),
		RIG_TEST(test_a_stream_follows_on_across_wraps_steps_and_a_reset),
		RIG_TEST(test_a_near_time_picks_an_old_epoch_over_a_fit_in_the_page),
		RIG_TEST(test_an_aged_out_answer_does_not_move_to_a_later_epoch),
		RIG_TEST(test_ticks_on_both_sides_of_a_pause_have_one_place),
		RIG_TEST(test_nothing_reaches_towards_a_withdrawn_epoch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
