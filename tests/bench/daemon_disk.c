/*
 * daemon_disk FOLDER DEVICES HOURS [MAX_HOURS MAX_MIB]
 *
 * Counts the bytes that the daemon writes to its disk. Time is simulated, and so are the counters;
 * the tracker, the pages, the writer and SQLite are the real ones, at the store thread's pace. The
 * last quarter of the run is measured. It prints lines of NAME and VALUE.
 */
#include <math.h>
#include <stdlib.h>

#include "daemon/config/config.h"
#include "daemon/estimator/tracker.h"
#include "daemon/runtime/publisher.h"
#include "daemon/store/reader.h"
#include "daemon/store/writer.h"
#include "lib/base/random.h"
#include "lib/base/small_file.h"

#define HZ 1e9
#define BURST_READINGS 4
#define HOUR_NS (3600 * NS_PER_S)
#define BOOT_REALTIME_NS (INT64_C(1800000000) * NS_PER_S)
/* A host that NTP steers, and crystals that wander, give knots that differ in every field. */
#define SLEW_PPB 12000
#define WANDER 1e-6
#define WANDER_PERIOD_S 600.0

static int64_t now_ns = 30 * NS_PER_DAY;
static uint64_t seed = 1;

int clock_gettime(clockid_t clock, struct timespec *out)
{
	*out = timespec_from_ns(now_ns + (clock == CLOCK_REALTIME ? BOOT_REALTIME_NS : 0));
	return 0;
}

static void must(bool holds, const char *what)
{
	if (holds)
		return;
	(void)fprintf(stderr, "daemon_disk: %s\n", what);
	exit(EXIT_FAILURE);
}

static int64_t monotonic_at(int64_t raw_ns)
{
	return raw_ns + (int64_t)((double)(raw_ns - 30 * NS_PER_DAY) * SLEW_PPB / 1e9);
}

static struct host_sample host_at(int64_t raw_ns)
{
	return (struct host_sample){ .raw_ns = raw_ns,
				     .monotonic_ns = monotonic_at(raw_ns) +
						     (int64_t)random_below(&seed, 20),
				     .realtime_offset_ns = BOOT_REALTIME_NS,
				     .doubt_ns = 30,
				     .slew_ppb = SLEW_PPB };
}

static void resync(struct tracker *tracker, struct page *page, size_t index)
{
	struct timesync_reading readings[BURST_READINGS];
	int64_t raw_ns = now_ns + (int64_t)random_below(&seed, 200000);
	struct burst burst = { .before = host_at(raw_ns),
			       .readings = readings,
			       .count = BURST_READINGS };
	struct tracker_result result;

	for (size_t i = 0; i < BURST_READINGS; i++) {
		double turn = (double)raw_ns / 1e9 / WANDER_PERIOD_S + (double)index;

		readings[i].before_ns = monotonic_at(raw_ns += 100) + BOOT_REALTIME_NS;
		raw_ns += 400 + (int64_t)random_below(&seed, 400);
		readings[i].ticks =
			(uint64_t)(BOOT_REALTIME_NS + raw_ns + raw_ns / 50000 +
				   (int64_t)(WANDER * WANDER_PERIOD_S * HZ * sin(turn)));
		raw_ns += 400 + (int64_t)random_below(&seed, 400);
		readings[i].after_ns = monotonic_at(raw_ns) + BOOT_REALTIME_NS;
	}
	burst.after = host_at(raw_ns + 100);
	tracker_feed(tracker, &burst, &result);
	for (size_t i = 0; i < result.knot_count; i++)
		publisher_append(page, &result.knots[i]);
}

struct host {
	struct runtime runtime;
	struct writer writer;
	struct reader reader;
	struct config config;
	struct tracker *trackers[CONFIG_MAX_DEVICES];
};

static void add_device(struct host *host, size_t index)
{
	const struct tracker_config config = { .mode = TRACKER_POLLED,
					       .nominal_hz = HZ,
					       .step_ticks = 1,
					       .bits = 64,
					       .wander_ppb = TRACKER_DEFAULT_WANDER_PPB,
					       .boot_tag = host->runtime.boot_tag,
					       .min_period_ns = NS_PER_S,
					       .period_ns = NS_PER_S };
	struct page_seed page_seed = {
		.info = { .driver = "sim", .nominal_hz = HZ, .bits = 64, .step_ticks = 1 }
	};
	struct watched_device *device = calloc(1, sizeof(*device));

	must(device != NULL, "out of memory");
	SET_TEXT(device->name, "dev%zu", index);
	SET_TEXT(page_seed.info.name, "%s", device->name);
	must(publisher_create(&host->runtime, &page_seed, NS_PER_S, &device->page) == 0 &&
		     tracker_new(&config, NULL, &host->trackers[index]) == 0,
	     "cannot make a device");
	device->next = host->writer.devices;
	host->writer.devices = device;
}

static void open_host(struct host *host, char *folder, size_t device_count)
{
	char *arguments[] = { "daemon_disk", "--config", "/dev/null", "--store", "store.db" };
	struct problem problem;

	must(config_load(ARRAY_SIZE(arguments), arguments, &host->config, &problem) == 0,
	     problem.text);
	SET_TEXT(host->config.store_path, "%s/store.db", folder);
	must(runtime_open(&host->runtime, folder, &problem) == 0 &&
		     runtime_publish(&host->runtime, 0, &problem) == 0 &&
		     writer_open(&host->writer, host->config.store_path, &host->runtime,
				 &problem) == 0,
	     problem.text);
	must(writer_open_reader(&host->writer, &host->reader) == 0, "cannot read the pages");
	must(device_count <= CONFIG_MAX_DEVICES, "too many devices");
	for (size_t i = 0; i < device_count; i++)
		add_device(host, i);
}

static void run_for(struct host *host, int64_t duration_ns)
{
	struct entry_list none = STAILQ_HEAD_INITIALIZER(none);

	for (int64_t end_ns = now_ns + duration_ns; now_ns < end_ns; now_ns += NS_PER_S) {
		size_t index = 0;

		for (struct watched_device *device = host->writer.devices; device;
		     device = device->next, index++)
			resync(host->trackers[index], device->page, index);
		if (now_ns % WRITER_COMMIT_INTERVAL_NS == 0)
			must(writer_commit(&host->writer, &none, false) == 0, host->writer.problem);
		while (now_ns % WRITER_PRUNE_INTERVAL_NS == 0 &&
		       writer_prune(&host->writer, host->config.history_max_age_ns,
				    host->config.history_max_bytes))
			continue;
	}
}

/* With the log folded in, so that what it still holds counts too. */
static double bytes_written(struct store *store)
{
	char text[512];

	sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_FULL, NULL, NULL);
	must(read_bytes(text, sizeof(text) - 1, "/proc/self/io") > 0, "cannot read /proc/self/io");
	END_TEXT(text);
	return strtod(strstr(text, "wchar:") + strlen("wchar:"), NULL);
}

static double count_knots(const struct host *host, bool only_kept)
{
	uint64_t count = 0;

	for (struct watched_device *device = host->writer.devices; device; device = device->next)
		count += device->stored_end - (only_kept ? device->page->oldest : 0);
	return (double)count;
}

int main(int argc, char **argv)
{
	static struct host host;
	struct store *store = &host.writer.store;
	int64_t quarter_ns;
	double written, made, used;

	must(argc == 4 || argc == 6, "needs FOLDER DEVICES HOURS [MAX_HOURS MAX_MIB]");
	open_host(&host, argv[1], strtoul(argv[2], NULL, 10));
	quarter_ns = strtoll(argv[3], NULL, 10) * HOUR_NS / 4;
	if (argc == 6) {
		host.config.history_max_age_ns = strtoll(argv[4], NULL, 10) * HOUR_NS;
		host.config.history_max_bytes = strtoull(argv[5], NULL, 10) << 20;
	}
	run_for(&host, 3 * quarter_ns);
	written = -bytes_written(store);
	made = -count_knots(&host, false);
	run_for(&host, quarter_ns);
	written += bytes_written(store);
	made += count_knots(&host, false);
	used = (double)STORE_INTEGER(
		store, 0,
		"SELECT (page_count - freelist_count) * page_size"
		" FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
		"");
	must(store_finish(store) == 0, store->problem);

	printf("knots a day\t%.0f\n", made * NS_PER_DAY / (double)quarter_ns);
	printf("written a knot\t%.1f\nstored a knot\t%.1f\n", written / made,
	       used / count_knots(&host, true));
	printf("store\t%.0f\ndays kept\t%.2f\n", used,
	       count_knots(&host, true) / made * (double)quarter_ns / NS_PER_DAY);
	return EXIT_SUCCESS;
}
