/* A simulated device with a known truth, whose faults come at times that the user picks. */
#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "sim_model.h"
#include "drivers/common/driver.h"
#include "lib/base/host_identity.h"
#include "lib/base/random.h"
#include "lib/base/util.h"

#define DEFAULT_HZ 100e6
#define MOST_S 1e9

struct sim {
	struct sim_model model;
	int64_t namespace_offset_ns;
	double delay_ns;
	double jitter_ns;
	uint64_t random;
};

static const struct driver_option options[] = {
	{ "ppm", OPTION_NUMBER, -999999, 1e10, "how far the true rate is from hz" },
	{ "drift", OPTION_NUMBER, 0, 1e6, "ppb a second, up for a minute and down for one" },
	{ "wander", OPTION_NUMBER, 0, 1e6, "ppb a second at most, along a seeded curve" },
	{ "awake", OPTION_NUMBER, 0, 1, "share of each cycle for which the counter runs" },
	{ "cycle", OPTION_NUMBER, 1e-6, 1e6, "seconds from one waking to the next" },
	{ "seed", OPTION_INTEGER, 0, 0x1p64, "picks the wander and the jitter" },
	{ "start", OPTION_INTEGER, 0, 0x1p64, "the counter's value when the host booted" },
	{ "delay", OPTION_NUMBER, 0, 10, "seconds that each way of a read takes" },
	{ "jitter", OPTION_NUMBER, 0, 10, "seconds that a reply may take on top" },
	{ "origin", OPTION_NUMBER, 0, MOST_S, "CLOCK_MONOTONIC_RAW second that faults count from" },
	{ "for", OPTION_NUMBER, 0, MOST_S, "seconds that a fault lasts" },
	{ "by", OPTION_NUMBER, -1e6, 1e6, "seconds of a lie or jump; factor of a speed" },
	{ "late", OPTION_NUMBER, 0, MOST_S, "second at which the device appears" },
	{ "reset", OPTION_NUMBER, 0, MOST_S, "second at which the counter restarts from 0" },
	{ "pause", OPTION_NUMBER, 0, MOST_S, "second at which the counter stops" },
	{ "jump", OPTION_NUMBER, 0, MOST_S, "second at which the counter jumps" },
	{ "speed", OPTION_NUMBER, 0, MOST_S, "second at which the counter changes speed" },
	{ "stick", OPTION_NUMBER, 0, MOST_S, "second from which replies repeat one value" },
	{ "lie", OPTION_NUMBER, 0, MOST_S, "second from which replies are false" },
	{ "zeros", OPTION_NUMBER, 0, MOST_S, "second from which replies are 0" },
	{ "ones", OPTION_NUMBER, 0, MOST_S, "second from which replies are all ones" },
	{ "hang", OPTION_NUMBER, 0, MOST_S, "second from which a read blocks" },
	{ "vanish", OPTION_NUMBER, 0, MOST_S, "second at which the device goes away" },
	{ NULL },
};

static const char *const fault_keys[] = {
	[SIM_RESET] = "reset",	 [SIM_PAUSE] = "pause", [SIM_JUMP] = "jump",
	[SIM_SPEED] = "speed",	 [SIM_STICK] = "stick", [SIM_LIE] = "lie",
	[SIM_ZEROS] = "zeros",	 [SIM_ONES] = "ones",	[SIM_HANG] = "hang",
	[SIM_VANISH] = "vanish",
};

static int64_t raw_now_ns(const struct sim *sim)
{
	return clock_ns(CLOCK_MONOTONIC_RAW) - sim->namespace_offset_ns;
}

/* The schedule must not start again when a device that vanished is reopened. */
static int64_t first_open_ns(const struct sim *sim)
{
	static _Atomic int64_t first_ns;
	int64_t unset = 0;

	atomic_compare_exchange_strong(&first_ns, &unset, raw_now_ns(sim));
	return first_ns;
}

static int64_t option_ns(const struct device_spec *spec, const char *key, double fallback_s)
{
	return llround(spec_number(spec, key, fallback_s) * 1e9);
}

static void schedule_faults(struct sim *sim, const struct device_spec *spec)
{
	int64_t origin_ns = option_ns(spec, "origin", (double)first_open_ns(sim) / 1e9);
	int64_t late_ns = option_ns(spec, "late", 0);

	if (late_ns)
		sim_add_fault(&sim->model,
			      (struct sim_fault){ SIM_VANISH, 0, origin_ns + late_ns, 0 });
	for (enum sim_fault_kind kind = 0; kind < ARRAY_SIZE(fault_keys); kind++) {
		struct sim_fault fault = { .kind = kind };

		if (!spec_text(spec, fault_keys[kind], NULL))
			continue;
		fault.from_ns = origin_ns + option_ns(spec, fault_keys[kind], 0);
		fault.until_ns =
			fault.from_ns + option_ns(spec, "for", kind == SIM_HANG ? MOST_S : 1);
		fault.size = kind == SIM_SPEED ? spec_number(spec, "by", 2) :
						 (double)option_ns(spec, "by", 1);
		sim_add_fault(&sim->model, fault);
	}
}

static int check_present(const struct sim *sim, struct problem *problem)
{
	if (sim_fault_at(&sim->model, SIM_VANISH, raw_now_ns(sim)))
		return problem_set(problem, -ENODEV, "the simulated device is not there");
	return 0;
}

static int sim_open(const struct device_spec *spec, const struct counter_address *address,
		    const struct counter_listener *listener, struct counter_traits *traits,
		    struct counter **out, struct problem *problem)
{
	struct sim *sim = calloc(1, sizeof(*sim));
	int r;

	if (!sim)
		return problem_set(problem, -ENOMEM, "out of memory");
	sim->model = (struct sim_model){
		.hz = spec_number(spec, "hz", DEFAULT_HZ),
		.ppm = spec_number(spec, "ppm", 0),
		.drift_ppb = spec_number(spec, "drift", 0),
		.wander_ppb = spec_number(spec, "wander", 0),
		.seed = spec_integer(spec, "seed", 1),
		.start_ticks = spec_integer(spec, "start", 0),
		.step_ticks = spec_integer(spec, "step", 1),
		.bits = (unsigned int)spec_integer(spec, "bits", 64),
	};
	if (spec_text(spec, "awake", NULL)) {
		sim->model.cycle_ns = option_ns(spec, "cycle", 0.01);
		sim->model.awake_ns =
			llround((double)sim->model.cycle_ns * spec_number(spec, "awake", 1));
	}
	sim->namespace_offset_ns = host_time_offsets().monotonic_ns;
	sim->delay_ns = (double)option_ns(spec, "delay", 0);
	sim->jitter_ns = (double)option_ns(spec, "jitter", 0);
	sim->random = sim->model.seed;
	schedule_faults(sim, spec);
	r = check_present(sim, problem);
	if (r < 0) {
		free(sim);
		return r;
	}

	SET_TEXT(traits->model, "simulated counter");
	traits->nominal_hz = sim->model.hz;
	traits->rate_source = TIMESYNC_RATE_FROM_DEVICE;
	*out = (struct counter *)sim;
	return 0;
}

/* A sleep overshoots by more than a short delay lasts, so the last stretch is spun. */
static void wait_until(const struct sim *sim, int64_t raw_ns)
{
	const int64_t spin_ns = 200 * NS_PER_US;
	int64_t left_ns;

	while ((left_ns = raw_ns - raw_now_ns(sim)) > 0) {
		struct timespec nap = timespec_from_ns(left_ns - spin_ns);

		if (left_ns > spin_ns)
			nanosleep(&nap, NULL);
	}
}

static void delay(const struct sim *sim, double ns)
{
	if (ns > 0)
		wait_until(sim, raw_now_ns(sim) + (int64_t)ns);
}

static int sim_read(struct counter *counter, struct timesync_reading *out, struct problem *problem)
{
	struct sim *sim = (struct sim *)counter;
	const struct sim_fault *hang = sim_fault_at(&sim->model, SIM_HANG, raw_now_ns(sim));
	double reply_ns = sim->delay_ns + sim->jitter_ns * random_fraction(&sim->random);
	int64_t raw_ns;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	if (hang)
		wait_until(sim, hang->until_ns);
	delay(sim, sim->delay_ns);
	raw_ns = raw_now_ns(sim);
	delay(sim, reply_ns);
	out->after_ns = clock_ns(CLOCK_REALTIME);
	out->ticks = sim_reply(&sim->model, raw_ns);
	return check_present(sim, problem);
}

static void sim_close(struct counter *counter)
{
	free(counter);
}

const struct counter_driver sim_driver = {
	.name = "sim",
	.summary = "a simulated counter with a known truth, and faults on request",
	.singular = true,
	.options = options,
	.open = sim_open,
	.read = sim_read,
	.close = sim_close,
};
