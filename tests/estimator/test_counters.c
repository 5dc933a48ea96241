/* Healthy counters of every shape, and the links that they are read over. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "rig.h"

/* Runs without a fault, so there must be one epoch with no holes. */
static struct tally run_healthy(struct rig *rig, double warm_s, double until_s)
{
	rig_run_until(rig, until_s);
	rig_skip_to(rig, until_s);
	rig_resync(rig);
	assert_int_equal(rig->last.epoch, 1);
	assert_int_equal(rig->retracted, 0);
	rig_check(rig, -1, until_s + 20);
	return rig_check_answered(rig, warm_s, until_s - 1);
}

static void test_a_calm_crystal_has_tight_bounds(void **state)
{
	struct rig *rig = *state;
	struct tally tally = run_healthy(rig, 5, 120);

	assert_between(tally.widest_ns, 500, 1000);
	assert_between(tally.widest_predicted_ns, 2000, 5000);
	assert_int_equal(rig->rejected, 0);
	assert_int_equal(rig->notice_count, 0);
	assert_between((int64_t)rig->last.host_bow_ns, 1, 60);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_TRACKING);
}

static void test_two_quick_bursts_give_an_answer_that_is_warming_up(void **state)
{
	struct rig *rig = *state;
	struct timesync_time time;

	rig_resync(rig);
	assert_int_equal(rig->result.knot_count, 0);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_STARTING);
	assert_true(rig->result.awaits_confirmation && !rig->result.forecast_valid);
	rig_run_until(rig, 0.015);
	assert_int_equal(rig->result.knot_count, 2);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_WARMING_UP);

	assert_int_equal(timesync_convert(rig_open(rig), sim_ticks(&rig->device, rig_raw_ns(1)),
					  NULL, &time),
			 0);
	assert_true(time.warming_up && !time.settled);
	assert_between(rig_check(rig, 0.011, 1).widest_predicted_ns, 10000, 200000);
}

static void test_bounds_hold_at_the_full_allowance(void **state)
{
	struct rig *rig = *state;

	rig->device.wander_ppb = 0;
	rig->device.drift_ppb = TRACKER_DEFAULT_WANDER_PPB;
	rig->request_ns = rig->reply_ns = 5;
	rig->device.hz = 1e9;
	rig->config.period_ns = 5 * NS_PER_S;
	run_healthy(rig, 1, 300);
	assert_int_equal(rig->notice_count, 0);
}

static void test_bounds_hold_when_the_allowance_is_spent_at_once(void **state)
{
	struct rig *rig = *state;

	rig->device.wander_ppb = rig->device.drift_ppb = 0;
	rig->request_ns = rig->reply_ns = 5;
	rig->device.hz = 1e9;
	for (int i = 0; i < SIM_MAX_FAULTS; i++)
		rig_fault(rig, SIM_SPEED, 3 + i * 1.07, 0, i % 8 < 4 ? 1 + 1.999e-6 : 1 - 1.999e-6);
	rig_run_until(rig, 25);
	assert_int_equal(rig->last.epoch, 1);
	assert_int_equal(rig->notice_count, 0);
	rig->speed_is_wander = true;
	rig_check_answered(rig, 1, 23);
}

static void test_narrow_counters_convert_across_many_wraps(void **state)
{
	static const struct {
		unsigned int bits;
		double hz;
	} cases[] = { { 24, 25e6 },  { 24, 1e9 }, { 32, 1e9 },
		      { 32, 168e6 }, { 36, 3e9 }, { 16, 1e6 } };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		struct rig *rig = rig_renew(state);

		rig->device.bits = cases[i / 2].bits;
		rig->device.hz = cases[i / 2].hz;
		rig->config.mode = i % 2 ? TRACKER_LOGGED : TRACKER_POLLED;
		assert_between(run_healthy(rig, 5, 100).widest_ns, 1, 2500);
		assert_true(rig->last.ticks >> rig->device.bits >= 3);
	}
}

static void test_a_wrapped_value_needs_a_time(void **state)
{
	struct rig *rig = *state;
	int64_t ns;

	rig->device.bits = 24;
	rig_run_until(rig, 5);
	assert_int_equal(timesync_to_realtime(rig_open(rig), 12345, &ns), -ENOTUNIQ);
}

static void test_a_silence_longer_than_a_wrap_keeps_the_epoch(void **state)
{
	struct rig *rig = *state;

	rig->device.bits = 24;
	rig_run_until(rig, 10);
	rig_skip_to(rig, 70);
	rig_run_until(rig, 80);
	assert_int_equal(rig->last.epoch, 1);
	assert_int_equal(rig_check(rig, 1, 79).settled, rig_check(rig, 1, 79).asked);
}

static void test_a_silence_that_hides_the_wrap_count_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig->device.bits = 24;
	rig_run_until(rig, 10);
	rig_skip_to(rig, 1000);
	rig_run_until(rig, 1010);
	assert_int_equal(rig->last.epoch, 2);
	assert_int_equal(rig_check(rig, 11, 999).settled, 0);
	rig_check_answered(rig, 1001, 1009);
}

static void test_a_64_bit_counter_that_wraps_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig->device.start_ticks = 0;
	rig->device.start_ticks = -sim_ticks(&rig->device, rig_raw_ns(10.3));
	rig_run_until(rig, 20);
	assert_int_equal(rig->last.epoch, 2);
	rig_check(rig, 0, 20);
	rig_check_answered(rig, 1, 9);
	rig_check_answered(rig, 12, 19);
}

static void test_rates_from_slow_to_fast_lose_nothing_to_rounding(void **state)
{
	static const double rates_hz[] = { 1000, 32768, 1e6, 19.2e6, 5.3e9 };

	for (size_t i = 0; i < ARRAY_SIZE(rates_hz); i++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = rates_hz[i];
		rig->device.start_ticks = UINT64_C(3) << 62;
		assert_between(run_healthy(rig, 5, 100).widest_ns, 1,
			       1000 + (int64_t)(2.2e9 / rates_hz[i]));
	}
}

static void test_the_step_is_found(void **state)
{
	static const uint64_t steps[] = { 1, 20, 32, 1000, 1024, 1000000 };

	for (size_t i = 0; i < 3 * ARRAY_SIZE(steps); i++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = 1e9;
		rig->device.step_ticks = steps[i / 3];
		rig->request_ns = rig->reply_ns = i % 3 ? 10 : 200;
		rig->burst_readings = i % 3 == 2 ? 1 : 16;
		run_healthy(rig, 5, 100);
		assert_int_equal(rig->result.step_ticks, steps[i / 3]);
	}
}

/* At a steady beat the moves are all alike for minutes, and after a restart there are none. */
static void test_a_long_step_is_allowed_for_from_the_first_push(void **state)
{
	static const double intervals_s[] = { 1, 1.0003, 1.0021, 0.3137 };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(intervals_s); i++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = i % 2 ? 1e6 : 19.2e6;
		rig->device.step_ticks = (uint64_t)(rig->device.hz / 100);
		rig->device.start_ticks = random_next(&rig->random) >> 20;
		rig->config.mode = TRACKER_PUSHED;
		rig->interval_s = intervals_s[i / 4];
		rig->burst_readings = 1;
		rig->request_ns = rig->reply_ns = 200e3;
		rig_run_until(rig, 12);
		rig_stop_daemon(rig);
		rig_run_until(rig, 30);
		rig_check(rig, 0, 29);
		assert_between(rig_check_answered(rig, 5, 10).widest_ns, 0, 50 * NS_PER_MS);
	}
}

/* At 32768 Hz the quick resyncs after a disturbance are multiples of 3277 ticks, or 29 x 113. */
static void test_the_beat_of_the_resyncs_is_not_taken_for_a_step(void **state)
{
	for (int i = 0; i < 40; i++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = i % 2 ? 32768 : 1000;
		rig->device.ppm = 60;
		rig->burst_readings = i % 4 < 2 ? 4 : 16;
		rig->config.min_period_ns = 100 * NS_PER_MS;
		for (int tenth = 1; tenth < 200; tenth++) {
			if (tenth % 40 == 30)
				rig_fault(rig, SIM_RESET, tenth / 10.0, 0, 0);
			rig_run_until(rig, tenth / 10.0);
			assert_int_equal(rig->result.step_ticks, 1);
		}
	}
}

/* Until the step is known, such a counter keeps to no line. */
static void test_a_step_is_found_though_bursts_are_shorter_than_a_tick(void **state)
{
	for (int i = 0; i < 20; i++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = 32768;
		rig->device.step_ticks = i % 2 ? 256 : 37;
		rig->interval_s = 0.3137 + 0.1 * i;
		rig_run_until(rig, 200);
		assert_int_equal(rig->result.step_ticks, rig->device.step_ticks);
		assert_between(rig_check_answered(rig, 180, 195).widest_ns, 0, 50 * NS_PER_MS);
	}
}

static void test_a_step_is_found_while_only_order_bounds_the_counter(void **state)
{
	struct rig *rig = *state;

	rig->device.hz = 1e6;
	rig->interval_s = 0.7137;
	rig_run_until(rig, 20);
	rig->device.step_ticks = 10000;
	rig_run_until(rig, 300);
	assert_int_equal(rig->result.step_ticks, 10000);
	assert_between(rig_check_answered(rig, 280, 295).widest_ns, 0, 50 * NS_PER_MS);
}

static void scale_from_microseconds(struct rig *rig, struct timesync_reading *readings,
				    size_t count)
{
	for (size_t i = 0; i < count; i++)
		readings[i].ticks = readings[i].ticks * 2 / 125 * 125 / 2;
}

static void test_uneven_steps_are_found(void **state)
{
	struct rig *rig = *state;

	rig->device.hz = 62.5e6;
	rig->request_ns = rig->reply_ns = 50;
	rig->spoil = scale_from_microseconds;
	run_healthy(rig, 1, 30);
	assert_between((int64_t)rig->result.step_ticks, 63, 65);
}

static void test_readings_on_a_grid_are_not_taken_for_steps(void **state)
{
	struct rig *rig = *state;
	struct timesync_reading readings[16];
	struct tracker_result result;

	rig_resync(rig);
	rig_stop_daemon(rig);
	rig->config.mode = TRACKER_LOGGED;
	assert_int_equal(tracker_new(&rig->config, NULL, &rig->tracker), 0);
	for (int64_t second = 1; second < 30; second++) {
		struct burst burst = { .readings = readings, .count = ARRAY_SIZE(readings) };

		for (int64_t i = 0; i < 16; i++) {
			int64_t ns = second * NS_PER_S + i * 10000;
			int64_t leg_ns = 500 + (int64_t)random_below(&rig->random, 100);

			readings[i] = (struct timesync_reading){ ns - leg_ns, (uint64_t)ns / 20,
								 ns + leg_ns };
		}
		burst.before.raw_ns = burst.after.raw_ns = second * NS_PER_S;
		tracker_feed(rig->tracker, &burst, &result);
		assert_int_equal(result.step_ticks, 1);
	}
}

static void test_values_that_look_like_unix_time_are_not_trusted(void **state)
{
	struct rig *rig = *state;

	rig->device.hz = 1e9;
	rig->device.step_ticks = 32;
	rig->device.start_ticks = (uint64_t)rig->host.booted_ns + 7 * NS_PER_S;
	assert_between(run_healthy(rig, 2, 30).worst_error_ns, 0, 1000);
}

static void test_a_wrong_nominal_rate_is_measured_and_told_once(void **state)
{
	static const double factors[] = { 0.993, 2, 0.5, 1000, 0.001 };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(factors); i++) {
		struct rig *rig = rig_renew(state);

		rig->config.nominal_hz = rig->device.hz * factors[i / 4];
		rig->device.bits = i & 1 ? 32 : 64;
		rig->config.mode = i & 2 ? TRACKER_LOGGED : TRACKER_POLLED;
		/* One that may be an RC oscillator has a margin for its first bursts. */
		assert_between(run_healthy(rig, 5, 100).widest_ns, 1, i < 4 ? 3000 : 1200);
		assert_between(rig_check(rig, 40, 99).widest_ns, 1, 1200);
		assert_int_equal(rig->notice_count, 1);
		assert_non_null(strstr(rig->notice, "runs at 5000"));
	}
}

static void test_one_sided_delay_stays_inside_the_bounds(void **state)
{
	for (int side = 0; side < 2; side++) {
		struct rig *rig = rig_renew(state);

		rig->request_ns = side ? 1 : 100000;
		rig->reply_ns = side ? 100000 : 1;
		assert_between(run_healthy(rig, 5, 100).widest_ns, 50000, 120000);
	}
}

/* No burst this short can give a rate, nor can the first few together. */
static void test_usb_latency_gives_honest_answers(void **state)
{
	for (size_t readings = 1; readings <= 16; readings *= 4) {
		struct rig *rig = rig_renew(state);

		rig->burst_readings = readings;
		rig->device.bits = 32;
		rig->request_ns = 500000;
		rig->reply_ns = 10 * NS_PER_MS;
		assert_between(run_healthy(rig, 3, 300).widest_ns, 5 * NS_PER_MS, 22 * NS_PER_MS);
	}
}

static void test_single_readings_far_apart_keep_their_forecast(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_LOGGED;
	rig->interval_s = 60;
	rig->burst_readings = 1;
	run_healthy(rig, 61, 3000);
	assert_within((int64_t)rig->last.lifetime_ms, 600000, 10);
}

static void test_constant_settling_keeps_the_rate_sharp(void **state)
{
	struct rig *rig = *state;

	rig->interval_s = 0.01;
	rig->request_ns = rig->reply_ns = 8000;
	run_healthy(rig, 1, 20);
	assert_between(rig->last.spread_ppb, 2000, 13000);
}

static void test_wild_queries_are_refused_and_change_nothing(void **state)
{
	static const uint64_t wild[] = { 0, UINT64_C(1) << 63, UINT64_MAX };
	struct rig *rig = *state;
	uint64_t ticks = sim_ticks(&rig->device, rig_raw_ns(5.5));
	int64_t before_ns, after_ns;

	rig_run_until(rig, 10);
	assert_int_equal(timesync_to_realtime(rig_open(rig), ticks, &before_ns), 0);
	for (size_t i = 0; i < ARRAY_SIZE(wild); i++)
		assert_int_equal(timesync_to_realtime(rig->handle, wild[i], &after_ns), -ERANGE);
	assert_int_equal(timesync_to_realtime(rig->handle,
					      sim_ticks(&rig->device, rig_raw_ns(3600)), &after_ns),
			 -ERANGE);
	assert_int_equal(timesync_to_realtime(rig->handle, ticks, &after_ns), 0);
	assert_int_equal(after_ns, before_ns);
}

static void test_resyncs_start_quickly_and_slow_to_the_period(void **state)
{
	struct rig *rig = *state;

	rig->device.drift_ppb = rig->device.wander_ppb = 0;
	rig_run_until(rig, 1);
	assert_between((int64_t)rig->resync_count, 6, 10);
	rig_run_until(rig, 100);
	assert_between((int64_t)rig->resync_count, 100, 120);

	rig->config.period_ns = 5 * NS_PER_S;
	tracker_reconfigure(rig->tracker, &rig->config);
	rig_run_until(rig, 200);
	assert_between(rig->result.next_period_ns, 2500 * NS_PER_MS, 5 * NS_PER_S);
	assert_int_equal(rig->last.lifetime_ms, 50000);
	assert_int_equal(rig->last.epoch, 1);
}

static void test_a_moving_rate_gets_more_knots_within_a_ration(void **state)
{
	struct rig *rig = *state;

	rig->device.wander_ppb = 1900;
	rig_run_until(rig, 1000);
	assert_between((int64_t)rig->knot_count, 1100, 1550);
}

static void test_bounds_are_tight_again_as_soon_as_a_long_silence_ends(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_LOGGED;
	rig_fault(rig, SIM_SPEED, 11, 0, 1 + 1e-6);
	rig_run_until(rig, 10);
	rig_skip_to(rig, 5000);
	rig_run_until(rig, 5010);
	assert_int_equal(rig->last.epoch, 1);
	assert_between(rig_check(rig, 5000.001, 5008).widest_ns, 1, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_calm_crystal_has_tight_bounds),
		RIG_TEST(test_two_quick_bursts_give_an_answer_that_is_warming_up),
		RIG_TEST(test_bounds_hold_at_the_full_allowance),
		RIG_TEST(test_bounds_hold_when_the_allowance_is_spent_at_once),
		RIG_TEST(test_narrow_counters_convert_across_many_wraps),
		RIG_TEST(test_a_wrapped_value_needs_a_time),
		RIG_TEST(test_a_silence_longer_than_a_wrap_keeps_the_epoch),
		RIG_TEST(test_a_silence_that_hides_the_wrap_count_starts_an_epoch),
		RIG_TEST(test_a_64_bit_counter_that_wraps_starts_an_epoch),
		RIG_TEST(test_rates_from_slow_to_fast_lose_nothing_to_rounding),
		RIG_TEST(test_the_step_is_found),
		RIG_TEST(test_a_long_step_is_allowed_for_from_the_first_push),
		RIG_TEST(test_the_beat_of_the_resyncs_is_not_taken_for_a_step),
		RIG_TEST(test_a_step_is_found_though_bursts_are_shorter_than_a_tick),
		RIG_TEST(test_a_step_is_found_while_only_order_bounds_the_counter),
		RIG_TEST(test_uneven_steps_are_found),
		RIG_TEST(test_readings_on_a_grid_are_not_taken_for_steps),
		RIG_TEST(test_values_that_look_like_unix_time_are_not_trusted),
		RIG_TEST(test_a_wrong_nominal_rate_is_measured_and_told_once),
		RIG_TEST(test_one_sided_delay_stays_inside_the_bounds),
		RIG_TEST(test_usb_latency_gives_honest_answers),
		RIG_TEST(test_single_readings_far_apart_keep_their_forecast),
		RIG_TEST(test_constant_settling_keeps_the_rate_sharp),
		RIG_TEST(test_wild_queries_are_refused_and_change_nothing),
		RIG_TEST(test_resyncs_start_quickly_and_slow_to_the_period),
		RIG_TEST(test_a_moving_rate_gets_more_knots_within_a_ration),
		RIG_TEST(test_bounds_are_tight_again_as_soon_as_a_long_silence_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
