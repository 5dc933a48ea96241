/*
 * make_history RUNTIME_DIR STORE SECONDS NAME=HZ...
 *
 * Leaves the pages and the store of a daemon that has run for that long until now, by running the
 * real tracker on simulated bursts. Such a device goes on as sim:name=NAME,hz=HZ,ppm=20,start=2^50.
 */
#include <math.h>
#include <stdlib.h>

#include "daemon/device/host_clock.h"
#include "daemon/runtime/publisher.h"
#include "daemon/store/epochs.h"
#include "lib/base/random.h"

#define START_TICKS (INT64_C(1) << 50)
#define BURST_READINGS 4
#define KNOTS_PER_RUN 60
/* The tracker believes no time from before the boot, so it is told of an earlier one. */
#define EXTRA_UPTIME_NS (1000 * NS_PER_DAY)

struct maker {
	struct runtime runtime;
	struct store store;
	uint64_t seed;
	struct host_sample now;
};

static void must(bool holds, const char *what)
{
	if (holds)
		return;
	(void)fprintf(stderr, "make_history: %s\n", what);
	exit(EXIT_FAILURE);
}

static struct burst simulate(struct maker *maker, double hz, int64_t ago_ns,
			     struct timesync_reading *readings)
{
	struct burst burst = { maker->now, maker->now, readings, .count = BURST_READINGS };
	int64_t offset_ns =
		maker->now.monotonic_ns - maker->now.raw_ns + maker->now.realtime_offset_ns;
	int64_t raw_ns = maker->now.raw_ns - ago_ns;

	burst.before.raw_ns -= ago_ns;
	burst.before.monotonic_ns -= ago_ns;
	burst.before.slew_ppb = 0;
	for (size_t i = 0; i < BURST_READINGS; i++) {
		readings[i].before_ns = raw_ns + offset_ns;
		raw_ns += 200 + (int64_t)random_below(&maker->seed, 200);
		readings[i].ticks =
			(uint64_t)(START_TICKS + (int64_t)floor((double)(raw_ns - EXTRA_UPTIME_NS) *
								hz * (1 + 20e-6) / 1e9));
		raw_ns += 200 + (int64_t)random_below(&maker->seed, 200);
		readings[i].after_ns = raw_ns + offset_ns;
	}
	burst.after = burst.before;
	burst.after.raw_ns = raw_ns;
	burst.after.monotonic_ns += raw_ns - burst.before.raw_ns;
	return burst;
}

static void store_run(struct maker *maker, struct stored_device *stored, const struct page *page)
{
	uint64_t first = stored->device.end_position;
	struct knot knots[KNOTS_PER_RUN];

	for (uint64_t position = first; position < page->end; position++)
		knots[position - first] = *page_slot(page, position);
	store_append_knots(&maker->store, stored->id, first, knots, page->end - first);
	stored->device.end_position = page->end;
}

static void make_device(struct maker *maker, const char *name, double hz, int64_t seconds)
{
	struct tracker_config config = {
		.mode = TRACKER_POLLED,
		.nominal_hz = hz,
		.step_ticks = 1,
		.bits = 64,
		.wander_ppb = TRACKER_DEFAULT_WANDER_PPB,
		.boot_tag = maker->runtime.boot_tag,
		.min_period_ns = NS_PER_S,
		.period_ns = NS_PER_S,
	};
	struct page_seed seed = {
		.info = { .driver = "sim", .nominal_hz = hz, .bits = 64, .step_ticks = 1 }
	};
	struct timesync_reading readings[BURST_READINGS];
	struct tracker_result result;
	struct stored_device stored;
	struct tracker *tracker;
	struct page *page;

	SET_TEXT(seed.info.name, "%s", name);
	must(publisher_create(&maker->runtime, &seed, NS_PER_S, &page) == 0, "cannot make a page");
	must(tracker_new(&config, NULL, &tracker) == 0, "cannot make a tracker");
	STORE_RUN(&maker->store, "BEGIN", "");
	store_claim_device(&maker->store, name, page, &stored);
	stored.device.info = seed.info;
	stored.history_tag = page->history_tag;
	store_update_device(&maker->store, &stored);

	host_clock_sample(&maker->now);
	maker->now.raw_ns += EXTRA_UPTIME_NS;
	maker->now.monotonic_ns += EXTRA_UPTIME_NS;
	maker->now.realtime_offset_ns -= EXTRA_UPTIME_NS;
	for (int64_t ago_ns = seconds * NS_PER_S; ago_ns > 0;) {
		struct burst burst = simulate(maker, hz, ago_ns, readings);

		tracker_feed(tracker, &burst, &result);
		for (size_t i = 0; i < result.knot_count; i++) {
			result.knots[i].raw_ns -= EXTRA_UPTIME_NS;
			result.knots[i].monotonic_ns -= EXTRA_UPTIME_NS;
			result.knots[i].boottime_ns -= EXTRA_UPTIME_NS;
			if (!page->end)
				store_write_epoch(&maker->store, &stored, 0, &result.knots[i], page,
						  maker->runtime.host.boot_id);
			publisher_append(page, &result.knots[i]);
			if (page->end % KNOTS_PER_RUN == 0)
				store_run(maker, &stored, page);
		}
		/* Now and then somebody settles. */
		ago_ns -= random_below(&maker->seed, 50) ?
				  NS_PER_S + (int64_t)random_below(&maker->seed, 200000) :
				  20 * NS_PER_MS + (int64_t)random_below(&maker->seed, NS_PER_S);
	}
	store_run(maker, &stored, page);
	must(store_finish(&maker->store) == 0, maker->store.problem);
	tracker_free(tracker);
	page_unmap(page);
}

int main(int argc, char **argv)
{
	static struct maker maker = { .seed = 1 };
	struct problem problem;

	must(argc > 4, "needs RUNTIME_DIR STORE SECONDS NAME=HZ...");
	must(runtime_open(&maker.runtime, argv[1], &problem) == 0, problem.text);
	must(runtime_publish(&maker.runtime, 0, &problem) == 0, problem.text);
	must(store_open(&maker.store, argv[2], true) == 0, maker.store.problem);
	for (int i = 4; i < argc; i++) {
		char *rate = strchr(argv[i], '=');

		must(rate != NULL, "a device is NAME=HZ");
		*rate++ = '\0';
		make_device(&maker, argv[i], strtod(rate, NULL), strtoll(argv[3], NULL, 10));
	}
	sqlite3_wal_checkpoint_v2(maker.store.db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	store_close(&maker.store);
	runtime_close(&maker.runtime);
	return EXIT_SUCCESS;
}
