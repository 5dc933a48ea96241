/* The promises, over random devices, hosts and schedules of faults. */
#include <malloc.h>
#include <math.h>

#include "daemon/estimator/knot_maker.h"
#include "rig.h"

#define DEFAULT_SCHEDULES 300
#define SLOTS 8
#define SLOT_S 20
#define WEEK_DEVICES 8

#define PICK(rig, ...)                                  \
	((const double[]){ __VA_ARGS__ })[random_below( \
		&(rig)->random, ARRAY_SIZE(((const double[]){ __VA_ARGS__ })))]

static double between(struct rig *rig, double least, double most)
{
	return least * pow(most / least, random_fraction(&rig->random));
}

static void choose_set_up(struct rig *rig)
{
	rig->device.hz = PICK(rig, 1e6, 19.2e6, 50e6, 168e6, 1e9);
	rig->device.bits = (unsigned int)PICK(rig, 64, 64, 36, 32);
	rig->device.step_ticks = rig->device.hz == 1e9 ? (uint64_t)PICK(rig, 1, 32, 1024) : 1;
	rig->device.ppm = PICK(rig, -45, 3, 60, 7000, -3000);
	rig->device.drift_ppb = between(rig, 1, 1000);
	rig->device.wander_ppb = between(rig, 1, 1000);
	rig->device.start_ticks = random_next(&rig->random) >> 2;
	rig->burst_readings = (size_t)PICK(rig, 1, 4, 16, 16);
	rig->request_ns = between(rig, 20, 20000);
	rig->reply_ns = between(rig, 20, 20000);
	rig->config.min_period_ns = (int64_t)PICK(rig, 10e6, 100e6);
	rig->host.refuses_adjtimex = random_below(&rig->random, 8) == 0;
	rig->host.raw_is_slewed = rig->host.refuses_adjtimex && random_below(&rig->random, 2);
	rig->host.has_noisy_offsets = random_below(&rig->random, 8) == 0;
	rig->config.mode = random_below(&rig->random, 4) ? TRACKER_POLLED : TRACKER_PUSHED;
	rig->push_delay_s = rig->config.mode == TRACKER_PUSHED ? between(rig, 20e-6, 0.5) : 0;
}

static void add_device_fault(struct rig *rig, double at_s)
{
	enum sim_fault_kind kind = (enum sim_fault_kind)random_below(&rig->random, SIM_VANISH + 1);
	double size = between(rig, 20e6, 1e9);

	if (kind == SIM_SPEED)
		size = PICK(rig, 0.5, 1.02, rig->device.bits > 32 ? 2 : 0.9);
	/* Order alone cannot tell that a reply is false. */
	if ((kind == SIM_LIE || kind == SIM_STICK) && rig->last.spread_ppb == SPREAD_UNKNOWN_PPB)
		return;
	/* Unlike any jump or pause, since a lie that undid one would be the more believable. */
	if (kind == SIM_LIE)
		size = PICK(rig, -1, 1) * between(rig, 5e6, 10e6);
	rig_fault(rig, kind, at_s, between(rig, 0.02, 4), size);
}

/* Where only the device shows a slew, a lie then ends off the old line, like a second fault. */
static bool slew_would_hide_lie(const struct rig *rig, double at_s)
{
	const struct sim_fault *end = rig->device.faults + rig->device.fault_count;

	return rig->host.raw_is_slewed && rig->device.fault_count && end[-1].kind == SIM_LIE &&
	       end[-1].from_ns > rig_raw_ns(at_s - SLOT_S / 2.0);
}

/* Slews one way and back within one period are the one thing that bounds do not cover. */
static void add_host_event(struct rig *rig, double at_s)
{
	enum host_event_kind kind =
		(enum host_event_kind)random_below(&rig->random, HOST_HIDDEN_SLEW + 1);
	double sign = PICK(rig, -1, 1);

	if (kind == HOST_STEP) {
		/* A wall clock that went far back no longer tells wraps apart. */
		rig_host_event(
			rig, kind, at_s,
			sign * between(rig, 1e3, sign < 0 && rig->device.bits < 64 ? 5e9 : 3600e9));
	} else if (kind == HOST_SUSPEND) {
		rig_host_event(rig, kind, at_s, between(rig, 1e9, 3600e9));
	} else if (!slew_would_hide_lie(rig, at_s)) {
		rig_host_event(rig, kind, at_s, sign * between(rig, 0.1, 83333));
		rig_host_event(rig, kind, at_s + between(rig, 0.01, 4), 0);
	}
}

static void trace_schedule(const struct rig *rig)
{
	print_message(
		"# %g Hz %+g ppm, %u bits, mode %d, %zu readings of %.0f + %.0f ns, %g s late%s%s\n",
		rig->device.hz, rig->device.ppm, rig->device.bits, rig->config.mode,
		rig->burst_readings, rig->request_ns, rig->reply_ns, rig->push_delay_s,
		rig->host.refuses_adjtimex ? ", no adjtimex" : "",
		rig->host.raw_is_slewed ? ", slewed raw clock" : "");
	for (size_t i = 0; i < rig->device.fault_count; i++) {
		const struct sim_fault *fault = &rig->device.faults[i];

		print_message("# device fault %d from %.6f to %.6f s, size %g\n", fault->kind,
			      (double)(fault->from_ns - rig_raw_ns(0)) / 1e9,
			      (double)(fault->until_ns - rig_raw_ns(0)) / 1e9, fault->size);
	}
	for (size_t i = 0; i < rig->host.event_count; i++)
		print_message("# host event %d at %.6f s, size %g\n", rig->host.events[i].kind,
			      (double)(rig->host.events[i].raw_ns - rig_raw_ns(0)) / 1e9,
			      rig->host.events[i].size);
}

static void run_schedule(struct rig *rig)
{
	double end_s = (SLOTS + 1) * SLOT_S;

	choose_set_up(rig);
	rig->has_random_faults = true;
	for (int slot = 0; slot < SLOTS; slot++) {
		double start_s = slot * SLOT_S + 10;

		rig_run_until(rig, start_s);
		if (random_below(&rig->random, 4))
			add_device_fault(rig, start_s + 0.6 + 3 * random_fraction(&rig->random));
		if (random_below(&rig->random, 2))
			add_host_event(rig, start_s + 0.6 + 3 * random_fraction(&rig->random));
		if (random_below(&rig->random, 8) == 0) {
			rig_stop_daemon(rig);
			rig_skip_to(rig, start_s + 9);
		}
	}
	rig_run_until(rig, end_s + 10);
	/* A counter that has broken its line often gets no forecasts until it has been calm. */
	if (!rig_forecasts_since(rig, end_s - 7)) {
		end_s += 200;
		rig_run_until(rig, end_s + 10);
	}
	if (getenv("TIMESYNC_TEST_TRACE"))
		trace_schedule(rig);

	rig_check(rig, 1, end_s);
	/* After a step back, the time alone may fit an earlier epoch as well. */
	rig->asked_epoch = rig->last.epoch;
	rig_check_answered(rig, end_s - 5, end_s + 5);
}

/* Naps that are lost in the brackets, or lose no more than a crystal may, cannot be seen. */
static void run_light_sleep(struct rig *rig)
{
	double asleep = between(rig, 500e-6, 0.02), nap_ns;

	choose_set_up(rig);
	rig->device.ppm = PICK(rig, -45, 3, 60);
	rig->device.cycle_ns = (int64_t)PICK(rig, 10e6, 100e6, 1e9, between(rig, 10e6, 3e9));
	nap_ns = asleep * (double)rig->device.cycle_ns;
	rig->device.awake_ns = rig->device.cycle_ns - (int64_t)nap_ns;
	rig->request_ns = MIN(rig->request_ns, nap_ns / 100);
	rig->reply_ns = MIN(rig->reply_ns, nap_ns / 100);
	rig->asks_only_settled = rig->has_random_faults = true;
	rig_skip_to(rig, 3 * random_fraction(&rig->random));
	rig_run_until(rig, 60);
	if (getenv("TIMESYNC_TEST_TRACE"))
		trace_schedule(rig);
	rig_check(rig, 0, 8);
	rig_check(rig, 8, 55);
}

static void run_seeds(void **state, void (*run)(struct rig *rig))
{
	const char *text = getenv("TIMESYNC_TEST_SCHEDULES");
	uint64_t count = text ? strtoull(text, NULL, 0) : DEFAULT_SCHEDULES;
	uint64_t seed = test_seed();

	/* A failure names its own seed, which as TIMESYNC_TEST_SEED replays it first. */
	for (uint64_t i = 0; i < count; i++) {
		rig_free(*state);
		*state = rig_new(seed + i);
		run(*state);
	}
}

static void test_answers_are_true_or_errors_and_recover(void **state)
{
	run_seeds(state, run_schedule);
}

static void test_settled_answers_hold_through_light_sleep(void **state)
{
	run_seeds(state, run_light_sleep);
}

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void test_memory_stays_flat_for_a_week_of_eight_devices(void **state)
{
	const double day_s = 86400;
	struct rig *rigs[WEEK_DEVICES];
	uint64_t seed = test_seed();
	size_t first_bytes = 0;

	for (size_t i = 0; i < WEEK_DEVICES; i++) {
		rigs[i] = rig_new(seed + i);
		rigs[i]->config.period_ns = 60 * NS_PER_S;
		rigs[i]->burst_readings = 4;
		rigs[i]->device.bits = i % 2 ? 32 : 64;
		for (int day = 1; day < 7; day++) {
			rig_fault(rigs[i], day % 2 ? SIM_VANISH : SIM_RESET, day * day_s, 600, 0);
			rig_host_event(rigs[i], day % 2 ? HOST_SLEW : HOST_STEP,
				       (day + 0.5) * day_s, 20);
		}
	}
	for (int hour = 1; hour <= 7 * 24; hour++) {
		for (size_t i = 0; i < WEEK_DEVICES; i++)
			rig_run_until(rigs[i], hour * 3600);
		first_bytes = hour == 1 ? heap_bytes() : first_bytes;
		assert_int_equal(heap_bytes(), first_bytes);
	}
	for (size_t i = 0; i < WEEK_DEVICES; i++) {
		assert_int_equal(rigs[i]->last.epoch, 4);
		rig_check(rigs[i], 0, 7 * day_s);
		rig_check_answered(rigs[i], 6.6 * day_s, 6.99 * day_s);
		rig_free(rigs[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_answers_are_true_or_errors_and_recover),
		RIG_TEST(test_settled_answers_hold_through_light_sleep),
		RIG_TEST(test_memory_stays_flat_for_a_week_of_eight_devices),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
