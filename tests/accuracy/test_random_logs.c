/* `fit` on random logs, in process: every answer holds the truth, and few are refused. */
#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "cli/fit/log_fit.h"
#include "log_excuses.h"

#define DEFAULT_LOGS 500
#define MOMENTS 200

struct counts {
	uint64_t logs, refused_logs, wrong_logs, calm, calm_refused;
	uint64_t excused[EXCUSES];
};

static void trace(const struct reading_log *log, const struct log_fit_report *report)
{
	for (const struct log_burst *burst = log->bursts; burst < log->bursts + log->burst_count;
	     burst++)
		print_message("# %.6f s: %" PRIu64 ", %u knots%s%s\n",
			      (double)(log->readings[burst->first].before_ns - WORLD_START_NS) /
				      1e9,
			      log->readings[burst->first].ticks, burst->knots,
			      burst->is_unsteady ? ", unsteady" : "",
			      burst->false_since_pass ? ", false" : "");
	print_message("# %" PRIu64 " knots, %u epochs, wander %u; %s%s\n", report->knots,
		      report->device.epoch, report->device.wander_ppb, report->device.problem,
		      report->refusal);
}

static struct timesync *fit(struct world *world, int fd)
{
	const struct timesync_host_info host = { .utc_error_ns = -1 };
	const struct timesync_device_info device = { .name = "dut",
						     .nominal_hz = world->hz,
						     .bits = world->bits };
	struct reading_log log = { .mask = counter_mask(world->bits), .nominal_hz = world->hz };
	struct log_fit_report report;
	struct file_writer *writer;
	struct timesync *ts = NULL;
	char path[32];
	int r;

	world_write_log(world, &log);
	assert_int_equal(file_writer_new(fd, &host, &writer), 0);
	r = log_fit(&log, &device, writer, &report);
	if (r == 0) {
		assert_int_equal(
			file_writer_end_device(writer, &report.device, 0, !report.predicts), 0);
		assert_int_equal(file_writer_finish(writer), 0);
		SET_TEXT(path, "/proc/self/fd/%d", fd);
		assert_int_equal(timesync_open_file(path, &ts), 0);
	} else {
		assert_int_equal(r, -EDOM);
	}
	if (getenv("TIMESYNC_TEST_TRACE"))
		trace(&log, &report);
	file_writer_free(writer);
	reading_log_free(&log);
	return ts;
}

/* Half lie close to an event or a burst. None lies where the history may not yet or no longer
 * reach. */
static int64_t pick_moment_ns(struct world *world)
{
	size_t burst = random_below(&world->random, world->burst_count - 1);
	int64_t from_ns = world->bursts_ns[burst], ns = from_ns;
	int64_t distance_ns =
		(int64_t)pow(4 * (double)world->period_ns, random_fraction(&world->random));
	uint64_t kind = random_below(&world->random, 4);

	if (kind == 0 && world->event_count) {
		const struct world_event *event = &world->events[burst % world->event_count];

		ns = random_below(&world->random, 2) ? event->from_ns : event->until_ns;
	}
	ns += random_below(&world->random, 2) ? distance_ns : -distance_ns;
	if (kind > 1)
		ns = from_ns +
		     (int64_t)random_below(&world->random,
					   (uint64_t)(world->bursts_ns[burst + 1] - from_ns));
	return CLAMP(ns, world->bursts_ns[3], world->bursts_ns[world->burst_count - 4]);
}

/* Returns false for a wrong answer. */
static bool ask(struct world *world, struct timesync_device *device, uint64_t seed,
		struct counts *counts)
{
	int64_t moment_ns = pick_moment_ns(world), truth_ns = world_wall_ns(world, moment_ns);
	struct timesync_query query = { .flags =
						random_below(&world->random, 4) ? TIMESYNC_NEAR : 0,
					.near_ns = truth_ns };
	struct timesync_time time;
	enum excuse excuse;
	int r = timesync_convert(device, world_ticks(world, moment_ns), &query, &time);

	if (query.flags && world_is_calm(world, moment_ns)) {
		counts->calm++;
		counts->calm_refused += r < 0;
	}
	if (r < 0 || (time.earliest_ns <= truth_ns && truth_ns <= time.latest_ns))
		return true;
	excuse = find_excuse(world, device, moment_ns, query.flags, &time);
	counts->excused[excuse]++;
	if (excuse != EXCUSE_NONE && !getenv("TIMESYNC_TEST_TRACE"))
		return true;
	print_message("# seed %" PRIu64 ", at %.9f s, flags %#x, epoch %" PRIu32
		      ", %s: the truth is outside [%+" PRId64 ", %+" PRId64 "] ns of itself\n",
		      seed, (double)moment_ns / 1e9, query.flags, time.epoch,
		      time.settled ? "settled" : "provisional", time.earliest_ns - truth_ns,
		      time.latest_ns - truth_ns);
	world_describe(world);
	return excuse != EXCUSE_NONE;
}

static void try_log(uint64_t seed, struct counts *counts)
{
	static struct world world;
	int fd = memfd_create("calibration", MFD_CLOEXEC);
	struct timesync_device *device;
	struct timesync *ts;
	bool is_right = true;

	world_make(&world, seed);
	ts = fit(&world, fd);
	counts->logs++;
	counts->refused_logs += !ts;
	if (ts)
		assert_int_equal(timesync_get_device(ts, "dut", &device), 0);
	for (size_t i = 0; ts && is_right && i < MOMENTS; i++)
		is_right = ask(&world, device, seed, counts);
	counts->wrong_logs += !is_right;
	timesync_close(ts);
	close(fd);
}

static void test_no_answer_is_wrong_and_few_are_refused(void **state)
{
	const char *text = getenv("TIMESYNC_TEST_LOGS");
	uint64_t count = text ? strtoull(text, NULL, 0) : DEFAULT_LOGS, seed = test_seed();
	struct counts counts = { 0 };

	for (uint64_t i = 0; i < count; i++)
		try_log(seed + i, &counts);
	print_message("# of %" PRIu64 " logs %" PRIu64 " were refused; of %" PRIu64
		      " stamps away from events, %" PRIu64 "\n",
		      counts.logs, counts.refused_logs, counts.calm, counts.calm_refused);
	print_message("# misses excused: %" PRIu64 " below the noise, %" PRIu64
		      " false under order, %" PRIu64 " hidden by a wrap, %" PRIu64
		      " provisional past a step\n",
		      counts.excused[EXCUSE_BELOW_NOISE], counts.excused[EXCUSE_FALSE_UNDER_ORDER],
		      counts.excused[EXCUSE_HIDDEN_BY_WRAP],
		      counts.excused[EXCUSE_PROVISIONAL_STEP]);
	assert_int_equal(counts.wrong_logs, 0);
	assert_true(counts.refused_logs <= counts.logs / 100);
	assert_true(counts.calm_refused <= counts.calm / 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_answer_is_wrong_and_few_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
