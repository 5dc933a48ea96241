/*
 * A client that works until its input ends, while the daemon is killed under it. The ticks of "dut"
 * are CLOCK_MONOTONIC_RAW, so it knows the truth. It prints what it was promised:
 *
 *   answer TICKS NS EARLIEST LATEST | id ID | mark ID
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "timesync.h"
#include "lib/base/random.h"
#include "lib/base/util.h"

#define MOST_ANSWERS 20000

static struct timesync *ts;
static struct timesync_device *dut;
static atomic_bool is_over;

static struct {
	uint64_t ticks;
	struct timesync_time time;
} answers[MOST_ANSWERS];
static atomic_size_t answer_count;

static void require(bool condition, const char *promise, uint64_t value)
{
	if (condition)
		return;
	(void)fprintf(stderr, "broken: %s (%" PRId64 ")\n", promise, (int64_t)value);
	_exit(EXIT_FAILURE);
}

/* A daemon that is killed again and again as it starts may outlast the library's patience. */
static bool has_worked(int r)
{
	require(r == 0 || r == -ECONNREFUSED || r == -ETIMEDOUT, "calls ride through", (uint64_t)r);
	return r == 0;
}

static uint64_t ticks_now(void)
{
	return (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
}

static void check_present(void)
{
	const struct timesync_query raw = { .clock = CLOCK_MONOTONIC_RAW };
	uint64_t ticks = ticks_now();
	struct timesync_time time;
	int r = timesync_convert(dut, ticks, &raw, &time);

	require(r == 0 || r == -ESTALE || r == -EAGAIN, "the present converts", (uint64_t)r);
	require(r < 0 || (time.earliest_ns <= (int64_t)ticks && (int64_t)ticks <= time.latest_ns),
		"the bounds hold the truth", ticks);
}

static void check_past(size_t index)
{
	const struct timesync_time *first = &answers[index].time;
	struct timesync_time time;

	require(timesync_convert(dut, answers[index].ticks, NULL, &time) == 0 && time.settled &&
			time.ns == first->ns && time.earliest_ns == first->earliest_ns &&
			time.latest_ns == first->latest_ns,
		"a settled answer is final", answers[index].ticks);
}

static void *read_page(void *unused)
{
	uint64_t random = 1;

	for (; !is_over; usleep(100)) {
		for (int i = 0; i < 100 && answer_count; i++) {
			check_present();
			check_past(random_next(&random) % answer_count);
		}
	}
	return NULL;
}

static void *settle(void *unused)
{
	while (!is_over && answer_count < MOST_ANSWERS) {
		uint64_t ticks = answers[answer_count].ticks = ticks_now();
		struct timesync_time *time = &answers[answer_count].time;

		if (!has_worked(timesync_settle(dut)))
			continue;
		require(timesync_convert(dut, ticks, NULL, time) == 0 && time->settled,
			"a settle settles", ticks);
		printf("answer %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", ticks, time->ns,
		       time->earliest_ns, time->latest_ns);
		answer_count++;
	}
	return NULL;
}

/* Each new handle takes a new lease. */
static void *take_ids(void *unused)
{
	for (; !is_over; usleep(5000)) {
		struct timesync *own;
		uint64_t id;

		require(timesync_connect(NULL, &own) == 0, "the pages outlive the daemon", 0);
		if (has_worked(timesync_next_correlation_id(own, &id))) {
			printf("id %" PRIu64 "\n", id);
			if (answer_count && has_worked(timesync_record_mark(
						    dut, id, answers[0].ticks, NULL, "witness")))
				printf("mark %" PRIu64 "\n", id);
		}
		timesync_close(own);
	}
	return NULL;
}

int main(void)
{
	void *(*const jobs[])(void *) = { read_page, settle, take_ids, take_ids };
	pthread_t threads[ARRAY_SIZE(jobs)];

	setlinebuf(stdout);
	require(timesync_connect(NULL, &ts) == 0 && timesync_get_device(ts, "dut", &dut) == 0,
		"the device is there", 0);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		require(pthread_create(&threads[i], NULL, jobs[i], NULL) == 0, "threads start", i);
	(void)getchar();
	is_over = true;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		pthread_join(threads[i], NULL);
	timesync_close(ts);
	return 0;
}
