/*
 * Converts live values of the devices "host" and "sim", whose true times are known, and sets the
 * error beside that of the usual method: one anchor every 7 s and the nominal rate.
 *
 * Usage: compare HZ PPM DRIFT_PPB, as the sim device was given them.
 */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <timesync.h>
#include <unistd.h>

#include "drivers/sim_model.h"
#include "lib/base/host_identity.h"
#include "lib/base/util.h"

#define SAMPLES_PER_S 10
#define SAMPLES (8 * SAMPLES_PER_S)
#define SAMPLES_PER_ANCHOR (7 * SAMPLES_PER_S)
#define TRIES_PER_SAMPLE 16

struct subject {
	const char *name;
	const struct sim_model *model; /* NULL for the host's counter */
	struct timesync_device *device;
	double nominal_hz;
	struct timesync_reading samples[SAMPLES];
	double anchor_squares;
	double live_squares;
	int outside_bound;
};

static void must(int r, const char *what)
{
	if (r == 0)
		return;
	fprintf(stderr, "compare: %s: %s\n", what, timesync_strerror(r));
	exit(1);
}

static int64_t true_ns(const struct timesync_reading *sample)
{
	return sample->before_ns + (sample->after_ns - sample->before_ns) / 2;
}

/* The narrowest bracket of several, so that the truth is good to some tens of nanoseconds. */
static struct timesync_reading take_sample(const struct subject *subject)
{
	struct timesync_reading best = { .after_ns = INT64_MAX }, next;

	for (int i = 0; i < TRIES_PER_SAMPLE; i++) {
		next.before_ns = clock_ns(CLOCK_REALTIME);
		if (subject->model)
			next.ticks = (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
		else
			must(timesync_host_ticks(subject->device, &next.ticks), subject->name);
		next.after_ns = clock_ns(CLOCK_REALTIME);
		if (next.after_ns - next.before_ns < best.after_ns - best.before_ns)
			best = next;
	}
	if (subject->model)
		best.ticks = sim_ticks(subject->model,
				       (int64_t)best.ticks - host_time_offsets().monotonic_ns);
	return best;
}

/* Returns the error. */
static double convert(struct subject *subject, int index, struct timesync_time *time)
{
	const struct timesync_reading *sample = &subject->samples[index];

	must(timesync_convert(subject->device, sample->ticks, NULL, time), subject->name);
	if (time->latest_ns < sample->before_ns || time->earliest_ns > sample->after_ns)
		subject->outside_bound++;
	return (double)(time->ns - true_ns(sample));
}

static double single_anchor_error_ns(const struct subject *subject, int index)
{
	const struct timesync_reading *sample = &subject->samples[index];
	const struct timesync_reading *anchor = sample - index % SAMPLES_PER_ANCHOR;

	return (double)(sample->ticks - anchor->ticks) / subject->nominal_hz * 1e9 -
	       (double)(true_ns(sample) - true_ns(anchor));
}

static void measure_live(struct subject *subject, int index)
{
	struct timesync_time time;
	double error_ns, anchor_error_ns;

	subject->samples[index] = take_sample(subject);
	error_ns = convert(subject, index, &time);
	anchor_error_ns = single_anchor_error_ns(subject, index);
	subject->live_squares += error_ns * error_ns;
	subject->anchor_squares += anchor_error_ns * anchor_error_ns;

	if ((index + 1) % SAMPLES_PER_S == 0)
		printf("%-6s %17" PRIu64 " %20" PRId64 " %8" PRId64 " %+7.0f %+14.0f\n",
		       subject->name, subject->samples[index].ticks, time.ns,
		       MAX(time.latest_ns - time.ns, time.ns - time.earliest_ns), error_ns,
		       anchor_error_ns);
}

static void summarise(struct subject *subject)
{
	double squares = 0;

	must(timesync_settle(subject->device), subject->name);
	for (int i = 0; i < SAMPLES; i++) {
		struct timesync_time time;

		squares += pow(convert(subject, i, &time), 2);
	}
	printf("%-6s %8.0f %8.0f %14.0f %11d of %d\n", subject->name, sqrt(squares / SAMPLES),
	       sqrt(subject->live_squares / SAMPLES), sqrt(subject->anchor_squares / SAMPLES),
	       2 * SAMPLES - subject->outside_bound, 2 * SAMPLES);
}

/* The daemon has only just been started, so its devices may take a moment to appear. */
static void open_subject(struct timesync *ts, struct subject *subject)
{
	struct timesync_device_info info;
	int r = -ENODEV;

	for (int tries = 0; tries < 200 && (r == -ENODEV || r == -EAGAIN); tries++) {
		usleep(50000);
		r = timesync_get_device(ts, subject->name, &subject->device);
		if (r == 0)
			r = timesync_settle(subject->device);
	}
	must(r, subject->name);
	must(timesync_describe_device(subject->device, &info), subject->name);
	subject->nominal_hz = info.nominal_hz;
}

int main(int argc, char **argv)
{
	struct sim_model model = { .seed = 1, .step_ticks = 1, .bits = 64 };
	struct subject host = { .name = "host" }, sim = { .name = "sim", .model = &model };
	struct timesync *ts;

	if (argc != 4) {
		fputs("Usage: compare HZ PPM DRIFT_PPB\n", stderr);
		return 2;
	}
	model.hz = strtod(argv[1], NULL);
	model.ppm = strtod(argv[2], NULL);
	model.drift_ppb = strtod(argv[3], NULL);

	setlinebuf(stdout);
	must(timesync_connect(NULL, &ts), "connect");
	open_subject(ts, &host);
	open_subject(ts, &sim);

	printf("%-6s %17s %20s %8s %7s %14s\n", "device", "ticks", "time", "bound", "error",
	       "single anchor");
	for (int i = 0; i < SAMPLES; i++) {
		measure_live(&host, i);
		measure_live(&sim, i);
		usleep(1000000 / SAMPLES_PER_S);
	}

	printf("\nRMS error over %d values, converted live and again when settled, in ns:\n",
	       SAMPLES);
	printf("%-6s %8s %8s %14s %18s\n", "device", "settled", "live", "single anchor",
	       "truth in bound");
	summarise(&host);
	summarise(&sim);
	timesync_close(ts);
	return host.outside_bound > 0 || sim.outside_bound > 0;
}
