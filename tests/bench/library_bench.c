/* library_bench RUNTIME_DIR DEVICE...: times libtimesync on devices that make_history prepared. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "baselines.h"
#include "bench.h"
#include "lib/base/random.h"

#define SMALL ((size_t)4096)
#define MILLION ((size_t)1000000)
#define LARGE (10 * MILLION)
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
	bench_two_threads(name, work);

	/* Each batch has new ticks. */
	work.stride = SMALL;
	fill(&work, SMALL * REPEATS, 3500, 60, 8, 411);
	RACE(name, "interleaved", &work, 51, AS("batch", batch_ours),
	     AS("mspti batch", batch_mspti));
	fill(&work, SMALL * REPEATS, 3600, 3599, 1, 0);
	shuffle(work.ticks, SMALL * REPEATS);
	RACE(name, "shuffled", &work, 31, AS("batch", batch_ours), AS("ours", call_ours),
	     AS("mspti", call_mspti));

	work.count = LARGE;
	work.repeats = 1;
	fill(&work, LARGE, 3600, 3599, 1, 0);
	RACE(name, "large", &work, 11, AS("batch", batch_ours), AS("memcpy", batch_memcpy),
	     AS("tscns", call_tscns), AS("mspti batch", batch_mspti));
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
			     .earliest_ns = touched_array(SMALL),
			     .latest_ns = touched_array(SMALL) };

	must(timesync_connect(argv[1], &work.ts));
	for (int i = 2; i < argc; i++) {
		must(timesync_get_device(work.ts, argv[i], &work.device));
		bench_recent(argv[i], work);
	}
	bench_old(argv[1], argv[2], work, 60);
	bench_old(argv[1], argv[2], work, 3600);
	bench_socket(argv[1], argv[2]);
	timesync_close(work.ts);
	free(work.ticks);
	free(work.ns);
	free(work.earliest_ns);
	free(work.latest_ns);
	return EXIT_SUCCESS;
}
