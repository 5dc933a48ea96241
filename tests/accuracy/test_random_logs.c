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

static struct timesync *fit(const struct world *world, struct reading_log *log, int fd)
{
	const struct timesync_host_info host = { .utc_error_ns = -1 };
	const struct timesync_device_info device = { .name = "dut",
						     .nominal_hz = world->hz,
						     .bits = world->bits };
	struct log_fit_report report;
	struct file_writer *writer;
	struct timesync *ts = NULL;
	char path[32];
	int r;

	assert_int_equal(file_writer_new(fd, &host, &writer), 0);
	r = log_fit(log, &device, writer, &report);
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
		trace(log, &report);
	file_writer_free(writer);
	return ts;
}

/* Half lie close to an event or a burst. A mixed world's ends may lie outside its history. */
static int64_t pick_moment_ns(struct world *world)
{
	size_t burst = random_below(&world->random, world->burst_count - 1);
	int64_t from_ns = world->bursts_ns[burst], ns = from_ns;
	int64_t distance_ns =
		(int64_t)pow(4 * (double)world->period_ns, random_fraction(&world->random));
	uint64_t kind = random_below(&world->random, 4);
	size_t unasked = world->plan == WORLD_MIXED ? 3 : 0;

	if (kind == 0 && world->event_count) {
		const struct world_event *event = &world->events[burst % world->event_count];

		ns = random_below(&world->random, 2) ? event->from_ns : event->until_ns;
	}
	ns += random_below(&world->random, 2) ? distance_ns : -distance_ns;
	if (kind > 1)
		ns = from_ns +
		     (int64_t)random_below(&world->random,
					   (uint64_t)(world->bursts_ns[burst + 1] - from_ns));
	return CLAMP(ns, MAX(world->bursts_ns[unasked], world->looks_ns[world->burst_size]),
		     world->bursts_ns[world->burst_count - 1 - unasked]);
}

/* Returns false for a wrong answer. */
static bool ask(struct world *world, const struct reading_log *log, struct timesync_device *device,
		uint64_t seed, struct counts *counts)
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
	excuse = find_excuse(&(struct miss){ world, log, device, moment_ns, query.flags, time });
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

static void try_log(enum world_plan plan, uint64_t seed, struct counts *counts)
{
	static struct world world;
	int fd = memfd_create("calibration", MFD_CLOEXEC);
	struct timesync_device *device;
	struct reading_log log;
	struct timesync *ts;
	uint64_t refused = counts->calm_refused;
	bool is_right = true;

	world_make(&world, plan, seed);
	log = (struct reading_log){ .mask = counter_mask(world.bits), .nominal_hz = world.hz };
	world_write_log(&world, &log);
	ts = fit(&world, &log, fd);
	counts->logs++;
	counts->refused_logs += !ts;
	if (ts)
		assert_int_equal(timesync_get_device(ts, "dut", &device), 0);
	for (size_t i = 0; ts && is_right && i < MOMENTS; i++)
		is_right = ask(&world, &log, device, seed, counts);
	counts->wrong_logs += !is_right;
	if ((!ts || counts->calm_refused > refused) && getenv("TIMESYNC_TEST_TRACE")) {
		print_message("# refused in seed %" PRIu64 ": %s\n", seed,
			      ts ? "stamps" : "the log");
		world_describe(&world);
	}
	timesync_close(ts);
	reading_log_free(&log);
	close(fd);
}

static void try_logs(enum world_plan plan)
{
	const char *text = getenv("TIMESYNC_TEST_LOGS");
	uint64_t count = text ? strtoull(text, NULL, 0) : DEFAULT_LOGS, seed = test_seed();
	struct counts counts = { 0 };

	for (uint64_t i = 0; i < count; i++)
		try_log(plan, seed + i, &counts);
	print_message("# of %" PRIu64 " logs %" PRIu64 " were refused; of %" PRIu64
		      " stamps away from events, %" PRIu64 "\n",
		      counts.logs, counts.refused_logs, counts.calm, counts.calm_refused);
	print_message("# misses excused by a second truth: %" PRIu64 " ran straight, %" PRIu64
		      " only rose, %" PRIu64 " had a step come otherwise, %" PRIu64
		      " came from elsewhere\n",
		      counts.excused[EXCUSE_STRAIGHT_LINE], counts.excused[EXCUSE_ONLY_ROSE],
		      counts.excused[EXCUSE_STEP_CAME_OTHERWISE],
		      counts.excused[EXCUSE_FROM_ELSEWHERE]);
	assert_int_equal(counts.wrong_logs, 0);
	assert_true(counts.refused_logs <= counts.logs / 100);
	assert_true(counts.calm_refused <= counts.calm / 200);
}

static void test_no_answer_is_wrong_and_few_are_refused(void **state)
{
	try_logs(WORLD_MIXED);
}

static void test_a_dip_is_bounded_anywhere_in_a_log(void **state)
{
	try_logs(WORLD_ONE_DIP);
}

static void test_a_sleeping_counter_may_restart_often(void **state)
{
	try_logs(WORLD_MANY_RESTARTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_answer_is_wrong_and_few_are_refused),
		cmocka_unit_test(test_a_dip_is_bounded_anywhere_in_a_log),
		cmocka_unit_test(test_a_sleeping_counter_may_restart_often),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
