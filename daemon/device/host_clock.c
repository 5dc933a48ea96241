#include "host_clock.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <unistd.h>

#include "lib/base/host_identity.h"
#include "lib/base/util.h"

#define TRIES 4
#define ADJTIME_SLEW_PPB 500000
/* Each second the kernel's PLL slews away offset >> (PLL_SHIFT + constant). */
#define PLL_SHIFT 2
/* The kernel's maximum error stops here, and then means nothing. */
#define UNKNOWN_ERROR_US 16000000

/* One clock read between two reads of another. */
struct comparison {
	int64_t ns;
	int64_t offset_ns; /* from the other clock */
	uint32_t doubt_ns;
};

static struct time_offsets namespace_offsets;

static void find_namespace_offsets(void)
{
	namespace_offsets = host_time_offsets();
}

/* The best of a few tries, since the first is cold and any may be interrupted. */
static struct comparison compare(clockid_t clock, clockid_t other)
{
	struct comparison best = { .doubt_ns = UINT32_MAX };
	int64_t before_ns = clock_ns(other);

	for (int i = 0; i < TRIES; i++) {
		int64_t ns = clock_ns(clock), after_ns = clock_ns(other);
		int64_t half_ns = (after_ns - before_ns) / 2;

		if (half_ns >= 0 && half_ns + 1 < best.doubt_ns)
			best = (struct comparison){ ns, ns - before_ns - half_ns,
						    (uint32_t)half_ns + 1 };
		before_ns = after_ns;
	}
	return best;
}

/* Takes the offset that it is thought to be exactly, unless the comparison rules that out. */
static void prefer(struct comparison *comparison, int64_t exact_offset_ns)
{
	if (llabs(exact_offset_ns - comparison->offset_ns) > comparison->doubt_ns)
		return;
	comparison->offset_ns = exact_offset_ns;
	comparison->doubt_ns = 0;
}

/* The coarse clocks stand still between timer interrupts, so their difference has no noise. */
static int64_t coarse_realtime_offset_ns(void)
{
	int64_t offset_ns = 0;

	for (int i = 0; i < TRIES; i++) {
		int64_t monotonic_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

		offset_ns = clock_ns(CLOCK_REALTIME_COARSE) - monotonic_ns;
		if (clock_ns(CLOCK_MONOTONIC_COARSE) == monotonic_ns)
			break;
	}
	return offset_ns;
}

static void read_slew(struct host_sample *out)
{
	struct timex state = { 0 }, pending = { .modes = ADJ_OFFSET_SS_READ };
	double pll_offset_ns, pll_ppb;

	out->slew_ppb = 0;
	out->slew_doubt_ppb = HOST_SLEW_UNKNOWN;
	if (adjtimex(&state) < 0 || adjtimex(&pending) < 0 || state.tick <= 0)
		return;
	out->slew_ppb = (int32_t)((state.tick * sysconf(_SC_CLK_TCK) - 1000000) * 1000 +
				  lround((double)state.freq * 1000 / 65536));

	/* The share that is being slewed now has left the offset already, hence the minus one. */
	pll_offset_ns = fabs((double)state.offset) * (state.status & STA_NANO ? 1 : 1000);
	pll_ppb = pll_offset_ns / (ldexp(1, PLL_SHIFT + (int)state.constant) - 1);
	out->slew_doubt_ppb = (uint32_t)ceil(pll_ppb) + (pending.offset ? ADJTIME_SLEW_PPB : 0);
}

void host_clock_sample(struct host_sample *out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct comparison realtime, boottime, monotonic;

	pthread_once(&once, find_namespace_offsets);
	read_slew(out);
	boottime = compare(CLOCK_BOOTTIME, CLOCK_MONOTONIC);
	/* The two are equal until the first suspend. */
	prefer(&boottime, namespace_offsets.boottime_ns - namespace_offsets.monotonic_ns);
	realtime = compare(CLOCK_REALTIME, CLOCK_MONOTONIC);
	prefer(&realtime, coarse_realtime_offset_ns());
	monotonic = compare(CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW);

	out->monotonic_ns = monotonic.ns - namespace_offsets.monotonic_ns;
	out->raw_ns = out->monotonic_ns - monotonic.offset_ns;
	out->realtime_offset_ns = realtime.offset_ns + namespace_offsets.monotonic_ns;
	out->boottime_offset_ns =
		boottime.offset_ns + namespace_offsets.monotonic_ns - namespace_offsets.boottime_ns;
	out->doubt_ns = monotonic.doubt_ns;
	out->realtime_doubt_ns = realtime.doubt_ns;
	out->boottime_doubt_ns = boottime.doubt_ns;
}

int64_t host_clock_utc_error_ns(void)
{
	struct timex state = { 0 };

	if (adjtimex(&state) < 0 || (state.status & STA_UNSYNC) ||
	    state.maxerror >= UNKNOWN_ERROR_US)
		return -1;
	return state.maxerror * NS_PER_US;
}
