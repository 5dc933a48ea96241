/* Schedules that once gave wrong answers. Each is run with many draws of the noise. */
#include <math.h>

#include "daemon/estimator/knot_maker.h"
#include "rig.h"

#define DRAWS 12
#define END_S 32

struct schedule {
	double hz, ppm;
	unsigned int bits;
	uint32_t wander_ppb; /* 0 for the default */
	size_t readings;
	double request_ns, reply_ns;
	double push_delay_s; /* 0 if the daemon reads; either way a burst comes at each second */
	bool is_paced; /* the tracker says when to read after all */
	bool refuses_adjtimex, raw_is_slewed;
	double wraps_at_s; /* 0 for anywhere */
	double end_s; /* 0 for END_S */
	double down_from_s, down_until_s;
	struct {
		enum sim_fault_kind kind;
		double at_s, for_s, size;
	} faults[3];
	struct {
		enum host_event_kind kind;
		double at_s, size;
	} events[3];
	double look_from_s, look_until_s; /* where the wrong answers were */
};

static void wrap_at(struct rig *rig, double at_s)
{
	rig->device.start_ticks -= sim_ticks(&rig->device, rig_raw_ns(at_s));
}

static void run_once(struct rig *rig, const struct schedule *schedule)
{
	double end_s = MAX(schedule->end_s, END_S);

	rig->device.hz = schedule->hz;
	rig->device.ppm = schedule->ppm;
	rig->device.bits = schedule->bits;
	rig->device.start_ticks = random_next(&rig->random) >> 2;
	rig->burst_readings = schedule->readings;
	rig->request_ns = schedule->request_ns;
	rig->reply_ns = schedule->reply_ns;
	rig->push_delay_s = schedule->push_delay_s;
	rig->config.mode = schedule->push_delay_s > 0 ? TRACKER_PUSHED : TRACKER_POLLED;
	rig->interval_s = schedule->is_paced ? 0 : 1;
	rig->config.wander_ppb = MAX(rig->config.wander_ppb, schedule->wander_ppb);
	rig->host.refuses_adjtimex = schedule->refuses_adjtimex;
	rig->host.raw_is_slewed = schedule->raw_is_slewed;
	for (size_t i = 0; i < ARRAY_SIZE(schedule->faults); i++) {
		if (schedule->faults[i].at_s > 0)
			rig_fault(rig, schedule->faults[i].kind, schedule->faults[i].at_s,
				  schedule->faults[i].for_s, schedule->faults[i].size);
		if (schedule->events[i].at_s > 0)
			rig_host_event(rig, schedule->events[i].kind, schedule->events[i].at_s,
				       schedule->events[i].size);
	}
	if (schedule->wraps_at_s > 0)
		wrap_at(rig, schedule->wraps_at_s);
	if (schedule->down_until_s > 0) {
		rig_run_until(rig, schedule->down_from_s);
		rig_stop_daemon(rig);
		rig_skip_to(rig, schedule->down_until_s);
	}
	rig_run_until(rig, end_s);
	rig_check(rig, schedule->look_from_s, schedule->look_until_s);
	rig->asked_epoch = rig->last.epoch;
	rig_check_answered(rig, end_s - 4, end_s - 2);
}

static void run(void **state, struct schedule schedule)
{
	for (int draw = 0; draw < DRAWS; draw++)
		run_once(rig_renew(state), &schedule);
}

#define LINK(hz_, ppm_, bits_, readings_, request_ns_, reply_ns_)             \
	.hz = (hz_), .ppm = (ppm_), .bits = (bits_), .readings = (readings_), \
	.request_ns = (request_ns_), .reply_ns = (reply_ns_)
#define LOOK(from_s, until_s) .look_from_s = (from_s), .look_until_s = (until_s)

/* It moves the burst by less than its one-sided brackets, and the guess with it. */
static void test_a_change_of_speed_just_before_a_burst(void **state)
{
	run(state,
	    (struct schedule){ LINK(50e6, 7000, 32, 4, 15074, 21), .push_delay_s = 0.106,
			       .faults = { { SIM_SPEED, 10.9995, 0, 1.02 } }, LOOK(10, 11) });
	run(state,
	    (struct schedule){ LINK(50e6, 60, 64, 4, 19820, 214),
			       .faults = { { SIM_SPEED, 10.9994, 0, 1.02 } }, LOOK(10, 11) });
}

/* The step that is assumed after a restart once opened the rate by 1%, which let the jump in. */
static void test_a_jump_while_the_daemon_is_down(void **state)
{
	run(state,
	    (struct schedule){
		    LINK(1e9, -45, 64, 1, 622, 975), .push_delay_s = 0.168, .down_from_s = 10,
		    .down_until_s = 19, .faults = { { SIM_JUMP, 11.9, 0, 39.65e6 } },
		    .events = { { HOST_SLEW, 12.756, 1211.91 }, { HOST_SLEW, 12.832, 0 } },
		    LOOK(19, 22) });
}

/* The last knot has a large allowance, learnt or configured, and the pause hides in it. */
static void test_a_pause_while_the_daemon_is_down(void **state)
{
	for (int draw = 0; draw < DRAWS; draw++) {
		struct rig *rig = rig_renew(state);

		rig->config.wander_ppb = 4000000;
		rig->config.mode = TRACKER_PUSHED;
		rig->push_delay_s = 0.45;
		rig->request_ns = 4369;
		rig_fault(rig, SIM_PAUSE, 13.2, 0.003 * (draw + 1), 0);
		rig_run_until(rig, 10);
		rig_stop_daemon(rig);
		rig->config.wander_ppb = TRACKER_DEFAULT_WANDER_PPB;
		rig_skip_to(rig, 19);
		rig_run_until(rig, END_S);
		rig_check(rig, 19, 22);
	}
}

/* The slower line may be asleep, and its margins once passed for time lost in a stand. */
static void test_replies_that_stick_on_a_slow_line_that_slips(void **state)
{
	run(state, (struct schedule){ LINK(50e6, 60, 64, 1, 21, 3878), .is_paced = true,
				      .faults = { { SIM_SPEED, 5.05, 0, 0.5 },
						  { SIM_JUMP, 14.5, 0, 5e6 },
						  { SIM_STICK, 14.5, 0.99, 0 } },
				      LOOK(14, 18) });
}

/* The allowance is so large that the line before the lie is no longer sharp. */
static void test_a_brief_lie_on_a_noisy_line(void **state)
{
	run(state,
	    (struct schedule){ LINK(1e9, 3, 64, 4, 310, 1134), .wander_ppb = 550000,
			       .faults = { { SIM_LIE, 10.6, 1.85, -6.27e6 } }, LOOK(10, 14) });
}

/* The near time fits the gap, and also a wrap from before the step. */
static void test_a_jump_just_after_the_clock_stepped_back(void **state)
{
	run(state,
	    (struct schedule){ LINK(1e9, 60, 32, 16, 589, 17755), .refuses_adjtimex = true,
			       .faults = { { SIM_JUMP, 12.1574, 0, 925.463e6 } },
			       .events = { { HOST_STEP, 10.999, -2.58977e9 } }, LOOK(11, 14) });
}

/* Its two blurred knots leave the rate so open that the true counter seems to go on from them. */
static void test_a_lie_of_two_bursts_while_a_slew_blurs_them(void **state)
{
	run(state, (struct schedule){ LINK(1e6, 3, 36, 16, 18861, 461), .push_delay_s = 628e-6,
				      .refuses_adjtimex = true,
				      .faults = { { SIM_LIE, 10.797837, 1.68488, 6.49755e6 } },
				      .events = { { HOST_SLEW, 11.209185, -0.637969 },
						  { HOST_SLEW, 13.112684, 0 } },
				      LOOK(10, 16) });
}

/* A true burst is blurred enough to agree with the false one before it. */
static void test_a_lie_that_ends_as_a_hidden_slew_begins(void **state)
{
	run(state, (struct schedule){ LINK(19.2e6, -45, 36, 16, 798, 197), .push_delay_s = 0.090427,
				      .faults = { { SIM_LIE, 12.00263, 2.137347, -5.44333e6 } },
				      .events = { { HOST_HIDDEN_SLEW, 13.025664, -10883.5 },
						  { HOST_HIDDEN_SLEW, 14.970967, 0 } },
				      LOOK(12, 17) });
}

/* The value that it stands at is read once, and a slew blurs that reading into line. */
static void test_a_pause_that_ends_just_after_a_burst(void **state)
{
	run(state, (struct schedule){ LINK(50e6, 3, 64, 1, 36, 427), .push_delay_s = 0.0302191,
				      .faults = { { SIM_PAUSE, 10.816653, 0.185319, 0 } },
				      .events = { { HOST_SLEW, 10.845949, -76477.9 },
						  { HOST_SLEW, 12.639734, 0 } },
				      LOOK(10.8, 11.1) });
}

/* Values from the gap lie out of reach of their own epoch, and within reach of a later one. */
static void test_a_reset_while_the_daemon_is_down_and_another_later(void **state)
{
	run(state,
	    (struct schedule){
		    LINK(19.2e6, 60, 32, 16, 19656, 18001), .push_delay_s = 0.403416,
		    .refuses_adjtimex = true, .down_from_s = 6, .down_until_s = 15,
		    .faults = { { SIM_RESET, 7.331232, 0, 0 }, { SIM_RESET, 22.5, 0, 0 } },
		    .events = { { HOST_SLEW, 7.365477, 184.095 }, { HOST_SLEW, 9.094673, 0 } },
		    LOOK(5, 20) });
}

/* The first bursts are too blurred to use, and a later epoch has their values. */
static void test_stamps_from_before_the_first_knot_and_a_reset_later(void **state)
{
	run(state,
	    (struct schedule){ LINK(19.2e6, 7000, 32, 16, 1767, 10673), .push_delay_s = 0.411934,
			       .refuses_adjtimex = true,
			       .faults = { { SIM_RESET, 0.3, 0, 0 }, { SIM_RESET, 20.3878, 0, 0 } },
			       LOOK(0.3, 4) });
}

/* Its return gains less than the counter loses by the second burst after it. */
static void test_a_lie_on_a_slow_line_whose_last_burst_is_dropped(void **state)
{
	run(state, (struct schedule){ LINK(1e9, -3000, 64, 16, 4102, 19712), .push_delay_s = 0.0015,
				      .faults = { { SIM_LIE, 10.6845, 3.234, -8.715e6 } },
				      .events = { { HOST_STEP, 12.9866, 416e9 } }, LOOK(10, 15) });
}

static void test_a_suspend_just_before_the_last_knot_of_a_lie(void **state)
{
	run(state, (struct schedule){ LINK(50e6, 7000, 64, 1, 12180, 2537),
				      .faults = { { SIM_LIE, 10.5, 3.7, 7e6 } },
				      .events = { { HOST_SUSPEND, 13.9, 100e9 } }, LOOK(10, 17) });
}

static void test_a_lie_that_begins_or_ends_while_a_slew_blurs_the_readings(void **state)
{
	run(state, (struct schedule){ LINK(168e6, 7000, 64, 4, 814, 33), .push_delay_s = 0.0130967,
				      .refuses_adjtimex = true,
				      .faults = { { SIM_LIE, 10.724261, 2.191518, -7.15339e6 } },
				      .events = { { HOST_SLEW, 12.457067, 14187.2 },
						  { HOST_SLEW, 12.494041, 0 } },
				      LOOK(10, 16) });
	run(state, (struct schedule){ LINK(19.2e6, 3, 36, 1, 670, 36), .push_delay_s = 0.360221,
				      .refuses_adjtimex = true,
				      .faults = { { SIM_LIE, 13.565125, 2.489418, 6.67722e6 } },
				      .events = { { HOST_SLEW, 12.335284, 61995.7 },
						  { HOST_SLEW, 12.355697, 0 } },
				      LOOK(12, 19) });
}

static void test_a_change_of_speed_in_the_middle_of_a_burst(void **state)
{
	run(state,
	    (struct schedule){ LINK(1e6, 60, 64, 16, 10349, 18984),
			       .faults = { { SIM_SPEED, 11.0004, 0, 0.5 } }, LOOK(10.99, 11.01) });
}

/* The value is shown on both sides of the step, but is first read after it. */
static void test_a_step_back_while_the_counter_stands(void **state)
{
	run(state, (struct schedule){ LINK(19.2e6, 7000, 32, 16, 80, 3049),
				      .faults = { { SIM_PAUSE, 10.1, 2.5, 0 } },
				      .events = { { HOST_STEP, 10.8, -9e9 } }, LOOK(10, 13) });
}

/* The slew pulls the forecast, and the line's allowance grows until it takes in a later burst. */
static void test_a_slew_whose_bursts_are_held_until_the_line_fits_again(void **state)
{
	for (int early_ms = 90; early_ms < 150; early_ms += 10)
		run(state,
		    (struct schedule){ LINK(168e6, 60, 64, 16, 8476, 13082), .is_paced = true,
				       .refuses_adjtimex = true, .raw_is_slewed = true,
				       .faults = { { SIM_SPEED, 10.95, 0, 2 } },
				       .events = { { HOST_SLEW, 12.79 - early_ms / 1e3, 312.702 },
						   { HOST_SLEW, 13.33, 0 } },
				       LOOK(13.2, 13.5) });
}

/* A burst sees one move at most, and the rate is too far from the nominal one to be tried. */
static void test_a_counter_that_settles_at_a_sixteenth_of_its_speed(void **state)
{
	run(state, (struct schedule){ LINK(1e6, 3, 36, 16, 142, 281), .push_delay_s = 0.065,
				      .faults = { { SIM_SPEED, 5.8, 0, 0.0625 } }, .end_s = 120,
				      LOOK(5, 100) });
}

/* Each lost burst doubles the one move, so that all moves are multiples of it. */
static void test_bursts_that_are_lost_from_a_sharp_beat(void **state)
{
	for (int has_jump = 0; has_jump < 2; has_jump++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = 1e6;
		rig->device.ppm = 60;
		rig->device.drift_ppb = rig->device.wander_ppb = 0;
		rig->burst_readings = 1;
		rig->request_ns = rig->reply_ns = 20;
		rig->interval_s = 1;
		if (has_jump)
			rig_fault(rig, SIM_JUMP, 3.5, 0, 667.631e6);
		for (int lost_s = 10; lost_s < 70; lost_s += 6) {
			rig_run_until(rig, lost_s - 0.5);
			rig_fault(rig, SIM_VANISH, lost_s - 0.1, 0.2, 0);
		}
		rig_run_until(rig, 80);
		assert_int_equal(rig->result.step_ticks, 1);
		assert_between(rig_check_answered(rig, 70, 78).widest_ns, 0, 10 * NS_PER_US);
	}
}

/* The last knot's margins allow for sleep, and once let the step pass for noise in the offset. */
static void test_a_small_step_while_the_daemon_is_down_leaves_no_doubt(void **state)
{
	struct rig *rig = *state;

	rig->device.hz = 1e6;
	rig->burst_readings = 4;
	rig->config.nominal_hz = 4e6;
	rig_host_event(rig, HOST_STEP, 23, 2e6);
	rig_run_until(rig, 20);
	rig_stop_daemon(rig);
	rig_skip_to(rig, 26);
	rig_run_until(rig, 50);
	assert_between(rig->last.bracket_ns, 0, 10 * NS_PER_US);
	rig_check_answered(rig, 40, 48);
}

/* The silence is the only interval between two pushes that the new daemon has seen. */
static void test_a_reset_in_a_silence_after_the_first_push(void **state)
{
	for (int reset_s = 400; reset_s < 600; reset_s += 10) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = 19.2e6;
		rig->device.bits = 32;
		rig->config.mode = TRACKER_PUSHED;
		rig_fault(rig, SIM_RESET, reset_s, 0, 0);
		rig_run_until(rig, 8);
		rig_stop_daemon(rig);
		rig_skip_to(rig, 376);
		rig_run_until(rig, 376.4);
		rig_skip_to(rig, 8950);
		rig_run_until(rig, 8962);
		assert_int_equal(rig->last.epoch, 2);
	}
}

/* Only the device shows it, and one wide bracket on each side leaves room for it. */
static void test_a_brief_slew_that_hides_in_the_brackets(void **state)
{
	for (int ppm = 60; ppm < 160; ppm += 4)
		run(state, (struct schedule){ LINK(50e6, -45, 64, 1, 8656, 333),
					      .refuses_adjtimex = true, .raw_is_slewed = true,
					      .events = { { HOST_SLEW, 11.945, ppm },
							  { HOST_SLEW, 12.087, 0 } },
					      LOOK(11.9, 12.2) });
}

/* It covers the same share of both segments, so the three bursts lie on a line. */
static void test_a_slew_among_the_first_bursts_after_a_reset(void **state)
{
	run(state,
	    (struct schedule){ LINK(168e6, 3, 64, 4, 9697, 2145), .push_delay_s = 0.24,
			       .refuses_adjtimex = true, .raw_is_slewed = true,
			       .faults = { { SIM_RESET, 11.26, 0, 0 } },
			       .events = { { HOST_SLEW, 12.44, -135 }, { HOST_SLEW, 13.56, 0 } },
			       LOOK(12, 14) });
}

/* The young line takes its first half for the rate, and then the second is no miss. */
static void test_a_slew_that_two_segments_of_a_young_line_share(void **state)
{
	for (int draw = 0; draw < DRAWS; draw++) {
		struct rig *rig = rig_renew(state);

		rig->host.refuses_adjtimex = rig->host.raw_is_slewed = true;
		rig->burst_readings = 1;
		rig->interval_s = 1;
		rig_fault(rig, SIM_RESET, 10.5, 0, 0);
		rig_host_event(rig, HOST_SLEW, 11.78, -32);
		rig_host_event(rig, HOST_SLEW, 12.45, 0);
		rig_run_until(rig, 11.05);
		rig_skip_to(rig, 11.1);
		rig_resync(rig);
		rig_run_until(rig, END_S);
		rig_check(rig, 12.3, 12.6);
	}
}

/* The fifth burst in it comes one wrap's time after the stop. */
static void test_a_pause_whose_value_fits_the_line_again(void **state)
{
	run(state,
	    (struct schedule){ LINK(1e9, 0, 32, 1, 51943, 23659), .wander_ppb = 75000,
			       .faults = { { SIM_PAUSE, 15 - 4.294967, 5.7, 0 } }, LOOK(10, 17) });
}

static void test_a_lie_that_undoes_a_jump(void **state)
{
	run(state,
	    (struct schedule){ LINK(1e9, -45, 64, 4, 228, 46),
			       .faults = { { SIM_JUMP, 5.5, 0, 5e6 }, { SIM_LIE, 15.5, 3, -5e6 } },
			       .end_s = 40, LOOK(15, 19) });
}

static void test_a_lie_of_a_few_periods_under_a_wide_allowance(void **state)
{
	run(state, (struct schedule){ LINK(1e6, 3, 64, 1, 163, 230), .wander_ppb = 400000,
				      .faults = { { SIM_LIE, 10.3, 6.8, 50e6 } }, .end_s = 40,
				      LOOK(11, 17) });
}

/* The rest of the pause is less than the allowance, so that burst begins the next line. */
static void test_a_pause_whose_end_the_allowance_hides(void **state)
{
	run(state,
	    (struct schedule){ LINK(19.2e6, 3, 64, 1, 1484, 5477), .wander_ppb = 4000000,
			       .faults = { { SIM_PAUSE, 10.1, 0.903, 0 } }, LOOK(11, 11.003) });
}

/* A counter that ran at half its speed for that second would have crossed the wrap to there. */
static void test_a_reset_just_after_a_wrap_while_order_awaits_a_line(void **state)
{
	for (int draw = 0; draw < DRAWS; draw++) {
		struct rig *rig = rig_renew(state);

		rig->device.hz = 1e9;
		rig->device.bits = 32;
		rig->interval_s = 1;
		for (int i = 0; i < 12; i++)
			rig_fault(rig, SIM_SPEED, 2.3 + i, 0, i % 2 ? 2 : 0.5);
		rig_fault(rig, SIM_RESET, 22.84, 0, 0);
		wrap_at(rig, 22.4);
		rig_run_until(rig, 22.5);
		assert_int_equal(rig->last.spread_ppb, SPREAD_UNKNOWN_PPB);
		rig_run_until(rig, END_S);
		rig_check(rig, 22, 24);
	}
}

/* It was taken for wander, and the allowance that it left then hid the return. */
static void test_a_lie_of_a_few_times_a_wide_allowance(void **state)
{
	run(state, (struct schedule){ LINK(1e9, -45, 36, 1, 160, 1053), .wander_ppb = 565000,
				      .faults = { { SIM_LIE, 10.5, 3, 3e6 } }, LOOK(10, 15) });
	run(state, (struct schedule){ LINK(1e9, -45, 36, 1, 160, 1053), .wander_ppb = 565000,
				      .is_paced = true, .faults = { { SIM_LIE, 10.5, 1.3, 2e6 } },
				      LOOK(10, 13) });
}

/* By the resync, the first has gained more than dither does, and the second no more. */
static void test_a_slew_that_begins_just_before_a_resync(void **state)
{
	static const double leads_s[] = { 500e-6, 150e-6 };

	for (size_t i = 0; i < ARRAY_SIZE(leads_s); i++)
		run(state,
		    (struct schedule){ LINK(19.2e6, 3, 64, 1, 558, 6097), .refuses_adjtimex = true,
				       .events = { { HOST_SLEW, 3.5, 1 },
						   { HOST_SLEW, 11 - leads_s[i], 1022 },
						   { HOST_SLEW, 11.5, 0 } },
				       LOOK(11, 11.5) });
}

/* Spread over the gap, it is about as large as the room that forecasts leave for a slew. */
static void test_a_slew_of_the_raw_clock_while_the_daemon_is_down(void **state)
{
	for (int ppm = 5000; ppm < 8000; ppm += 100)
		run_once(rig_renew(state),
			 &(struct schedule){
				 LINK(1e6, 60, 36, 16, 1181, 891), .push_delay_s = 0.463,
				 .refuses_adjtimex = true, .raw_is_slewed = true,
				 .down_from_s = 9.5, .down_until_s = 19, .end_s = 40,
				 .events = { { HOST_SLEW, 12, -ppm }, { HOST_SLEW, 13, 0 } },
				 LOOK(20, 25) });
}

/* The burst that then fits the line would give it a false rate. */
static void test_a_jump_that_the_allowance_reaches_while_its_bursts_are_held(void **state)
{
	for (int jump_us = 500; jump_us < 700; jump_us += 10)
		run_once(rig_renew(state),
			 &(struct schedule){
				 LINK(1e6, 60, 36, 16, 1181, 891), .push_delay_s = 0.463,
				 .down_from_s = 9.5, .down_until_s = 19, .end_s = 40,
				 .faults = { { SIM_JUMP, 12, 0, jump_us * 1e3 } }, LOOK(20, 27) });
}

static void test_a_reset_just_after_a_wrap_while_a_slew_blurs_the_readings(void **state)
{
	run(state,
	    (struct schedule){ LINK(168e6, 60, 32, 1, 38, 43), .push_delay_s = 0.44,
			       .refuses_adjtimex = true, .wraps_at_s = 10.926,
			       .faults = { { SIM_RESET, 11.094, 0, 0 } },
			       .events = { { HOST_SLEW, 10.63, -26137 }, { HOST_SLEW, 10.7, 0 } },
			       LOOK(10, 15) });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_change_of_speed_just_before_a_burst),
		RIG_TEST(test_a_jump_while_the_daemon_is_down),
		RIG_TEST(test_a_pause_while_the_daemon_is_down),
		RIG_TEST(test_replies_that_stick_on_a_slow_line_that_slips),
		RIG_TEST(test_a_brief_lie_on_a_noisy_line),
		RIG_TEST(test_a_jump_just_after_the_clock_stepped_back),
		RIG_TEST(test_a_lie_of_two_bursts_while_a_slew_blurs_them),
		RIG_TEST(test_a_lie_that_ends_as_a_hidden_slew_begins),
		RIG_TEST(test_a_pause_that_ends_just_after_a_burst),
		RIG_TEST(test_a_reset_while_the_daemon_is_down_and_another_later),
		RIG_TEST(test_stamps_from_before_the_first_knot_and_a_reset_later),
		RIG_TEST(test_a_lie_on_a_slow_line_whose_last_burst_is_dropped),
		RIG_TEST(test_a_suspend_just_before_the_last_knot_of_a_lie),
		RIG_TEST(test_a_lie_that_begins_or_ends_while_a_slew_blurs_the_readings),
		RIG_TEST(test_a_change_of_speed_in_the_middle_of_a_burst),
		RIG_TEST(test_a_step_back_while_the_counter_stands),
		RIG_TEST(test_a_slew_whose_bursts_are_held_until_the_line_fits_again),
		RIG_TEST(test_a_counter_that_settles_at_a_sixteenth_of_its_speed),
		RIG_TEST(test_bursts_that_are_lost_from_a_sharp_beat),
		RIG_TEST(test_a_small_step_while_the_daemon_is_down_leaves_no_doubt),
		RIG_TEST(test_a_reset_in_a_silence_after_the_first_push),
		RIG_TEST(test_a_brief_slew_that_hides_in_the_brackets),
		RIG_TEST(test_a_slew_among_the_first_bursts_after_a_reset),
		RIG_TEST(test_a_slew_that_two_segments_of_a_young_line_share),
		RIG_TEST(test_a_pause_whose_value_fits_the_line_again),
		RIG_TEST(test_a_lie_that_undoes_a_jump),
		RIG_TEST(test_a_lie_of_a_few_periods_under_a_wide_allowance),
		RIG_TEST(test_a_pause_whose_end_the_allowance_hides),
		RIG_TEST(test_a_reset_just_after_a_wrap_while_order_awaits_a_line),
		RIG_TEST(test_a_lie_of_a_few_times_a_wide_allowance),
		RIG_TEST(test_a_slew_that_begins_just_before_a_resync),
		RIG_TEST(test_a_slew_of_the_raw_clock_while_the_daemon_is_down),
		RIG_TEST(test_a_jump_that_the_allowance_reaches_while_its_bursts_are_held),
		RIG_TEST(test_a_reset_just_after_a_wrap_while_a_slew_blurs_the_readings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
