/*
 * Kernels stamp %globaltimer as they begin, while CUPTI records them. This prints how far CUPTI's
 * start of each lies from that stamp's time, and how many records break cause and effect.
 */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cupti.h"
#include "gpu.h"

#define KERNELS_PER_SECOND 100

static const char usage[] = "Usage: beside_cupti host|raw SECONDS\n"
			    "  host  take CUPTI's own host times\n"
			    "  raw   take CUPTI's raw timestamps, and convert them with timesync";

static struct timesync_device *device;

static int64_t converted_ns(uint64_t ticks)
{
	int64_t ns;

	check(timesync_to_realtime(device, ticks, &ns), "convert a stamp");
	return ns;
}

static void report(bool raw, const struct stamp *stamps, const struct kernel_record *records,
		   size_t count)
{
	double sum_ns = 0, squares_ns = 0, least_ns = INFINITY, most_ns = -INFINITY, mean_ns;
	size_t early = 0, late = 0;

	for (size_t i = 0; i < count; i++) {
		const struct timesync_reading *launch = &stamps[i].launch;
		const struct kernel_record *record = &records[i];
		const int64_t start_ns = raw ? converted_ns(record->start) : (int64_t)record->start;
		const int64_t end_ns = raw ? converted_ns(record->end) : (int64_t)record->end;
		const double lead_ns = (double)(converted_ns(launch->ticks) - start_ns);

		sum_ns += lead_ns;
		squares_ns += lead_ns * lead_ns;
		least_ns = fmin(least_ns, lead_ns);
		most_ns = fmax(most_ns, lead_ns);
		early += start_ns < launch->before_ns;
		late += end_ns > launch->after_ns;
	}
	mean_ns = sum_ns / (double)count;
	printf("From CUPTI's start to the kernel's first instruction, in %zu kernels:\n", count);
	printf("  mean                   %.0f ns\n", mean_ns);
	printf("  scatter                %.0f ns\n",
	       sqrt(fmax(squares_ns / (double)count - mean_ns * mean_ns, 0)));
	printf("  range                  %.0f to %.0f ns\n", least_ns, most_ns);
	printf("  start before launch    %zu\n", early);
	printf("  end after completion   %zu\n", late);
}

int main(int argc, char **argv)
{
	struct kernel_record *records;
	struct stamp *stamps;
	struct timesync *ts;
	size_t count;
	bool raw;

	if (argc != 3 || (strcmp(argv[1], "host") != 0 && strcmp(argv[1], "raw") != 0))
		errx(2, "%s", usage);
	raw = strcmp(argv[1], "raw") == 0;
	count = (size_t)(KERNELS_PER_SECOND * parse_number(argv[2], 0.1, 86400));
	stamps = calloc(count, sizeof(*stamps));
	records = calloc(count, sizeof(*records));
	if (!stamps || !records)
		err(EXIT_FAILURE, "cannot keep the stamps");

	cupti_start(raw, records, count);
	device = gpu_open(0, &ts);
	for (size_t i = 0; i < count; i++) {
		usleep(1000000 / KERNELS_PER_SECOND);
		stamps[i] = gpu_stamp();
	}
	cupti_finish();
	check(timesync_settle(device), "settle");
	report(raw, stamps, records, count);
	timesync_close(ts);
	free(stamps);
	free(records);
	return EXIT_SUCCESS;
}
