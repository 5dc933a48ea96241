/* library_bench RUNTIME_DIR DEVICE...: times libtimesync on devices that make_history prepared. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "baselines.h"
#include "bench.h"
#include "lib/base/random.h"

#define SMALL ((size_t)4096)
#define MILLION ((size_t)1000000)
#define LARGE (10 * MILLION)
#define MOST_DEVICES ((size_t)64)
#define REPEATS ((size_t)64)

struct work {
	struct timesync *ts;
	struct timesync_device *device;
	struct tscns tscns;
	uint64_t *ticks;
	int64_t *ns, *earliest_ns, *latest_ns;
	size_t count;
	size_t repeats;
	size_t stride; /* each repeat moves this far on in the ticks */
	struct timesync_device *devices[MOST_DEVICES]; /* for serving several in turn */
	size_t device_mask;
	struct timesync_query query;
	int64_t *times_ns; /* of the ticks */
	void (*in_two_threads)(void *work);
};

/* Defines a function that does @body for each tick of each repeat. */
#define EACH_TICK(name, body)                                                      \
	__attribute__((aligned(64))) static void name(void *context)               \
	{                                                                          \
		const struct work work = *(struct work *)context;                  \
		int failed = 0;                                                    \
		for (size_t repeat = 0; repeat < work.repeats; repeat++) {         \
			const uint64_t *ticks = work.ticks + repeat * work.stride; \
			for (size_t i = 0; i < work.count; i++) {                  \
				body;                                              \
			}                                                          \
			__asm__ volatile("" : : "r"(ticks) : "memory");            \
		}                                                                  \
		must(failed);                                                      \
	}

#define EACH_BATCH(name, body)                                                     \
	static void name(void *context)                                            \
	{                                                                          \
		const struct work work = *(struct work *)context;                  \
		for (size_t repeat = 0; repeat < work.repeats; repeat++) {         \
			const uint64_t *ticks = work.ticks + repeat * work.stride; \
			body;                                                      \
			__asm__ volatile("" : : : "memory");                       \
		}                                                                  \
	}

EACH_TICK(call_empty, failed |= empty_call(work.device, ticks[i], &work.ns[i]))
EACH_TICK(call_ours, failed |= timesync_to_realtime(work.device, ticks[i], &work.ns[i]))
EACH_TICK(call_bounded, struct timesync_time time;
	  failed |= timesync_convert(work.device, ticks[i], NULL, &time))
EACH_TICK(call_mspti, work.ns[i] = mspti_convert(0, ticks[i]))
EACH_TICK(call_tscns, work.ns[i] = tscns_convert(&((struct work *)context)->tscns, ticks[i]))
EACH_TICK(turns_ours,
	  failed |= timesync_to_realtime(work.devices[i & work.device_mask], ticks[i], &work.ns[i]))
EACH_TICK(turns_mspti, work.ns[i] = mspti_convert((uint32_t)(i & work.device_mask), ticks[i]))
EACH_TICK(pair_ours, failed |= timesync_to_realtime_batch(work.device, ticks + i, work.ns + i, 2))
EACH_TICK(eight_ours,
	  failed |= timesync_to_realtime_batch(work.device, ticks + (i & ~7ul), work.ns, 8))
EACH_TICK(pair_mspti, mspti_convert_batch(0, ticks + i, work.ns + i, 2))
EACH_TICK(call_duration, struct timesync_time time;
	  failed |= timesync_duration(work.device, ticks[i], ticks[i + 1], NULL, &time))
EACH_TICK(call_to_ticks,
	  failed |= timesync_to_ticks(work.device, work.times_ns[i], NULL, (uint64_t *)&work.ns[i]))
EACH_TICK(call_query, struct timesync_time time;
	  failed |= timesync_convert(work.device, ticks[i], &work.query, &time))
EACH_TICK(call_near_each, struct timesync_time time; struct timesync_query query = work.query;
	  query.near_ns = work.times_ns[i] + NS_PER_MS;
	  failed |= timesync_convert(work.device, ticks[i], &query, &time))
EACH_TICK(call_clock, work.ns[i] = clock_ns(CLOCK_MONOTONIC))
EACH_TICK(id_ours, failed |= timesync_next_correlation_id(work.ts, (uint64_t *)&work.ns[i]))
EACH_TICK(id_mspti, work.ns[i] = (int64_t)mspti_next_id())
EACH_BATCH(batch_ours, must(timesync_to_realtime_batch(work.device, ticks, work.ns, work.count)))
EACH_BATCH(batch_bounded,
	   must(timesync_convert_batch(work.device, ticks, NULL, work.ns, work.earliest_ns,
				       work.latest_ns, work.count)))
EACH_BATCH(batch_mspti, mspti_convert_batch(0, ticks, work.ns, work.count))
EACH_BATCH(batch_memcpy, memcpy(work.ns, ticks, work.count * sizeof(*ticks)))

static void *run_other_thread(void *work)
{
	((struct work *)work)->in_two_threads(work);
	return NULL;
}

static void run_two_threads(void *context)
{
	struct work *own = context, other = *own;
	pthread_attr_t elsewhere;
	pthread_t thread;
	cpu_set_t cpus;

	/* A new thread may otherwise wait for its parent's processor. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	if (CPU_COUNT(&cpus) > 1)
		CPU_CLR((size_t)sched_getcpu(), &cpus);
	pthread_attr_init(&elsewhere);
	pthread_attr_setaffinity_np(&elsewhere, sizeof(cpus), &cpus);
	other.ns += 2 * SMALL;
	must(-pthread_create(&thread, &elsewhere, run_other_thread, &other));
	own->in_two_threads(own);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&elsewhere);
}

static struct timesync_dev_time_info settle(struct work *work)
{
	struct timesync_dev_time_info newest;

	must(timesync_settle(work->device));
	must(timesync_get_dev_time_info(work->device, &newest));
	mspti_set_anchor(0, (uint64_t)(newest.frequency_hz / 1000), newest.start_ticks,
			 newest.start_realtime_ns);
	work->tscns = (struct tscns){ 0, 1e9 / newest.frequency_hz, (int64_t)newest.start_ticks,
				      newest.start_realtime_ns };
	return newest;
}

/* Sorted streams, interleaved, at uneven gaps. Stream s begins @apart_s * s after the first. */
static void fill(struct work *work, size_t count, double ago_s, double span_s, size_t streams,
		 double apart_s)
{
	struct timesync_dev_time_info newest = settle(work);
	double gap_ticks = span_s * newest.frequency_hz / (double)count;
	uint64_t seed = 1;

	for (size_t i = 0; i < count; i++)
		work->ticks[i] = newest.start_ticks -
				 (uint64_t)((ago_s - apart_s * (double)(i % streams)) *
					    newest.frequency_hz) +
				 (uint64_t)(((double)i + random_fraction(&seed)) * gap_ticks);
}

static void shuffle(uint64_t *ticks, size_t count)
{
	uint64_t seed = 2;

	for (size_t i = count - 1; i > 0; i--) {
		size_t other = random_below(&seed, i + 1);
		uint64_t held = ticks[i];

		ticks[i] = ticks[other];
		ticks[other] = held;
	}
}

static void race_on(const char *device, const char *layout, struct work *work, size_t rounds,
		    struct contender *contenders, size_t count)
{
	char group[128];

	for (size_t i = 0; i < count; i++) {
		contenders[i].context = work;
		contenders[i].operations = work->count * work->repeats;
	}
	SET_TEXT(group, "%s/%s", device, layout);
	race(group, contenders, count, rounds);
}

#define AS(label, function)                        \
	{                                          \
		.name = (label), .run = (function) \
	}
#define RACE(device, layout, work, rounds, ...)                                    \
	race_on(device, layout, work, rounds, (struct contender[]){ __VA_ARGS__ }, \
		sizeof((struct contender[]){ __VA_ARGS__ }) / sizeof(struct contender))

static void bench_two_threads(const char *name, struct work work)
{
	const struct contender all[] = { AS("ours", call_ours), AS("mspti", call_mspti),
					 AS("id", id_ours), AS("mspti id", id_mspti) };

	work.count = SMALL;
	fill(&work, SMALL, 2.5, 2, 1, 0);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		/* Long enough that starting the thread does not count. */
		work.repeats = strncmp(all[i].name, "mspti", 5) == 0 ? REPEATS : 64 * REPEATS;
		work.in_two_threads = all[i].run;
		RACE(name, all[i].name, &work, 21, AS("one thread", all[i].run),
		     AS("two threads", run_two_threads));
	}
}

static void bench_recent(const char *name, struct work work)
{
	work.count = SMALL;
	work.repeats = REPEATS;
	fill(&work, SMALL, 2.5, 2, 1, 0);
	RACE(name, "sorted", &work, 101, AS("ours", call_ours), AS("empty", call_empty),
	     AS("bounded", call_bounded), AS("mspti", call_mspti), AS("tscns", call_tscns),
	     AS("id", id_ours), AS("mspti id", id_mspti), AS("batch", batch_ours),
	     AS("bounded batch", batch_bounded), AS("mspti batch", batch_mspti),
	     AS("memcpy", batch_memcpy));

	/* Each batch has new ticks. */
	work.stride = SMALL;
	fill(&work, SMALL * REPEATS, 3500, 60, 8, 411);
	RACE(name, "interleaved", &work, 51, AS("batch", batch_ours),
	     AS("mspti batch", batch_mspti));
	fill(&work, SMALL * REPEATS, 3600, 3599, 1, 0);
	shuffle(work.ticks, SMALL * REPEATS);
	RACE(name, "shuffled", &work, 31, AS("batch", batch_ours), AS("ours", call_ours),
	     AS("empty", call_empty), AS("mspti", call_mspti));

	work.count = LARGE;
	work.repeats = 1;
	fill(&work, LARGE, 3600, 3599, 1, 0);
	RACE(name, "large", &work, 11, AS("batch", batch_ours), AS("memcpy", batch_memcpy),
	     AS("tscns", call_tscns), AS("mspti batch", batch_mspti));
}

/* Single calls as profilers make them. */
static void bench_patterns(const char *name, struct work work)
{
	const struct {
		const char *name;
		struct timesync_query query;
	} queries[] = {
		{ "raw clock", { .clock = CLOCK_MONOTONIC_RAW } },
		{ "any epoch", { .flags = TIMESYNC_ANY_EPOCH } },
		{ "near now", { .flags = TIMESYNC_NEAR_NOW } },
	};

	work.count = SMALL;
	work.repeats = REPEATS / 4;
	fill(&work, SMALL + 1, 2.5, 2, 1, 0);
	must(timesync_to_realtime_batch(work.device, work.ticks, work.times_ns, SMALL));
	work.query.flags = TIMESYNC_NEAR;
	RACE(name, "patterns", &work, 101, AS("empty", call_empty), AS("mspti", call_mspti),
	     AS("pair", pair_ours), AS("mspti pair", pair_mspti), AS("eight", eight_ours),
	     AS("duration", call_duration), AS("to ticks", call_to_ticks),
	     AS("near each", call_near_each), AS("clock", call_clock));
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		work.query = queries[i].query;
		RACE(name, queries[i].name, &work, 51, AS("ours", call_query),
		     AS("empty", call_empty), AS("mspti", call_mspti));
	}

	work.stride = SMALL;
	fill(&work, SMALL * work.repeats, 605, 5, 1, 0);
	shuffle(work.ticks, SMALL * work.repeats);
	RACE(name, "seconds", &work, 101, AS("ours", call_ours), AS("empty", call_empty),
	     AS("mspti", call_mspti));
	for (int i = 0; i < 20; i++) {
		settle(&work);
		usleep(100000);
	}
	fill(&work, SMALL * work.repeats, 5.5, 5, 1, 0);
	shuffle(work.ticks, SMALL * work.repeats);
	RACE(name, "settles", &work, 101, AS("ours", call_ours), AS("empty", call_empty),
	     AS("mspti", call_mspti));
}

/* One thread serves the devices named turn0, turn1 and so on. */
static void bench_turns(struct work work, size_t device_count)
{
	char name[TIMESYNC_NAME_SIZE];
	uint64_t ticks[SMALL];

	for (size_t device = 0; device < device_count; device++) {
		SET_TEXT(name, "turn%zu", device);
		must(timesync_get_device(work.ts, name, &work.device));
		work.devices[device] = work.device;
		fill(&work, SMALL, 2.5, 2, 1, 0);
		mspti_set_anchor((uint32_t)device, 50000, work.ticks[0], 0);
		for (size_t i = device; i < SMALL; i += device_count)
			ticks[i] = work.ticks[i];
	}
	work.ticks = ticks;
	work.count = SMALL;
	work.repeats = REPEATS / 4;
	work.device_mask = device_count - 1;
	SET_TEXT(name, "%zu devices", device_count);
	RACE(name, "in turn", &work, 101, AS("ours", turns_ours), AS("empty", call_empty),
	     AS("mspti", turns_mspti));
}

static void bench_file(const char *name, struct work work)
{
	char path[] = "/tmp/timesync-bench-XXXXXX";
	int fd = mkstemp(path);

	work.count = SMALL;
	work.repeats = REPEATS;
	work.stride = SMALL;
	must(timesync_get_device(work.ts, name, &work.device));
	fill(&work, SMALL * REPEATS, 3600, 3599, 1, 0);
	shuffle(work.ticks, SMALL * REPEATS);
	must(timesync_export(work.ts, fd, &name, 1, INT64_MIN, INT64_MAX));
	must(timesync_open_file(path, &work.ts));
	must(unlink(path) | close(fd));
	must(timesync_get_device(work.ts, name, &work.device));
	RACE(name, "file", &work, 31, AS("ours", call_ours), AS("empty", call_empty),
	     AS("mspti", call_mspti));
	timesync_close(work.ts);
}

/* A fresh handle each time, as only the first batch has to fetch. */
static void bench_old(const char *runtime_dir, const char *name, struct work work, int span_s)
{
	double first_ns[2][9], again_ns[2][9];
	char group[128];

	work.count = MILLION;
	work.repeats = 1;
	for (size_t round = 0; round < ARRAY_SIZE(first_ns[0]); round++) {
		for (size_t is_old = 0; is_old < 2; is_old++) {
			int64_t start_ns;

			must(timesync_connect(runtime_dir, &work.ts));
			must(timesync_get_device(work.ts, name, &work.device));
			fill(&work, MILLION, is_old ? 86400 - 3601.0 * (double)round : span_s + 1,
			     span_s, 1, 0);
			start_ns = clock_ns(CLOCK_MONOTONIC);
			batch_ours(&work);
			first_ns[is_old][round] =
				(double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / MILLION;
			start_ns = clock_ns(CLOCK_MONOTONIC);
			batch_ours(&work);
			again_ns[is_old][round] =
				(double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / MILLION;
			timesync_close(work.ts);
		}
	}
	SET_TEXT(group, "%s/over %d s", name, span_s);
	print_median(group, "recent", first_ns[0], ARRAY_SIZE(first_ns[0]));
	print_median(group, "old", first_ns[1], ARRAY_SIZE(first_ns[1]));
	print_median(group, "old again", again_ns[1], ARRAY_SIZE(again_ns[1]));
}

static void *touched_array(size_t count)
{
	void *array = malloc(count * sizeof(uint64_t));

	if (!array)
		abort();
	return memset(array, 1, count * sizeof(uint64_t));
}

int main(int argc, char **argv)
{
	struct work work = { .ticks = touched_array(LARGE),
			     .ns = touched_array(LARGE),
			     .times_ns = touched_array(SMALL),
			     .earliest_ns = touched_array(SMALL),
			     .latest_ns = touched_array(SMALL) };

	must(timesync_connect(argv[1], &work.ts));
	/* First, since mspti's mutex is at its cheapest until the process has had a second thread.
	 */
	bench_turns(work, 8);
	bench_turns(work, MOST_DEVICES);
	for (int i = 2; i < argc; i++) {
		must(timesync_get_device(work.ts, argv[i], &work.device));
		bench_patterns(argv[i], work);
		bench_recent(argv[i], work);
	}
	bench_file(argv[2], work);
	for (int i = 2; i < argc; i++) {
		must(timesync_get_device(work.ts, argv[i], &work.device));
		bench_two_threads(argv[i], work);
	}
	bench_old(argv[1], argv[2], work, 3600);
	bench_socket(argv[1], argv[2]);
	timesync_close(work.ts);
	free(work.ticks);
	free(work.ns);
	free(work.times_ns);
	free(work.earliest_ns);
	free(work.latest_ns);
	return EXIT_SUCCESS;
}
