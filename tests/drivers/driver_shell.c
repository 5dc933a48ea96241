/*
 * Makes one driver's calls on behalf of a test, which sends a line and gets a line of tab-separated
 * KEY=VALUE back. Usage: driver-shell SPEC, then `discover`, `open INDEX`, `read` or `close`.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/common/driver.h"
#include "lib/base/util.h"

static struct device_spec spec;
static struct counter_address found[DRIVER_MAX_COUNTERS];
static struct counter *counter;
static uint64_t step_ticks;

static void ignore_span(void *context, const struct counter_span *span)
{
}

static int run_discover(struct problem *problem)
{
	size_t count = 1;
	int r = spec.driver->singular ? 0 : spec.driver->discover(&spec, found, &count, problem);

	for (size_t i = 0; r == 0 && i < count; i++)
		printf("identity%zu=%s\tpci_address%zu=%s\t", i, found[i].identity, i,
		       found[i].pci_address);
	printf("count=%zu\t", r == 0 ? count : 0);
	return r;
}

static int run_open(size_t index, struct problem *problem)
{
	static const struct counter_listener listener = { .on_span = ignore_span };
	struct counter_traits traits = { 0 };
	int r = spec.driver->open(&spec, &found[index], &listener, &traits, &counter, problem);

	driver_complete_traits(&spec, &traits);
	step_ticks = traits.step_ticks;
	printf("model=%s\tuuid=%s\tdetail=%s\twarning=%s\thz=%.0f\trate_source=%d\tbits=%u\t"
	       "step=%" PRIu64 "\tburst=%u\t",
	       traits.model, traits.uuid, traits.detail, traits.warning, traits.nominal_hz,
	       traits.rate_source, traits.bits, traits.step_ticks, traits.burst_readings);
	return r;
}

static int run_read(struct problem *problem)
{
	struct timesync_reading reading = { 0 };
	const int64_t start_ns = clock_ns(CLOCK_REALTIME);
	const int64_t start_raw_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	const int r = spec.driver->read(counter, &reading, problem);
	const int64_t end_raw_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	const int64_t end_ns = clock_ns(CLOCK_REALTIME);

	printf("start_ns=%" PRId64 "\tstart_raw_ns=%" PRId64 "\tbefore_ns=%" PRId64
	       "\tticks=%" PRIu64 "\tafter_ns=%" PRId64 "\tend_raw_ns=%" PRId64 "\tend_ns=%" PRId64
	       "\t",
	       start_ns, start_raw_ns, reading.before_ns, reading.ticks, reading.after_ns,
	       end_raw_ns, end_ns);
	printf("step=%" PRIu64 "\t", step_ticks);
	return r;
}

static int run_close(void)
{
	if (counter)
		spec.driver->close(counter);
	counter = NULL;
	return 0;
}

static int run(const char *line, struct problem *problem)
{
	if (strcmp(line, "discover\n") == 0)
		return run_discover(problem);
	if (strncmp(line, "open ", 5) == 0)
		return run_open(strtoul(line + 5, NULL, 10), problem);
	return strcmp(line, "read\n") == 0 ? run_read(problem) : run_close();
}

int main(int argc, char **argv)
{
	struct problem problem;
	char line[64];

	if (argc == 1) {
		for (size_t i = 0; counter_drivers[i]; i++)
			puts(counter_drivers[i]->name);
		return EXIT_SUCCESS;
	}
	if (spec_parse(argv[1], &spec, &problem) < 0) {
		(void)fprintf(stderr, "%s\n", problem.text);
		return EXIT_FAILURE;
	}
	while (fgets(line, sizeof(line), stdin)) {
		int r;

		problem = (struct problem){ 0 };
		r = run(line, &problem);
		printf("error=%d\tproblem=%s\n", -r, problem.text);
		(void)fflush(stdout);
	}
	return run_close();
}
