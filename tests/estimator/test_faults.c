/* Devices that restart, stop, lie or go away. */
#include <string.h>

#include "rig.h"

/* Nothing may be wrong at any time, and from three periods after @over_s all is answered again. */
static void run_through(struct rig *rig, double over_s, uint32_t epochs)
{
	rig_run_until(rig, over_s + 15);
	assert_int_equal(rig->last.epoch, epochs);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_TRACKING);
	rig_check(rig, -1, over_s + 15);
	rig_check_answered(rig, over_s + 3.1, over_s + 13);
}

/* Live and from a log, wide and narrow. */
#define VARIANTS 4

static struct rig *variant(void **state, int number)
{
	struct rig *rig = rig_renew(state);

	rig->config.mode = number & 1 ? TRACKER_LOGGED : TRACKER_POLLED;
	rig->device.bits = number & 2 ? 32 : 64;
	return rig;
}

static void test_a_reset_starts_an_epoch_and_keeps_the_past(void **state)
{
	for (int i = 0; i < VARIANTS; i++) {
		struct rig *rig = variant(state, i);

		rig_fault(rig, SIM_RESET, 20.5, 0, 0);
		run_through(rig, 20.5, 2);
		assert_int_equal(rig->retracted + rig->rejected, 0);
		rig_check_answered(rig, 2, 19);
	}
}

static void test_a_counter_that_sleeps_has_history_from_each_boots_first_burst(void **state)
{
	for (int i = 0; i < 8; i++) {
		struct rig *rig = rig_renew(state);
		double from_s = i & 4 ? 20 : 0;

		rig->config.mode = i & 1 ? TRACKER_PUSHED : TRACKER_POLLED;
		rig->device.bits = i & 2 ? 32 : 64;
		rig->interval_s = 1;
		if (from_s > 0)
			rig_fault(rig, SIM_RESET, from_s - 0.5, 0, 0);
		for (int s = 0; s < 10; s++)
			rig_fault(rig, SIM_PAUSE, from_s + s + 0.1, 0.1 + 0.07 * (s * s % 11), 0);
		rig_run_until(rig, from_s + 10.5);
		assert_int_equal(rig->last.epoch, 1 + (from_s > 0));
		for (int s = 0; s < 7; s++) {
			struct tally tally = rig_check(rig, from_s + s + 0.01, from_s + s + 0.99);

			assert_int_equal(tally.settled, tally.asked);
			assert_between(tally.widest_ns, 1, NS_PER_S);
		}
	}
}

static void test_a_break_withholds_the_forecast_until_a_second_burst_agrees(void **state)
{
	struct rig *rig = *state;

	rig_run_until(rig, 10);
	rig_fault(rig, SIM_RESET, 10, 0, 0);
	rig_skip_to(rig, 10.1);
	rig_resync(rig);
	assert_int_equal(rig->result.knot_count, 0);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_SUSPECT);
	assert_true(rig->result.awaits_confirmation && !rig->result.forecast_valid);
	assert_int_equal(rig->result.next_period_ns, TRACKER_MIN_PERIOD_NS);
	rig_run_until(rig, 10.115);
	assert_int_equal(rig->result.knot_count, 2);
	assert_true(rig->result.forecast_valid);
}

static void test_a_restart_that_the_device_reports_starts_an_epoch(void **state)
{
	struct rig *rig = *state;
	struct burst burst = { .restarted = true };

	rig_run_until(rig, 10);
	burst.before = burst.after = fake_host_sample(&rig->host, rig->now_ns, &rig->random);
	tracker_feed(rig->tracker, &burst, &rig->result);
	assert_false(rig->result.forecast_valid);
	run_through(rig, 10, 2);
}

static void test_a_pause_or_a_short_jump_keeps_the_epoch(void **state)
{
	static const double sizes_s[] = { 0.001, 0.03, 7 };

	for (int i = 0; i < VARIANTS * 6; i++) {
		struct rig *rig = variant(state, i);
		double size_s = sizes_s[i / VARIANTS % 3];

		if (i < VARIANTS * 3)
			rig_fault(rig, SIM_PAUSE, 20.5, size_s, 0);
		else
			rig_fault(rig, SIM_JUMP, 20.5, 0, size_s * 1e9);
		/* It cannot have run for 7 s in one, but a log's clock may have been stepped back.
		 */
		run_through(rig, 20.5 + size_s,
			    i >= VARIANTS * 5 && rig->config.mode != TRACKER_LOGGED ? 2 : 1);
	}
}

static void test_a_pause_that_begins_within_a_burst_is_bounded(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_PAUSE, 10 + 7e-6, 0.5, 0);
	rig_run_until(rig, 9.9);
	rig_skip_to(rig, 10);
	rig_resync(rig);
	run_through(rig, 11, 1);
	assert_between(rig_check(rig, 10.001, 10.5).widest_ns, 250 * NS_PER_MS, NS_PER_S);
}

/* The link cannot measure the rate well enough in 10 ms to tell this from a change of rate. */
static void test_a_small_jump_on_a_slow_link_is_not_taken_for_wander(void **state)
{
	struct rig *rig = *state;

	rig->request_ns = rig->reply_ns = 10000;
	rig_fault(rig, SIM_JUMP, 20.5, 0, 1e6);
	run_through(rig, 21, 1);
	assert_int_equal(rig->result.wander_ppb, TRACKER_DEFAULT_WANDER_PPB);
}

static void test_a_change_of_speed_keeps_the_epoch(void **state)
{
	static const double factors[] = { 2, 0.5, 1.01, 1.0 / 64 };

	for (int i = 0; i < VARIANTS * 4; i++) {
		struct rig *rig = variant(state, i);

		rig_fault(rig, SIM_SPEED, 20.5, 0, factors[i / VARIANTS]);
		run_through(rig, 20.5, 1);
	}
}

static void test_a_thermal_shock_keeps_the_epoch(void **state)
{
	static const double shocks_ppm[] = { 8, -30, 500 };

	for (int i = 0; i < VARIANTS * 6; i++) {
		struct rig *rig = variant(state, i);

		rig->request_ns = rig->reply_ns = i < VARIANTS * 3 ? 200 : 2000;
		rig_fault(rig, SIM_SPEED, 20.1 + 0.03 * i, 0,
			  1 + shocks_ppm[i / VARIANTS % 3] / 1e6);
		run_through(rig, 23, 1);
		assert_int_equal(rig_check(rig, 2, 30).settled, rig_check(rig, 2, 30).asked);
	}
}

static void test_a_raised_allowance_is_told_once_and_sinks_back(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_SPEED, 20.5, 0, 1 + 30e-6);
	rig_fault(rig, SIM_SPEED, 40.5, 0, 1 + 400e-6);
	rig_run_until(rig, 30);
	assert_between(rig->result.wander_ppb, 20000, 300000);
	rig_run_until(rig, 8000);
	assert_int_equal(rig->result.wander_ppb, TRACKER_DEFAULT_WANDER_PPB);
	assert_int_equal(rig->notice_count, 1);
	assert_non_null(strstr(rig->notice, "wander_ppb="));
	assert_int_equal(rig->last.epoch, 1);
}

static void test_an_rc_oscillator_is_tracked_in_one_epoch(void **state)
{
	for (int i = 0; i < VARIANTS; i++) {
		struct rig *rig = variant(state, i);
		struct tally tally;

		rig->device.ppm = 7000;
		rig->device.wander_ppb = 100000;
		rig_run_until(rig, 2000);
		assert_int_equal(rig->last.epoch, 1);
		tally = rig_check(rig, 30, 1990);
		assert_int_equal(tally.settled, tally.asked);
		assert_true(tally.predicted >= tally.asked * 98 / 100);
		assert_between(tally.widest_ns, 1, NS_PER_MS);
	}
}

static void test_bad_replies_leave_no_trace(void **state)
{
	static const enum sim_fault_kind kinds[] = { SIM_STICK, SIM_ZEROS, SIM_ONES, SIM_VANISH,
						     SIM_HANG };

	for (int i = 0; i < VARIANTS * 10; i++) {
		struct rig *rig = variant(state, i);

		rig->burst_readings = i < VARIANTS * 5 ? 16 : 1;
		rig_fault(rig, kinds[i / VARIANTS % 5], 20.5, 6, 0);
		run_through(rig, 26.5, 1);
		assert_int_equal(rig_check(rig, 2, 30).settled, rig_check(rig, 2, 30).asked);
	}
}

static void test_a_stuck_counter_is_named_and_not_hammered(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_STICK, 5.5, 100, 0);
	rig_run_until(rig, 20);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_FAILING);
	assert_string_equal(rig->result.problem, "the counter is not advancing");
	assert_false(rig->result.forecast_valid || rig->result.awaits_confirmation);
	assert_int_equal(rig->result.next_period_ns, NS_PER_S);
}

static void test_a_device_that_comes_late_is_tracked(void **state)
{
	static const enum sim_fault_kind kinds[] = { SIM_VANISH, SIM_ZEROS, SIM_ONES, SIM_STICK };

	for (int i = 0; i < VARIANTS * 4; i++) {
		struct rig *rig = variant(state, i);

		rig_fault(rig, kinds[i / VARIANTS], -1, 31.5, 0);
		run_through(rig, 30.5, 1);
		assert_int_equal(rig_check(rig, 0, 30).settled, 0);
	}
}

static void test_a_device_that_returns_reset_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_VANISH, 20.5, 60, 0);
	rig_fault(rig, SIM_RESET, 80, 0, 0);
	run_through(rig, 80.5, 2);
}

static void spoil_a_few(struct rig *rig, struct timesync_reading *readings, size_t count)
{
	for (size_t i = 1 + random_below(&rig->random, 3); i < count; i += 3) {
		uint64_t choices[] = { 0,
				       UINT64_MAX,
				       readings[i - 1].ticks,
				       random_next(&rig->random),
				       readings[i].ticks + 500,
				       readings[i].ticks - 5000000 };

		readings[i].ticks = choices[random_below(&rig->random, ARRAY_SIZE(choices))];
		/* A false reply that is also the promptest must not win. */
		readings[i].after_ns = readings[i].before_ns + 150;
	}
}

static void test_false_replies_within_a_burst_are_outvoted(void **state)
{
	for (int i = 0; i < VARIANTS * 2; i++) {
		struct rig *rig = variant(state, i);

		rig->config.nominal_hz = i < VARIANTS ? 50e6 : 25e6;
		rig->spoil = spoil_a_few;
		run_through(rig, 100, 1);
		assert_between(rig_check_answered(rig, 10, 100).widest_ns, 1, 1300);
		assert_true(rig->rejected >= 3 * rig->resync_count);
	}
}

static void test_one_false_burst_is_dropped(void **state)
{
	static const double lies_ns[] = { 1.3e9, -1e9, 1e6, -50000 };

	for (int i = 0; i < VARIANTS * 16; i++) {
		struct rig *rig = variant(state, i);

		rig->burst_readings = i / VARIANTS & 4 ? 1 : 16;
		rig_run_until(rig, 20.5);
		rig_skip_to(rig, i / VARIANTS & 8 ? 60 : 21);
		rig_fault(rig, SIM_LIE, 20.5, i / VARIANTS & 8 ? 39.501 : 0.501,
			  lies_ns[i / VARIANTS % 4]);
		rig_resync(rig);
		assert_int_equal(rig->result.knot_count, 0);
		run_through(rig, 61, 1);
		assert_int_equal(rig->rejected, rig->burst_readings);
		assert_between(rig_check(rig, 61.1, 70).worst_error_ns, 0, 1000);
	}
}

static void test_a_lie_that_could_be_wander_stays_inside_the_bounds(void **state)
{
	for (int i = 0; i < VARIANTS * 8; i++) {
		struct rig *rig = variant(state, i);

		rig->interval_s = 1;
		rig_fault(rig, SIM_LIE, 19.5, 1, (i & 4 ? 1 : -1) * (1000.0 + 100 * i));
		run_through(rig, 23, 1);
	}
}

static void test_a_false_first_burst_is_dropped(void **state)
{
	static const double lies_ns[] = { 1e9, -1e9, 1e6, -1e6, -1e12 };

	for (int i = 0; i < VARIANTS * 10; i++) {
		struct rig *rig = variant(state, i);

		rig->burst_readings = i < VARIANTS * 5 ? 16 : 1;
		rig_fault(rig, SIM_LIE, 0, 0.001, lies_ns[i / VARIANTS % 5]);
		run_through(rig, 1, 1);
		assert_int_equal(rig->retracted, 0);
	}
}

/* It is off by less than a crystal may be, so only the third burst shows it up. */
static void test_a_slightly_false_first_burst_is_retracted(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_LOGGED;
	rig_fault(rig, SIM_LIE, 0, 0.001, 100000);
	run_through(rig, 2, 2);
	assert_int_equal(rig->retracted, 2);
}

static void test_a_lie_that_was_believed_is_retracted_when_it_ends(void **state)
{
	static const double lies_ns[] = { 1e9, -3e6, 300e3 };

	for (int i = 0; i < VARIANTS * 3; i++) {
		struct rig *rig = variant(state, i);

		rig_fault(rig, SIM_LIE, 20.5, 5, lies_ns[i / VARIANTS]);
		run_through(rig, 25.5, i < VARIANTS && rig->config.mode != TRACKER_LOGGED ? 3 : 2);
		assert_true(rig->retracted >= 5);
		assert_int_equal(rig_check(rig, 20.5, 25.5).settled, 0);
		rig_check_answered(rig, 2, 19);
	}
}

static void test_true_history_is_not_retracted_for_a_later_jump(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_JUMP, 20.5, 0, 3e6);
	rig_fault(rig, SIM_PAUSE, 500.5, 0.003, 0);
	run_through(rig, 501, 1);
	assert_int_equal(rig->retracted, 0);
}

static void test_values_beside_a_pause_that_was_seen_have_one_place(void **state)
{
	static const double moments_s[] = { 15, 19.5, 53, 58 };
	struct rig *rig = *state;
	struct timesync_time time;

	rig_fault(rig, SIM_PAUSE, 21.5, 30, 0);
	run_through(rig, 52, 1);
	for (size_t i = 0; i < ARRAY_SIZE(moments_s); i++) {
		int64_t raw_ns = rig_raw_ns(moments_s[i]);

		assert_int_equal(timesync_convert(rig_open(rig), sim_ticks(&rig->device, raw_ns),
						  NULL, &time),
				 0);
		assert_within(time.ns, fake_host_time_ns(&rig->host, CLOCK_REALTIME, raw_ns), 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_reset_starts_an_epoch_and_keeps_the_past),
		RIG_TEST(test_a_counter_that_sleeps_has_history_from_each_boots_first_burst),
		RIG_TEST(test_a_break_withholds_the_forecast_until_a_second_burst_agrees),
		RIG_TEST(test_a_restart_that_the_device_reports_starts_an_epoch),
		RIG_TEST(test_a_pause_or_a_short_jump_keeps_the_epoch),
		RIG_TEST(test_a_pause_that_begins_within_a_burst_is_bounded),
		RIG_TEST(test_a_small_jump_on_a_slow_link_is_not_taken_for_wander),
		RIG_TEST(test_a_change_of_speed_keeps_the_epoch),
		RIG_TEST(test_a_thermal_shock_keeps_the_epoch),
		RIG_TEST(test_a_raised_allowance_is_told_once_and_sinks_back),
		RIG_TEST(test_an_rc_oscillator_is_tracked_in_one_epoch),
		RIG_TEST(test_bad_replies_leave_no_trace),
		RIG_TEST(test_a_stuck_counter_is_named_and_not_hammered),
		RIG_TEST(test_a_device_that_comes_late_is_tracked),
		RIG_TEST(test_a_device_that_returns_reset_starts_an_epoch),
		RIG_TEST(test_false_replies_within_a_burst_are_outvoted),
		RIG_TEST(test_one_false_burst_is_dropped),
		RIG_TEST(test_a_lie_that_could_be_wander_stays_inside_the_bounds),
		RIG_TEST(test_a_false_first_burst_is_dropped),
		RIG_TEST(test_a_slightly_false_first_burst_is_retracted),
		RIG_TEST(test_a_lie_that_was_believed_is_retracted_when_it_ends),
		RIG_TEST(test_true_history_is_not_retracted_for_a_later_jump),
		RIG_TEST(test_values_beside_a_pause_that_was_seen_have_one_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
