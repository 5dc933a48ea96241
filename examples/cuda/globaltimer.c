/*
 * Kernels stamp %globaltimer, the host converts the stamps, and checks that each lies between its
 * kernel's launch and completion: first on an idle GPU, then under load. It fails if one does not.
 */
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

#define STAMPS_IN_BURST 16
#define BURST_PERIOD_NS 100000000
#define ANCHOR_PERIOD_NS 7000000000
#define OVERHEAD_ROUNDS 4

static const char usage[] =
	"Usage: globaltimer [-d CUDA_ORDINAL] [-s SECONDS] [-o READINGS.csv] [-r]\n"
	"  -s  how long each phase lasts (default: 15)\n"
	"  -o  save the readings, for `timesync fit`\n"
	"  -r  also measure what the daemon costs, by releasing the GPU now and then;\n"
	"      needs root or the daemon's user, and widens other programs' bounds meanwhile\n";

struct tally {
	size_t stamps, outside, bursts;
	double squares_ns, anchor_squares_ns, bound_sum_ns, echo_sum_ns, read_sum_ns;
	uint64_t tick_bits; /* every bit that differed between two stamps */
	struct timesync_reading anchor;
};

static struct timesync_device *device;
static FILE *readings_file;

static int64_t width_ns(const struct timesync_reading *reading)
{
	return reading->after_ns - reading->before_ns;
}

static int64_t middle_ns(const struct timesync_reading *reading)
{
	return reading->before_ns + width_ns(reading) / 2;
}

/* Whether no moment within the conversion's bound is also within the reading's bracket. */
static bool lies_outside(const struct timesync_reading *reading)
{
	struct timesync_time time;

	return timesync_convert(device, reading->ticks, NULL, &time) < 0 ||
	       time.latest_ns < reading->before_ns || time.earliest_ns > reading->after_ns;
}

/* The single-anchor method takes one reading every 7 s, and trusts the nominal rate in between. */
static void compare_with_anchor(struct tally *tally, const struct timesync_reading *truth)
{
	struct timesync_time time;
	int64_t anchored_ns;

	if (timesync_convert(device, truth->ticks, NULL, &time) < 0)
		return;
	if (truth->before_ns - tally->anchor.before_ns >= ANCHOR_PERIOD_NS)
		tally->anchor = *truth;
	anchored_ns = middle_ns(&tally->anchor) + (int64_t)(truth->ticks - tally->anchor.ticks);
	tally->squares_ns += pow((double)(time.ns - middle_ns(truth)), 2);
	tally->anchor_squares_ns += pow((double)(anchored_ns - middle_ns(truth)), 2);
	tally->bound_sum_ns += (double)(time.latest_ns - time.earliest_ns) / 2;
	tally->echo_sum_ns += (double)width_ns(truth) / 2;
	tally->bursts++;
}

static void add_burst(struct tally *tally, const struct stamp *stamps)
{
	const struct timesync_reading *narrowest = &stamps[0].echo;

	for (const struct stamp *stamp = stamps; stamp < stamps + STAMPS_IN_BURST; stamp++) {
		const struct timesync_reading *echo = &stamp->echo;

		tally->stamps += 2;
		tally->outside += (size_t)(lies_outside(&stamp->launch) + lies_outside(echo));
		tally->tick_bits |= echo->ticks - stamps[0].echo.ticks;
		if (width_ns(echo) < width_ns(narrowest))
			narrowest = echo;
		if (readings_file)
			(void)fprintf(readings_file, "%" PRId64 ",%" PRIu64 ",%" PRId64 "\n",
				      echo->before_ns, echo->ticks, echo->after_ns);
	}
	compare_with_anchor(tally, narrowest);
}

static void print_tally(const struct tally *tally, const struct timesync_dev_time_info *knot)
{
	const double bursts = (double)tally->bursts;

	printf("  stamps outside their bracket  %zu of %zu\n", tally->outside, tally->stamps);
	printf("  daemon's read latency         %" PRIu32 " ns\n", knot->bracket_ns);
	printf("  drift                         %+.3f ppm\n", (knot->frequency_hz - 1e9) / 1e3);
	printf("  stamps differ by multiples of %" PRIu64 " ns\n",
	       tally->tick_bits & -tally->tick_bits);
	if (tally->bursts == 0)
		return;
	printf("  mean bound                    +/-%.0f ns\n", tally->bound_sum_ns / bursts);
	printf("  RMS error, timesync           %.0f ns\n", sqrt(tally->squares_ns / bursts));
	printf("  RMS error, single anchor      %.0f ns\n",
	       sqrt(tally->anchor_squares_ns / bursts));
	printf("  doubt in both, from the echo  +/-%.0f ns\n", tally->echo_sum_ns / bursts);
}

/* Returns how many stamps lay outside their bracket. */
static size_t run_phase(bool loaded, double seconds)
{
	const size_t count = STAMPS_IN_BURST * (size_t)ceil(seconds * 1e9 / BURST_PERIOD_NS);
	struct stamp *stamps = calloc(count, sizeof(*stamps));
	struct timesync_dev_time_info knot;
	struct tally tally = { 0 };

	if (!stamps)
		err(EXIT_FAILURE, "cannot keep the stamps");
	for (size_t i = 0; i < count; i++) {
		if (i % STAMPS_IN_BURST == 0 && loaded)
			gpu_work(BURST_PERIOD_NS);
		else if (i % STAMPS_IN_BURST == 0)
			usleep(BURST_PERIOD_NS / 1000);
		stamps[i] = gpu_stamp();
	}
	/* Before settling, which is a resync of a GPU that has gone idle. */
	check(timesync_get_dev_time_info(device, &knot), "get the newest resync");
	check(timesync_settle(device), "settle");
	for (size_t i = 0; i < count; i += STAMPS_IN_BURST)
		add_burst(&tally, &stamps[i]);
	printf("%s:\n", loaded ? "Under load" : "Idle");
	print_tally(&tally, &knot);
	free(stamps);
	return tally.outside;
}

/* Rounds alternate, so that a GPU that is warming up does not favour one side. */
static void measure_overhead(double seconds)
{
	const int64_t round_ns = (int64_t)(seconds * 1e9 / OVERHEAD_ROUNDS);
	double rate_with = 0, rate_without = 0, memory_bytes = 0;
	sigset_t all, before;

	sigfillset(&all);
	for (int round = 0; round < OVERHEAD_ROUNDS; round++) {
		rate_with += gpu_work(round_ns) / OVERHEAD_ROUNDS;
		memory_bytes -= (double)gpu_free_bytes() / OVERHEAD_ROUNDS;
		/* An interruption here would leave the GPU released. */
		sigprocmask(SIG_BLOCK, &all, &before);
		check(timesync_release_device(device), "release the GPU");
		rate_without += gpu_work(round_ns) / OVERHEAD_ROUNDS;
		memory_bytes += (double)gpu_free_bytes() / OVERHEAD_ROUNDS;
		check(timesync_resume_device(device), "resume the GPU");
		sigprocmask(SIG_SETMASK, &before, NULL);
		check(timesync_settle(device), "settle");
	}
	printf("The daemon's cost:\n");
	printf("  GPU memory                    %.0f bytes\n", memory_bytes);
	printf("  kernels a second              %.1f, and %.1f when released (%+.2f%%)\n",
	       rate_with, rate_without, 100 * (rate_with / rate_without - 1));
}

int main(int argc, char **argv)
{
	const char *readings_path = NULL;
	bool with_overhead = false;
	struct timesync *ts;
	double seconds = 15;
	int ordinal = 0, option;
	size_t outside;

	while ((option = getopt(argc, argv, "d:s:o:r")) != -1) {
		if (option == 'd')
			ordinal = (int)parse_number(optarg, 0, 255);
		else if (option == 's')
			seconds = parse_number(optarg, 0.1, 86400);
		else if (option == 'o')
			readings_path = optarg;
		else if (option == 'r')
			with_overhead = true;
		else
			errx(2, "%s", usage);
	}
	device = gpu_open(ordinal, &ts);
	if (readings_path && (!(readings_file = fopen(readings_path, "wx")) ||
			      fputs("before_ns,ticks,after_ns\n", readings_file) < 0))
		err(EXIT_FAILURE, "cannot create %s", readings_path);

	outside = run_phase(false, seconds);
	outside += run_phase(true, seconds);
	printf("%%globaltimer and the daemon's timer %s\n",
	       outside ? "DISAGREE" : "are the same counter");
	if (readings_file && (ferror(readings_file) || fclose(readings_file) != 0))
		err(EXIT_FAILURE, "cannot write %s", readings_path);
	if (with_overhead)
		measure_overhead(seconds);
	timesync_close(ts);
	return outside ? EXIT_FAILURE : EXIT_SUCCESS;
}
