#include "fake_host.h"

#include <math.h>

#include "lib/base/random.h"
#include "lib/base/util.h"

struct host_state {
	double gain_ns;
	double slew_ppm;
	double hidden_ppm;
	int64_t stepped_ns;
	int64_t slept_ns;
};

static struct host_state state_at(const struct fake_host *host, int64_t raw_ns)
{
	struct host_state state = { 0 };
	int64_t since_ns = 0;

	for (size_t i = 0; i < host->event_count && host->events[i].raw_ns <= raw_ns; i++) {
		const struct host_event *event = &host->events[i];

		state.gain_ns += (double)(event->raw_ns - since_ns) *
				 (state.slew_ppm + state.hidden_ppm) / 1e6;
		since_ns = event->raw_ns;
		if (event->kind == HOST_STEP)
			state.stepped_ns += (int64_t)event->size;
		else if (event->kind == HOST_SUSPEND)
			state.slept_ns += (int64_t)event->size;
		else if (event->kind == HOST_SLEW)
			state.slew_ppm = event->size;
		else
			state.hidden_ppm = event->size;
	}
	state.gain_ns += (double)(raw_ns - since_ns) * (state.slew_ppm + state.hidden_ppm) / 1e6;
	return state;
}

int64_t fake_host_time_ns(const struct fake_host *host, int clock, int64_t raw_ns)
{
	struct host_state state = state_at(host, raw_ns);
	int64_t monotonic_ns = raw_ns + (int64_t)state.gain_ns;

	switch (clock) {
	case CLOCK_MONOTONIC_RAW:
		return host->raw_is_slewed ? monotonic_ns : raw_ns;
	case CLOCK_MONOTONIC:
		return monotonic_ns;
	case CLOCK_BOOTTIME:
		return monotonic_ns + state.slept_ns;
	default:
		return host->booted_ns + monotonic_ns + state.slept_ns + state.stepped_ns;
	}
}

double fake_host_slew(const struct fake_host *host, int64_t raw_ns)
{
	struct host_state state = state_at(host, raw_ns);

	return (state.slew_ppm + state.hidden_ppm) / 1e6;
}

static int64_t noise_ns(uint64_t *random, uint32_t doubt_ns)
{
	return doubt_ns ? (int64_t)random_below(random, doubt_ns + 1) - doubt_ns / 2 : 0;
}

struct host_sample fake_host_sample(const struct fake_host *host, int64_t raw_ns, uint64_t *random)
{
	struct host_state state = state_at(host, raw_ns);
	uint32_t realtime_doubt_ns = host->has_noisy_offsets ? FAKE_HOST_DOUBT_NS : 0;
	uint32_t boottime_doubt_ns =
		host->has_noisy_offsets || state.slept_ns ? FAKE_HOST_DOUBT_NS : 0;

	return (struct host_sample){
		.raw_ns = fake_host_time_ns(host, CLOCK_MONOTONIC_RAW, raw_ns) +
			  noise_ns(random, FAKE_HOST_DOUBT_NS),
		.monotonic_ns = raw_ns + (int64_t)state.gain_ns,
		.realtime_offset_ns = host->booted_ns + state.slept_ns + state.stepped_ns +
				      noise_ns(random, realtime_doubt_ns),
		.boottime_offset_ns = state.slept_ns + noise_ns(random, boottime_doubt_ns),
		.doubt_ns = FAKE_HOST_DOUBT_NS,
		.realtime_doubt_ns = realtime_doubt_ns,
		.boottime_doubt_ns = boottime_doubt_ns,
		.slew_ppb = host->refuses_adjtimex ? 0 : (int32_t)lround(state.slew_ppm * 1000),
		.slew_doubt_ppb = host->refuses_adjtimex ?
					  HOST_SLEW_UNKNOWN :
					  (uint32_t)ceil(fabs(state.hidden_ppm) * 1200),
	};
}
