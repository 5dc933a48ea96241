/* What the host does to its clocks, and to the daemon. */
#include "rig.h"

static const double steps_ns[] = { 1e9, -1e9, 3600e9, -3600e9, 3000, -3000 };

/* The device is healthy, so its epoch must go on, and tight bounds must come back. */
static void run_through(struct rig *rig, double over_s)
{
	rig_run_until(rig, over_s + 15);
	assert_int_equal(rig->last.epoch, 1);
	assert_int_equal(rig->notice_count, 0);
	rig_check(rig, -1, over_s + 15);
	assert_between(rig_check_answered(rig, over_s + 3, over_s + 12).widest_ns, 1, 3000);
}

static void assert_all_settled(struct rig *rig, double from_s, double until_s)
{
	struct tally tally = rig_check(rig, from_s, until_s);

	assert_int_equal(tally.settled, tally.asked);
}

static void test_a_step_widens_one_segment(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(steps_ns); i++) {
		struct rig *rig = rig_renew(state);

		rig_host_event(rig, HOST_STEP, 20.5, steps_ns[i]);
		run_through(rig, 20.5);
		assert_all_settled(rig, 1, 30);
		assert_between(rig_check_answered(rig, 2, 19).widest_ns, 1, 1000);
		assert_between(rig_check_answered(rig, 20.52, 30).widest_ns, 1, 1000);
	}
}

static void test_a_step_inside_a_bracket_spoils_only_that_burst(void **state)
{
	for (size_t i = 0; i < 20 * ARRAY_SIZE(steps_ns); i++) {
		struct rig *rig = rig_renew(state);

		rig_host_event(rig, HOST_STEP, 5 + 14e-6 * random_fraction(&rig->random),
			       steps_ns[i / 20]);
		rig_run_until(rig, 4.9);
		rig_skip_to(rig, 5);
		rig_resync(rig);
		run_through(rig, 5);
	}
}

static void test_steps_that_cancel_between_knots_are_covered(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_VANISH, 20, 5, 0);
	rig_host_event(rig, HOST_STEP, 21.5, 3600e9);
	rig_host_event(rig, HOST_STEP, 23.5, -3600e9);
	run_through(rig, 25);
	assert_true(rig_check(rig, 21.6, 23.4).settled == 0 ||
		    rig_check(rig, 21.6, 23.4).widest_ns >= 3600 * NS_PER_S);
}

static void test_a_leap_second_repeats_the_wall_clock_only(void **state)
{
	struct rig *rig = *state;
	const struct timesync_query steady = { .clock = CLOCK_MONOTONIC };
	uint64_t start = sim_ticks(&rig->device, rig_raw_ns(19.7));
	uint64_t end = sim_ticks(&rig->device, rig_raw_ns(20.3));
	struct timesync_time duration;

	rig_host_event(rig, HOST_STEP, 20, -1e9);
	run_through(rig, 20);
	assert_int_equal(timesync_duration(rig->handle, start, end, &steady, &duration), 0);
	assert_within(duration.ns, 600 * NS_PER_MS, 1000);
}

static void test_slews_that_start_and_stop_are_covered(void **state)
{
	static const double slews_ppm[] = { 0.7, -20, 500, 83333, -83333 };
	static const double lasts_s[] = { 0.01, 0.4, 1, 7.3 };

	for (size_t i = 0; i < 3 * ARRAY_SIZE(slews_ppm) * ARRAY_SIZE(lasts_s); i++) {
		struct rig *rig = rig_renew(state);
		double start_s = 10 + random_fraction(&rig->random);
		enum host_event_kind kind = i % 3 == 1 ? HOST_HIDDEN_SLEW : HOST_SLEW;

		rig->host.refuses_adjtimex = i % 3 == 2;
		/* A host that has never been slewed and does not say so reads like gVisor. */
		rig_host_event(rig, HOST_SLEW, -100, 1);
		rig_host_event(rig, HOST_SLEW, -99, 0);
		rig_host_event(rig, kind, start_s, slews_ppm[i / 12]);
		rig_host_event(rig, kind, start_s + lasts_s[i / 3 % 4], 0);
		run_through(rig, 21);
		assert_all_settled(rig, 1, 30);
	}
}

static void test_a_steady_slew_costs_little(void **state)
{
	for (int sign = -1; sign <= 1; sign += 2) {
		struct rig *rig = rig_renew(state);

		rig_host_event(rig, HOST_SLEW, -5, sign * 83333.0);
		run_through(rig, 5);
		assert_between(rig_check_answered(rig, 5, 18).widest_ns, 1, 1100);
	}
}

static void test_a_slew_that_the_kernel_only_hints_at_is_measured(void **state)
{
	struct rig *rig = *state;

	rig_host_event(rig, HOST_HIDDEN_SLEW, -5, 60);
	rig_run_until(rig, 20);
	assert_within((int64_t)(1e9 * (slope_to_double(rig->last.monotonic_slope) /
					       slope_to_double(rig->last.raw_slope) -
				       1)),
		      60000, 100);
	rig_check_answered(rig, 1, 18);
}

static void test_a_failing_device_loses_its_forecast_when_the_host_clock_moves(void **state)
{
	for (enum host_event_kind kind = HOST_STEP; kind <= HOST_HIDDEN_SLEW; kind++) {
		struct rig *rig = rig_renew(state);

		rig_fault(rig, SIM_VANISH, 10, 100, 0);
		rig_host_event(rig, kind, 13.5, 1000);
		rig_run_until(rig, 13.4);
		assert_true(rig->result.forecast_valid);
		rig_run_until(rig, 15);
		assert_false(rig->result.forecast_valid);
	}
}

static void test_a_long_outage_keeps_watch_on_the_host_clock(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_VANISH, 10, 200, 0);
	rig_host_event(rig, HOST_SLEW, 50, 80000);
	rig_host_event(rig, HOST_SLEW, 55, -80000);
	rig_host_event(rig, HOST_SLEW, 60, 0);
	run_through(rig, 210);
	assert_between(rig_check(rig, 20, 200).widest_ns, 400 * NS_PER_MS, 2 * NS_PER_S);
}

static void test_noise_in_the_offsets_is_never_a_step(void **state)
{
	struct rig *rig = *state;
	struct knot first;

	rig->host.has_noisy_offsets = true;
	rig_run_until(rig, 1);
	first = rig->last;
	rig_stop_daemon(rig);
	run_through(rig, 100);
	assert_int_equal(knot_step_ns(&first, &rig->last), 0);
	assert_int_equal(rig->last.boottime_ns - rig->last.monotonic_ns,
			 first.boottime_ns - first.monotonic_ns);
}

static void test_a_counter_that_sleeps_with_the_host_keeps_its_epoch(void **state)
{
	struct rig *rig = *state;

	rig_host_event(rig, HOST_SUSPEND, 20.5, 600e9);
	run_through(rig, 20.5);
	assert_all_settled(rig, 1, 30);
}

static void test_a_counter_that_runs_while_the_host_sleeps_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig_host_event(rig, HOST_SUSPEND, 20.5, 600e9);
	rig_fault(rig, SIM_JUMP, 20.5, 0, 600e9);
	rig_run_until(rig, 30);
	assert_int_equal(rig->last.epoch, 2);
	rig_check(rig, 0, 30);
	rig_check_answered(rig, 21, 28);
}

static void test_a_daemon_restart_keeps_the_epoch(void **state)
{
	static const unsigned int widths[] = { 64, 32, 24 };
	static const double downs_s[] = { 0.1, 5, 180 };

	for (size_t i = 0; i < 9; i++) {
		struct rig *rig = rig_renew(state);

		rig->device.bits = widths[i / 3];
		rig_run_until(rig, 10);
		rig_stop_daemon(rig);
		rig_skip_to(rig, 10 + downs_s[i % 3]);
		rig_resync(rig);
		assert_int_equal(rig->result.state,
				 i % 3 == 2 ? TIMESYNC_STATE_STARTING : TIMESYNC_STATE_TRACKING);
		run_through(rig, 10 + downs_s[i % 3]);
		assert_all_settled(rig, 1, 20 + downs_s[i % 3]);
	}
}

static void test_slews_while_the_daemon_was_down_are_covered(void **state)
{
	struct rig *rig = *state;

	rig_host_event(rig, HOST_SLEW, 11, 83333);
	rig_host_event(rig, HOST_SLEW, 150, -83333);
	rig_host_event(rig, HOST_STEP, 200, 5e9);
	rig_host_event(rig, HOST_SLEW, 289, 0);
	rig_run_until(rig, 10);
	rig_stop_daemon(rig);
	rig_skip_to(rig, 300);
	run_through(rig, 300);
	assert_all_settled(rig, 1, 310);
}

static void test_a_reset_while_the_daemon_was_down_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig_fault(rig, SIM_RESET, 100, 0, 0);
	rig_run_until(rig, 10);
	rig_stop_daemon(rig);
	rig_skip_to(rig, 300);
	rig_run_until(rig, 310);
	assert_int_equal(rig->last.epoch, 2);
	assert_int_equal(rig_check(rig, 11, 299).settled, 0);
}

/* Both counter and clocks start again, so the new boot looks just like the old one going on. */
static void test_a_reboot_starts_an_epoch(void **state)
{
	struct rig *rig = *state;

	rig_run_until(rig, 10);
	rig_stop_daemon(rig);
	rig->config.boot_tag++;
	rig->host.booted_ns += 2000 * NS_PER_S;
	rig_run_until(rig, 20);
	assert_int_equal(rig->last.epoch, 2);
	rig_check_answered(rig, 11, 18);
}

static void test_pushes_are_as_tight_as_resyncs_on_a_calm_host(void **state)
{
	static const double delays_s[] = { 50e-6, 0.5, 4.5 };

	for (size_t i = 0; i < ARRAY_SIZE(delays_s); i++) {
		struct rig *rig = rig_renew(state);

		rig->config.mode = TRACKER_PUSHED;
		rig->push_delay_s = delays_s[i];
		rig_run_until(rig, 60);
		assert_int_equal(rig->last.epoch, 1);
		rig_check(rig, -1, 60);
		assert_between(rig_check_answered(rig, 15, 55).widest_ns, 1, 1100);
	}
}

static void test_late_pushes_survive_steps_and_slews(void **state)
{
	static const double delays_s[] = { 50e-6, 0.7, 3.2 };

	for (size_t i = 0; i < 3 * (ARRAY_SIZE(steps_ns) + 2); i++) {
		struct rig *rig = rig_renew(state);

		rig->config.mode = TRACKER_PUSHED;
		rig->push_delay_s = delays_s[i % 3];
		if (i / 3 < ARRAY_SIZE(steps_ns))
			rig_host_event(rig, HOST_STEP, 20.5, steps_ns[i / 3]);
		else
			rig_host_event(rig, HOST_SLEW, 20.5, i % 2 ? 83333 : -40);
		run_through(rig, 27);
	}
}

static void test_a_wall_clock_that_is_nudged_all_the_time_is_followed(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_PUSHED;
	rig->push_delay_s = 0.3;
	for (int i = 0; i < FAKE_HOST_MAX_EVENTS; i++)
		rig_host_event(rig, HOST_STEP, 5 + 0.7 * i, i % 3 ? 4000 : -9000);
	rig_run_until(rig, 30);
	assert_int_equal(rig->rejected, 0);
	assert_all_settled(rig, 2, 28);
}

static void test_a_last_knot_from_the_future_is_not_resumed(void **state)
{
	struct rig *rig = *state;

	rig_run_until(rig, 10);
	rig_stop_daemon(rig);
	rig->now_ns = rig_raw_ns(-500);
	rig_run_until(rig, -490);
	assert_int_equal(rig->last.epoch, 2);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_TRACKING);
}

static void test_a_push_that_was_overtaken_is_refused(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_PUSHED;
	rig_run_until(rig, 10.5);
	rig->now_ns = rig_raw_ns(9.5);
	rig->push_delay_s = 1;
	rig_resync(rig);
	assert_int_equal(rig->result.knot_count, 0);
	assert_int_equal(rig->result.state, TIMESYNC_STATE_TRACKING);
	assert_true(rig->result.forecast_valid);
}

static void test_rows_of_a_log_that_are_out_of_order_do_no_harm(void **state)
{
	struct rig *rig = *state;

	rig->config.mode = TRACKER_LOGGED;
	rig_run_until(rig, 10.5);
	for (int second = 7; second < 10; second++) {
		rig->now_ns = rig_raw_ns(second);
		rig_resync(rig);
		assert_int_equal(rig->result.knot_count, 0);
	}
	rig_skip_to(rig, 11);
	rig_resync(rig);
	assert_int_equal(rig->result.knot_count, 1);
	assert_int_equal(rig->last.epoch, 1);
}

static void test_a_step_in_a_log_stays_inside_the_bounds(void **state)
{
	for (size_t i = 0; i < 8; i++) {
		struct rig *rig = rig_renew(state);

		rig->config.mode = TRACKER_LOGGED;
		rig_host_event(rig, HOST_STEP, i % 2 ? 20.5 : 20 + 5e-6, steps_ns[i / 2]);
		rig_run_until(rig, 40);
		rig_check(rig, 0, 38);
		rig_check_answered(rig, 2, 18);
		rig_check_answered(rig, 23, 38);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_step_widens_one_segment),
		RIG_TEST(test_a_step_inside_a_bracket_spoils_only_that_burst),
		RIG_TEST(test_steps_that_cancel_between_knots_are_covered),
		RIG_TEST(test_a_leap_second_repeats_the_wall_clock_only),
		RIG_TEST(test_slews_that_start_and_stop_are_covered),
		RIG_TEST(test_a_steady_slew_costs_little),
		RIG_TEST(test_a_slew_that_the_kernel_only_hints_at_is_measured),
		RIG_TEST(test_a_failing_device_loses_its_forecast_when_the_host_clock_moves),
		RIG_TEST(test_a_long_outage_keeps_watch_on_the_host_clock),
		RIG_TEST(test_noise_in_the_offsets_is_never_a_step),
		RIG_TEST(test_a_counter_that_sleeps_with_the_host_keeps_its_epoch),
		RIG_TEST(test_a_counter_that_runs_while_the_host_sleeps_starts_an_epoch),
		RIG_TEST(test_a_daemon_restart_keeps_the_epoch),
		RIG_TEST(test_slews_while_the_daemon_was_down_are_covered),
		RIG_TEST(test_a_reset_while_the_daemon_was_down_starts_an_epoch),
		RIG_TEST(test_a_reboot_starts_an_epoch),
		RIG_TEST(test_pushes_are_as_tight_as_resyncs_on_a_calm_host),
		RIG_TEST(test_late_pushes_survive_steps_and_slews),
		RIG_TEST(test_a_wall_clock_that_is_nudged_all_the_time_is_followed),
		RIG_TEST(test_a_last_knot_from_the_future_is_not_resumed),
		RIG_TEST(test_a_push_that_was_overtaken_is_refused),
		RIG_TEST(test_rows_of_a_log_that_are_out_of_order_do_no_harm),
		RIG_TEST(test_a_step_in_a_log_stays_inside_the_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
