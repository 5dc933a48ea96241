/* The host's own counter: the TSC or CNTVCT, else CLOCK_MONOTONIC_RAW. */
#include "drivers/common/driver.h"
#include "drivers/common/system.h"
#include "lib/base/host_counter.h"
#include "lib/base/host_identity.h"

#include <math.h>
#include <string.h>

struct host {
	bool uses_raw_clock;
	int64_t namespace_offset_ns;
};

#if defined(__x86_64__)
#include <cpuid.h>

#define CPUID_POWER_LEAF 0x80000007
#define CPUID_INVARIANT_TSC 0x100

/* The kernel withdraws the TSC from its list once it sees it drift, or differ between CPUs. */
static bool kernel_trusts_tsc(void)
{
	char sources[256];
	char *rest = sources;

	if (read_text(sources, sizeof(sources), "%s",
		      "/sys/devices/system/clocksource/clocksource0/available_clocksource") < 0)
		return false;
	while (rest)
		if (strcmp(strsep(&rest, " "), "tsc") == 0)
			return true;
	return false;
}

/* The narrowest of a few reads of the TSC between two of CLOCK_MONOTONIC_RAW. */
static struct timesync_reading read_against_raw_clock(void)
{
	struct timesync_reading best = { .after_ns = INT64_MAX };

	for (int i = 0; i < 8; i++) {
		struct timesync_reading next;

		next.before_ns = clock_ns(CLOCK_MONOTONIC_RAW);
		next.ticks = host_counter_read();
		next.after_ns = clock_ns(CLOCK_MONOTONIC_RAW);
		if (next.after_ns - next.before_ns < best.after_ns - best.before_ns)
			best = next;
	}
	return best;
}

/* Many CPUs and hypervisors do not state the rate, but the kernel's clock embodies it. */
static double tsc_hz(void)
{
	const struct timespec pause = timespec_from_ns(5 * NS_PER_MS);
	struct timesync_reading first = read_against_raw_clock();
	struct timesync_reading last;

	nanosleep(&pause, NULL);
	last = read_against_raw_clock();
	return 1e6 * round(1e3 * (double)(last.ticks - first.ticks) /
			   (double)(last.before_ns - first.before_ns));
}

/* 0 if the CPU's counter is of no use. */
static double cpu_counter_hz(void)
{
	unsigned int eax, ebx, ecx, edx;

	if (!__get_cpuid(CPUID_POWER_LEAF, &eax, &ebx, &ecx, &edx) || !(edx & CPUID_INVARIANT_TSC))
		return 0;
	return kernel_trusts_tsc() ? tsc_hz() : 0;
}
#elif defined(__aarch64__)
static double cpu_counter_hz(void)
{
	uint64_t hz;

	__asm__("mrs %0, cntfrq_el0" : "=r"(hz));
	return (double)(uint32_t)hz;
}
#else
static double cpu_counter_hz(void)
{
	return 0;
}
#endif

static int host_open(const struct device_spec *spec, const struct counter_address *address,
		     const struct counter_listener *listener, struct counter_traits *traits,
		     struct counter **out, struct problem *problem)
{
	const double hz = spec_integer(spec, "raw", 0) ? 0 : cpu_counter_hz();
	const struct host host = {
		.uses_raw_clock = hz <= 0,
		.namespace_offset_ns = host_time_offsets().monotonic_ns,
	};

	traits->nominal_hz = host.uses_raw_clock ? 1e9 : hz;
	SET_TEXT(traits->model, "%s",
		 host.uses_raw_clock ? HOST_COUNTER_FALLBACK_MODEL : HOST_COUNTER_MODEL);
	return counter_from_state(&host, sizeof(host), out, problem);
}

static int host_read(struct counter *counter, struct timesync_reading *out, struct problem *problem)
{
	const struct host *host = (struct host *)counter;

	out->before_ns = clock_ns(CLOCK_REALTIME);
	if (host->uses_raw_clock)
		out->ticks = (uint64_t)(clock_ns(CLOCK_MONOTONIC_RAW) - host->namespace_offset_ns);
	else
		out->ticks = host_counter_read();
	out->after_ns = clock_ns(CLOCK_REALTIME);
	return 0;
}

static const struct driver_option host_options[] = {
	{ "raw", OPTION_INTEGER, 0, 1, "1 to use CLOCK_MONOTONIC_RAW whatever the CPU offers" },
	{ NULL },
};

const struct counter_driver host_driver = {
	.name = "host",
	.summary = "the host's own counter",
	.automatic = true,
	.singular = true,
	.options = host_options,
	.open = host_open,
	.read = host_read,
	.close = counter_free,
};
