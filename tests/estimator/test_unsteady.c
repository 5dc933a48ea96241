/* Counters that sleep or change speed, readings that cannot be used, and a slewed raw clock. */
#include <math.h>
#include <string.h>

#include "rig.h"

static void sleep_in_cycles(struct rig *rig, double cycle_s, double awake)
{
	rig->device.cycle_ns = llround(cycle_s * 1e9);
	rig->device.awake_ns = llround(cycle_s * awake * 1e9);
}

/* Before the counter is known to sleep, a forecast assumes that it does not. */
static struct tally check_all_settled(struct rig *rig, double from_s, double until_s)
{
	struct tally tally = rig_check(rig, from_s, until_s);

	assert_int_equal(tally.settled, tally.asked);
	return tally;
}

static void test_a_counter_that_sleeps_keeps_one_epoch_and_its_bounds(void **state)
{
	static const double shares[] = { 0.02, 0.17, 0.9 }, cycles_s[] = { 0.00137, 0.0213, 0.77 };

	for (size_t i = 0; i < 9 * 8; i++) {
		struct rig *rig = rig_renew(state);

		sleep_in_cycles(rig, cycles_s[i / 8 % 3], shares[i / 24]);
		rig->device.bits = i & 1 ? 32 : 64;
		rig->burst_readings = i & 2 ? 1 : 16;
		rig->config.mode = i & 4 ? TRACKER_PUSHED : TRACKER_POLLED;
		rig_run_until(rig, 120);
		assert_true(rig->last.epoch <= 1 + (rig->retracted > 0));
		assert_non_null(strstr(rig->notice, "stops"));
		/* A value that it stood at may reach into the segments on both sides. */
		assert_between(check_all_settled(rig, 40, 115).widest_ns, 1, 4 * NS_PER_S);
	}
}

static void test_order_bounds_a_time_by_the_resyncs_on_either_side(void **state)
{
	struct rig *rig = *state;
	struct timesync_time time;

	sleep_in_cycles(rig, 0.0213, 0.17);
	rig->interval_s = 1;
	rig_run_until(rig, 30);
	assert_int_equal(timesync_convert(rig_open(rig), sim_ticks(&rig->device, rig_raw_ns(20.5)),
					  NULL, &time),
			 0);
	assert_within(time.earliest_ns,
		      fake_host_time_ns(&rig->host, CLOCK_REALTIME, rig_raw_ns(20)), 20000);
	assert_within(time.latest_ns, fake_host_time_ns(&rig->host, CLOCK_REALTIME, rig_raw_ns(21)),
		      20000);
	assert_false(rig->result.forecast_valid);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_TRACKING);
}

static void test_order_bounds_a_long_stand_by_the_resyncs_on_either_side(void **state)
{
	struct rig *rig = *state;
	struct timesync_time time;

	sleep_in_cycles(rig, 50, 0.01);
	rig->interval_s = 1;
	rig_skip_to(rig, 0.2);
	rig_run_until(rig, 300);
	assert_int_equal(timesync_convert(rig_open(rig), sim_ticks(&rig->device, rig_raw_ns(220)),
					  NULL, &time),
			 0);
	assert_between(time.latest_ns - time.earliest_ns, 49500 * NS_PER_MS, 51 * NS_PER_S);
	check_all_settled(rig, 199, 250);
}

/* Every burst finds it at the same point of its cycle, so the bursts lie on a line. */
static void test_a_counter_that_sleeps_in_step_with_the_resyncs_is_bounded(void **state)
{
	struct rig *rig = *state;

	sleep_in_cycles(rig, 0.01, 0.9);
	rig->config.mode = TRACKER_PUSHED;
	rig_skip_to(rig, 0.003);
	rig_run_until(rig, 30);
	assert_non_null(strstr(rig->notice, "either it stops"));
	assert_between(rig_check_answered(rig, 3, 28).widest_ns, NS_PER_MS, 110 * NS_PER_MS);
}

static void test_light_sleep_is_bounded_and_named(void **state)
{
	static const double shares[] = { 0.992, 0.995, 0.999 },
			    cycles_s[] = { 0.0127, 0.05, 0.1, 1 };

	for (size_t i = 0; i < 12 * 4; i++) {
		struct rig *rig = rig_renew(state);

		sleep_in_cycles(rig, cycles_s[i / 4 % 4], shares[i / 16]);
		rig->burst_readings = i & 1 ? 1 : 16;
		rig->config.mode = i & 2 ? TRACKER_PUSHED : TRACKER_POLLED;
		rig->asks_only_settled = true;
		rig_skip_to(rig, 0.003);
		rig_run_until(rig, 60);
		assert_int_equal(rig->last.epoch, 1);
		assert_non_null(strstr(rig->notice, "stops"));
		rig_check(rig, 0, 10);
		check_all_settled(rig, 10, 55);
	}
}

/* Nothing says how the host's clock ran before a first push, so a late one is blurred. */
static void test_a_late_first_push_hides_no_light_sleep(void **state)
{
	for (int draw = 0; draw < 12; draw++) {
		struct rig *rig = rig_renew(state);

		sleep_in_cycles(rig, 1, 0.9995);
		rig->config.mode = TRACKER_PUSHED;
		rig->push_delay_s = 0.1;
		rig->asks_only_settled = true;
		for (int second = 0; second < 30; second++) {
			rig_skip_to(rig, second + 0.7 + 0.1 * random_fraction(&rig->random));
			rig_resync(rig);
		}
		check_all_settled(rig, 8, 17);
	}
}

static void test_a_nap_hides_in_no_blurred_first_segment(void **state)
{
	for (int delay_us = 500; delay_us < 5000; delay_us += 250) {
		struct rig *rig = rig_renew(state);

		sleep_in_cycles(rig, 1, 0.9993);
		rig->config.mode = TRACKER_PUSHED;
		rig->push_delay_s = delay_us / 1e6;
		rig->interval_s = 1;
		rig->asks_only_settled = true;
		rig_skip_to(rig, 0.98);
		rig_run_until(rig, 10);
		check_all_settled(rig, 1, 2);
	}
}

/* Such an oscillator reads the same as a crystal that sleeps in step with the resyncs. */
static void test_a_slow_oscillator_is_bounded_by_its_loss_until_its_rate_is_given(void **state)
{
	for (int is_given = 0; is_given < 2; is_given++) {
		struct rig *rig = rig_renew(state);

		rig->device.ppm = -7000;
		rig->config.nominal_hz = rig->device.hz * (is_given ? 0.993 : 1);
		rig_run_until(rig, 100);
		assert_int_equal(rig->notice_count, !is_given);
		assert_true(is_given || strstr(rig->notice, "give it as hz"));
		assert_between(rig_check_answered(rig, 40, 98).widest_ns, 1,
			       is_given ? 1200 : 7300 * NS_PER_US);
	}
}

static void test_a_slow_crystal_is_not_taken_to_sleep(void **state)
{
	struct rig *rig = *state;

	rig->device.ppm = -190;
	rig_run_until(rig, 60);
	assert_int_equal(rig->notice_count, 0);
	assert_between(rig_check_answered(rig, 5, 58).widest_ns, 1, 1200);
}

/* The first line is too brief to know its rate well, so after two naps it seems to be back. */
static void test_two_naps_prove_no_line_false(void **state)
{
	struct rig *rig = *state;

	rig->request_ns = rig->reply_ns = 60e3;
	rig->burst_readings = 1;
	rig->asks_only_settled = true;
	sleep_in_cycles(rig, 1, 0.998);
	rig_skip_to(rig, 0.987);
	rig_run_until(rig, 10);
	assert_int_equal(rig->retracted, 0);
	assert_int_equal(rig->last.epoch, 1);
}

/* Its rate swings in every second, but by chance its first segments agree. */
static void test_a_young_rc_oscillator_gets_a_margin_unless_its_wander_is_given(void **state)
{
	for (int i = 0; i < 3; i++) {
		struct rig *rig = rig_renew(state);
		bool is_given = i == 2;

		rig->push_delay_s = i == 1 ? 0.1 : 0;
		rig->device.ppm = 3000;
		rig->config.mode = TRACKER_PUSHED;
		rig->config.wander_ppb += (uint32_t)is_given;
		for (int second = 0; second < 3 && !is_given; second++) {
			rig_fault(rig, SIM_SPEED, second + 0.1, 0, 1.0001);
			rig_fault(rig, SIM_SPEED, second + 0.5, 0, 1 / 1.0001 / 1.0001);
			rig_fault(rig, SIM_SPEED, second + 0.9, 0, 1.0001);
		}
		rig->asks_only_settled = true;
		rig_run_until(rig, 60);
		rig_check(rig, 0, 3);
		assert_between(check_all_settled(rig, 1.01, 2).widest_ns, 1,
			       is_given ? 10 * NS_PER_US : 5 * NS_PER_MS);
		assert_between(check_all_settled(rig, 40, 58).widest_ns, 1, 1200);
	}
}

static void test_a_counter_that_is_steady_again_gets_tight_bounds_back(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_PUSHED;
	for (int i = 0; i < 14; i++)
		rig_fault(rig, SIM_PAUSE, 10.2 + i, 0.05 + 0.6 * random_fraction(&rig->random), 0);
	rig_run_until(rig, 22);
	assert_false(rig->result.forecast_valid);
	rig_run_until(rig, 60);
	assert_int_equal(rig->last.epoch, 1);
	check_all_settled(rig, 1, 58);
	assert_between(rig_check_answered(rig, 45, 58).widest_ns, 1, 2000);
}

static void test_a_sleeping_counter_outlasts_the_daemon_but_not_a_reset(void **state)
{
	struct rig *rig = *state;

	sleep_in_cycles(rig, 0.0213, 0.5);
	rig_fault(rig, SIM_RESET, 40.5, 0, 0);
	rig_run_until(rig, 20);
	rig_stop_daemon(rig);
	rig_skip_to(rig, 25);
	rig_resync(rig);
	assert_false(rig->result.forecast_valid);
	rig_run_until(rig, 40);
	assert_int_equal(rig->last.epoch, 1 + (rig->retracted > 0));
	rig_run_until(rig, 60);
	assert_int_equal(rig->last.epoch, 2 + (rig->retracted > 0));
	check_all_settled(rig, 5, 39);
	rig_check(rig, 39, 44);
	check_all_settled(rig, 44, 57);
}

static void test_a_pause_that_may_hide_a_restart_or_a_wrap_starts_an_epoch(void **state)
{
	for (int is_young = 0; is_young < 2; is_young++) {
		struct rig *rig = rig_renew(state);

		rig->device.bits = is_young ? 64 : 32;
		if (is_young)
			rig_fault(rig, SIM_RESET, -1, 0, 0);
		rig_fault(rig, SIM_PAUSE, 20, 50, 0);
		rig_run_until(rig, 10);
		rig_skip_to(rig, 110);
		rig_run_until(rig, 120);
		assert_int_equal(rig->last.epoch, 2);
		assert_int_equal(rig_check(rig, 11, 109).settled, 0);
	}
}

static void invert(struct rig *rig, struct timesync_reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		readings[i].ticks = counter_mask(rig->device.bits) - readings[i].ticks;
}

static void test_a_counter_that_counts_down_is_named(void **state)
{
	static const unsigned int widths[] = { 24, 32, 64 };

	for (size_t i = 0; i < 12; i++) {
		struct rig *rig = rig_renew(state);

		rig->device.bits = widths[i / 4];
		rig->burst_readings = i & 1 ? 1 : 16;
		rig->config.mode = i & 2 ? TRACKER_PUSHED : TRACKER_POLLED;
		rig->device.hz = 12e6;
		rig->spoil = invert;
		rig_run_until(rig, 20);
		assert_int_equal(rig->knot_count, 0);
		assert_int_equal(rig->result.state, TIMESYNC_STATE_FAILING);
		assert_non_null(strstr(rig->result.problem, "counts down"));
	}
}

static void keep_only_arrival(struct rig *rig, struct timesync_reading *readings, size_t count)
{
	readings[0].before_ns = readings[0].after_ns;
}

static void test_pushes_with_only_a_time_of_arrival_are_named(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_PUSHED;
	rig->burst_readings = 1;
	rig->reply_ns = 2e6;
	rig->spoil = keep_only_arrival;
	rig_run_until(rig, 30);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_FAILING);
	assert_non_null(strstr(rig->result.problem, "brackets cannot be true"));
}

static void test_a_step_that_no_margin_can_hold_is_refused(void **state)
{
	struct rig *rig = *state;

	rig->device.step_ticks = rig->config.step_ticks = 250000000;
	rig_run_until(rig, 60);
	assert_int_equal(rig->knot_count, 0);
	assert_non_null(strstr(rig->result.problem, "step is longer"));
}

static void test_bounds_hold_where_the_raw_clock_follows_slews(void **state)
{
	static const double slews_ppm[] = { 3, -40, 500, -5000, 83333, -83333 };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(slews_ppm); i++) {
		struct rig *rig = rig_renew(state);
		double ppm = slews_ppm[i / 4];

		rig->host.raw_is_slewed = rig->host.refuses_adjtimex = true;
		rig_host_event(rig, HOST_SLEW, 10 + random_fraction(&rig->random), ppm);
		rig_host_event(rig, HOST_SLEW, i & 1 ? 11.2 : 19.5, 0);
		/* There and back, while nobody looks. */
		rig_host_event(rig, HOST_SLEW, 41, ppm);
		rig_host_event(rig, HOST_SLEW, 51, -ppm);
		rig_host_event(rig, HOST_SLEW, 61, 0);
		rig->device.bits = i & 2 ? 36 : 64;
		rig_run_until(rig, 40);
		rig_stop_daemon(rig);
		rig_skip_to(rig, 62);
		rig_run_until(rig, 90);
		assert_int_equal(rig->last.epoch, 1);
		check_all_settled(rig, 1, 88);
		check_all_settled(rig, 9, 21);
	}
}

/* The two segments that share the dip agree with each other, so the second misses no forecast. */
static void test_a_dip_around_a_push_is_bounded_on_both_sides(void **state)
{
	const struct timesync_query raw = { .clock = CLOCK_MONOTONIC_RAW };

	for (int after_s = 30; after_s <= 150; after_s += 10) {
		struct rig *rig = rig_renew(state);

		rig->config.mode = TRACKER_PUSHED;
		rig->interval_s = 300;
		rig_fault(rig, SIM_SPEED, 2940, 0, 0.999);
		rig_fault(rig, SIM_SPEED, 3000 + after_s, 0, 1 / 0.999);
		rig_run_until(rig, 4600);
		for (int at_s = 2800; at_s < 3200; at_s += 5) {
			int64_t raw_ns = rig_raw_ns(at_s);
			uint64_t ticks = sim_ticks(&rig->device, raw_ns);
			struct timesync_time time;

			assert_int_equal(timesync_convert(rig_open(rig), ticks, &raw, &time), 0);
			assert_between(fake_host_time_ns(&rig->host, CLOCK_MONOTONIC_RAW, raw_ns),
				       time.earliest_ns, time.latest_ns);
		}
	}
}

static void test_a_beat_that_passes_for_a_step_delays_no_knots(void **state)
{
	struct rig *rig = *state;

	sleep_in_cycles(rig, 0.01, 0.500008);
	rig->device.hz = 1e6;
	rig->device.ppm = rig->device.drift_ppb = rig->device.wander_ppb = 0;
	rig->config.mode = TRACKER_PUSHED;
	rig->burst_readings = 4;
	rig->interval_s = 1;
	rig->request_ns = rig->reply_ns = 4000;
	rig_skip_to(rig, 0.007);
	rig_run_until(rig, 8);
	assert_true(rig->knot_count > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_counter_that_sleeps_keeps_one_epoch_and_its_bounds),
		RIG_TEST(test_order_bounds_a_time_by_the_resyncs_on_either_side),
		RIG_TEST(test_order_bounds_a_long_stand_by_the_resyncs_on_either_side),
		RIG_TEST(test_a_counter_that_sleeps_in_step_with_the_resyncs_is_bounded),
		RIG_TEST(test_light_sleep_is_bounded_and_named),
		RIG_TEST(test_a_late_first_push_hides_no_light_sleep),
		RIG_TEST(test_a_nap_hides_in_no_blurred_first_segment),
		RIG_TEST(test_a_slow_oscillator_is_bounded_by_its_loss_until_its_rate_is_given),
		RIG_TEST(test_a_slow_crystal_is_not_taken_to_sleep),
		RIG_TEST(test_two_naps_prove_no_line_false),
		RIG_TEST(test_a_young_rc_oscillator_gets_a_margin_unless_its_wander_is_given),
		RIG_TEST(test_a_counter_that_is_steady_again_gets_tight_bounds_back),
		RIG_TEST(test_a_sleeping_counter_outlasts_the_daemon_but_not_a_reset),
		RIG_TEST(test_a_pause_that_may_hide_a_restart_or_a_wrap_starts_an_epoch),
		RIG_TEST(test_a_counter_that_counts_down_is_named),
		RIG_TEST(test_pushes_with_only_a_time_of_arrival_are_named),
		RIG_TEST(test_a_step_that_no_margin_can_hold_is_refused),
		RIG_TEST(test_bounds_hold_where_the_raw_clock_follows_slews),
		RIG_TEST(test_a_dip_around_a_push_is_bounded_on_both_sides),
		RIG_TEST(test_a_beat_that_passes_for_a_step_delays_no_knots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
