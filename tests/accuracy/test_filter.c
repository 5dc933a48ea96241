/* The filter alone, on a simulated counter, outside the conditions that the score covers. */
#include <math.h>

#include "check.h"
#include "daemon/estimator/filter/filter.h"

#define NOMINAL_NS_PER_TICK 1.0
#define START_NS (INT64_C(1) << 60)
#define WARM_UP_BURSTS 50

struct rig {
	struct filter filter;
	uint64_t random;

	int64_t period_ns;
	size_t burst_size;
	uint64_t step_ticks;
	int64_t leg_ns;
	int64_t jitter_ns; /* of each leg in each reading */
	int64_t return_extra_ns;
	double ppb;
	double rate_doubt;

	int64_t now_ns;
	int64_t gained_ticks;
	struct filter_estimate estimate;
	int64_t error_ns;
};

static int set_up(void **state)
{
	static struct rig rig;

	rig = (struct rig){ .random = test_seed(),
			    .period_ns = NS_PER_S,
			    .burst_size = 16,
			    .step_ticks = 1,
			    .leg_ns = 5000,
			    .jitter_ns = 1000,
			    .ppb = 20000,
			    .rate_doubt = 1e-4 };
	*state = &rig;
	return 0;
}

static int64_t leg_ns(struct rig *rig)
{
	return rig->leg_ns + (int64_t)random_below(&rig->random, (uint64_t)rig->jitter_ns + 1);
}

/* The counter gains its ticks between bursts, and runs at its nominal rate within them. */
static void resync(struct rig *rig)
{
	struct timesync_reading readings[TIMESYNC_MAX_BURST];
	struct filter_burst burst = { .readings = readings,
				      .count = rig->burst_size,
				      .step_ticks = rig->step_ticks,
				      .earliest_ns = INT64_MIN,
				      .latest_ns = INT64_MAX,
				      .ns_per_tick = NOMINAL_NS_PER_TICK,
				      .rate_doubt = rig->rate_doubt };
	int64_t ns = rig->now_ns += rig->period_ns, true_ns;

	rig->gained_ticks += llround((double)rig->period_ns * rig->ppb / 1e9);
	for (size_t i = 0; i < burst.count; i++) {
		readings[i].before_ns = START_NS + ns;
		ns += leg_ns(rig);
		burst.ticks =
			(uint64_t)(ns + rig->gained_ticks) / rig->step_ticks * rig->step_ticks;
		readings[i].ticks = burst.ticks;
		ns += leg_ns(rig) + rig->return_extra_ns;
		readings[i].after_ns = START_NS + ns;
	}
	for (size_t i = 0; i < burst.count; i++) {
		int64_t since_ns = (int64_t)(burst.ticks - readings[i].ticks);

		burst.earliest_ns = MAX(burst.earliest_ns, readings[i].before_ns + since_ns -
								   (int64_t)rig->step_ticks);
		burst.latest_ns = MIN(burst.latest_ns, readings[i].after_ns + since_ns);
	}

	filter_update(&rig->filter, &burst, &rig->estimate);
	true_ns = START_NS + (int64_t)burst.ticks - rig->gained_ticks;
	rig->error_ns = rig->estimate.ns - true_ns;
	assert_between(rig->estimate.ns, burst.earliest_ns, burst.latest_ns);
	assert_true(fabs(rig->estimate.ns_per_tick - NOMINAL_NS_PER_TICK) <=
		    1.001 * rig->rate_doubt);
}

/* About the truth, so a bias counts. */
static int64_t rms_error_ns(struct rig *rig, int bursts)
{
	double sum = 0;

	for (int i = 0; i < bursts; i++) {
		resync(rig);
		sum += (double)rig->error_ns * (double)rig->error_ns;
	}
	return llround(sqrt(sum / bursts));
}

static int64_t rate_error_ppb(const struct rig *rig)
{
	return llround((NOMINAL_NS_PER_TICK / rig->estimate.ns_per_tick - 1) * 1e9 - rig->ppb);
}

static void test_a_symmetric_path_gets_no_bias_at_any_spacing(void **state)
{
	static const int64_t periods_ns[] = { 10 * NS_PER_MS, NS_PER_S, 60 * NS_PER_S, NS_PER_DAY };
	struct rig *rig = *state;

	for (size_t i = 0; i < ARRAY_SIZE(periods_ns); i++) {
		rig->filter.running = false;
		rig->period_ns = periods_ns[i];
		rms_error_ns(rig, WARM_UP_BURSTS);
		assert_between(rms_error_ns(rig, 1000), 0, rig->period_ns <= NS_PER_S ? 40 : 90);
		assert_within(rate_error_ppb(rig), 0, 30);
	}
}

static void test_single_readings_are_averaged(void **state)
{
	struct rig *rig = *state;

	rig->burst_size = 1;
	rms_error_ns(rig, WARM_UP_BURSTS);
	/* Their midpoints are 204 ns off. */
	assert_between(rms_error_ns(rig, 1000), 0, 130);
}

static void test_exact_readings_give_exact_times(void **state)
{
	struct rig *rig = *state;

	rig->leg_ns = rig->jitter_ns = 0;
	rms_error_ns(rig, WARM_UP_BURSTS);
	assert_between(rms_error_ns(rig, 100), 0, 1);
	assert_within(rate_error_ppb(rig), 0, 1);
	assert_false(rig->estimate.rate_is_moving);
}

static void test_it_sees_inside_a_coarse_step(void **state)
{
	struct rig *rig = *state;

	rig->step_ticks = 1024;
	rig->leg_ns = 300;
	rig->jitter_ns = 20;
	rms_error_ns(rig, WARM_UP_BURSTS);
	assert_between(rms_error_ns(rig, 1000), 0, 30);
}

static void test_a_spell_of_one_sided_delay_is_ridden_out(void **state)
{
	struct rig *rig = *state;

	rms_error_ns(rig, 200);
	rig->return_extra_ns = 100000;
	assert_between(rms_error_ns(rig, 10), 0, 250);
}

static void test_a_lasting_step_in_asymmetry_is_not_followed(void **state)
{
	struct rig *rig = *state;

	rig->jitter_ns = 200;
	rms_error_ns(rig, 200);
	/* The same width, with the midpoint 1000 ns later. */
	rig->leg_ns -= 1000;
	rig->return_extra_ns = 2000;
	assert_between(rms_error_ns(rig, 200), 0, 400);
}

static void test_asymmetry_that_follows_the_width_is_learnt(void **state)
{
	struct rig *rig = *state;
	int64_t least_ns = INT64_MAX, most_ns = INT64_MIN;

	rig->jitter_ns = 50;
	for (int i = 0; i < 1000; i++) {
		/* Spells that move the midpoint by up to 1500 ns. */
		if (i < 100 || i % 20 == 0)
			rig->return_extra_ns = (int64_t)random_below(&rig->random, 3000);
		resync(rig);
		if (i >= 200) {
			least_ns = MIN(least_ns, rig->error_ns);
			most_ns = MAX(most_ns, rig->error_ns);
		}
	}
	assert_between(most_ns - least_ns, 0, 200);
}

static void test_a_jump_in_rate_of_any_size_is_followed(void **state)
{
	struct rig *rig = *state;

	rig->leg_ns = 300;
	rig->jitter_ns = 20;
	rig->rate_doubt = 0.01;
	for (int jump_ppb = 100; jump_ppb <= 1000000; jump_ppb *= 10) {
		rms_error_ns(rig, 200);
		rig->ppb += jump_ppb;
		rms_error_ns(rig, 20);
		assert_between(rms_error_ns(rig, 20), 0, 20);
		assert_within(rate_error_ppb(rig), 0, 20);
	}
}

static void test_a_wild_oscillator_is_not_taken_for_asymmetry(void **state)
{
	struct rig *rig = *state;

	rig->rate_doubt = 0.01;
	for (int i = 0; i < 2000; i++) {
		rig->ppb = 1e6 * random_fraction(&rig->random);
		rig->leg_ns = i < 100 || i % 2 ? 5000 : 6000;
		resync(rig);
	}
	rig->leg_ns = 6000;
	rms_error_ns(rig, 200);
	assert_between(rms_error_ns(rig, 200), 0, 150);
}

static void test_only_a_moving_rate_asks_for_sooner_resyncs(void **state)
{
	struct rig *rig = *state;

	rig->leg_ns = 300;
	rig->jitter_ns = 20;
	for (int i = 0; i < 200; i++) {
		resync(rig);
		assert_false(i >= WARM_UP_BURSTS && rig->estimate.rate_is_moving);
	}
	for (int i = 0; i < 20; i++) {
		rig->ppb += 100;
		resync(rig);
	}
	assert_true(rig->estimate.rate_is_moving);
}

static void test_it_recovers_from_any_mixture_of_conditions(void **state)
{
	struct rig *rig = *state, calm = *rig;

	rig->rate_doubt = 0.01;
	for (int i = 0; i < 3000; i++) {
		rig->burst_size = 1 + random_below(&rig->random, TIMESYNC_MAX_BURST);
		rig->leg_ns = (int64_t)pow(10, 5 * random_fraction(&rig->random)) - 1;
		rig->jitter_ns = (int64_t)random_below(&rig->random, (uint64_t)rig->leg_ns + 1);
		rig->period_ns = (int64_t)(3e7 * pow(10, 6 * random_fraction(&rig->random)));
		rig->ppb = pow(10, 6 * random_fraction(&rig->random));
		resync(rig);
	}
	calm.now_ns = rig->now_ns;
	calm.gained_ticks = rig->gained_ticks;
	rms_error_ns(&calm, 300);
	assert_within(rate_error_ppb(&calm), 0, 30);
	/* An asymmetry that was wrongly learnt fades only with the memory of the usual width. */
	rms_error_ns(&calm, 60000);
	assert_between(rms_error_ns(&calm, 100), 0, 60);
}

#define RIG_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_symmetric_path_gets_no_bias_at_any_spacing),
		RIG_TEST(test_single_readings_are_averaged),
		RIG_TEST(test_exact_readings_give_exact_times),
		RIG_TEST(test_it_sees_inside_a_coarse_step),
		RIG_TEST(test_a_spell_of_one_sided_delay_is_ridden_out),
		RIG_TEST(test_a_lasting_step_in_asymmetry_is_not_followed),
		RIG_TEST(test_asymmetry_that_follows_the_width_is_learnt),
		RIG_TEST(test_a_jump_in_rate_of_any_size_is_followed),
		RIG_TEST(test_a_wild_oscillator_is_not_taken_for_asymmetry),
		RIG_TEST(test_only_a_moving_rate_asks_for_sooner_resyncs),
		RIG_TEST(test_it_recovers_from_any_mixture_of_conditions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
