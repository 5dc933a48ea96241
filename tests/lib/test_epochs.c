/* What describes an epoch, the candidates of a refusal, and what a file knows of the rest. */
#include <fcntl.h>
#include <unistd.h>

#include "rig.h"
#include "lib/client/export.h"

#define TICKS_PER_S UINT64_C(50000000)

/* Each runs for @s seconds from zero, after a gap of one. */
static void run_epochs(struct rig *rig, size_t count, size_t s)
{
	for (size_t i = 0; i < count; i++) {
		rig_advance(rig, NS_PER_S);
		rig_reset(rig, 0);
		rig->next.epoch -= rig->count == 0;
		rig_knot(rig);
		rig_run(rig, s);
	}
}

static struct timesync_device *open_file(const struct rig *rig, struct timesync **ts)
{
	struct timesync_device *device = NULL;

	assert_int_equal(timesync_open_file(rig->file_path, ts), 0);
	assert_int_equal(timesync_get_device(*ts, "dut", &device), 0);
	return device;
}

static void test_an_epoch_keeps_its_rate_width_and_step(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *devices[2];
	struct timesync_epoch_info epoch;
	struct timesync *ts;

	run_epochs(rig, 1, 10);
	publisher_describe(rig->page, &(struct timesync_device_info){
					      .name = "dut", .nominal_hz = 25e6, .step_ticks = 4 });
	rig->hz = 25e6;
	rig->next.bits = 32;
	run_epochs(rig, 1, 5);
	assert_int_equal(rig_export(rig, INT64_MIN, INT64_MAX), 0);
	devices[0] = rig_device(rig);
	devices[1] = open_file(rig, &ts);
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		assert_int_equal(timesync_describe_epoch(devices[i], 1, &epoch), 0);
		assert_true(epoch.nominal_hz == 50e6 && epoch.bits == 64 && epoch.step_ticks == 1);
		assert_int_equal(epoch.last_ticks, 10 * TICKS_PER_S);
		assert_int_equal(epoch.first_ns, rig->knots[0].realtime_ns);
		assert_int_equal(epoch.last_ns, rig->knots[10].realtime_ns);
		assert_int_equal(timesync_describe_epoch(devices[i], 0, &epoch), 0);
		assert_true(epoch.nominal_hz == 25e6 && epoch.bits == 32 && epoch.step_ticks == 4);
		assert_int_equal(timesync_describe_epoch(devices[i], 3, &epoch), -ERANGE);
	}
	rig->page->oldest = 12;
	assert_int_equal(timesync_describe_epoch(devices[0], 1, &epoch), -ENODATA);
	timesync_close(ts);
}

static void test_candidates_name_each_place(void **state)
{
	struct rig *rig = *state;
	struct timesync_candidate found[5];
	size_t count;

	run_epochs(rig, 2, 30);
	rig_advance(rig, 100 * NS_PER_S);
	rig->next.bits = 32;
	run_epochs(rig, 1, 200);
	rig->page->oldest = 35;
	assert_int_equal(timesync_list_candidates(rig_device(rig), 20 * TICKS_PER_S, &ANY_EPOCH,
						  found, 5, &count),
			 0);
	assert_int_equal(count, 4);
	assert_true(found[0].kind == TIMESYNC_CANDIDATE_WATCHED && found[0].epoch == 3 &&
		    found[0].count == 3);
	assert_int_equal(found[0].first_ns, rig->knots[82].realtime_ns);
	assert_int_equal(found[0].last_ns,
			 rig->knots[82].realtime_ns + 2 * 20 * (INT64_C(1) << 32));
	assert_true(found[1].kind == TIMESYNC_CANDIDATE_UNWATCHED && found[1].epoch == 0);
	assert_int_equal(found[1].first_ns, rig->knots[61].realtime_ns);
	assert_int_equal(found[1].last_ns, rig->knots[62].realtime_ns);
	assert_true(found[2].kind == TIMESYNC_CANDIDATE_WATCHED && found[2].epoch == 2);
	assert_int_equal(found[2].first_ns, rig->knots[51].realtime_ns);
	assert_true(found[3].kind == TIMESYNC_CANDIDATE_GONE && found[3].first_ns == INT64_MIN);

	assert_int_equal(timesync_list_candidates(rig_device(rig), 20 * TICKS_PER_S,
						  &QUERY(.epoch = 2), NULL, 0, &count),
			 0);
	assert_int_equal(count, 1);
}

static void test_a_candidate_that_aged_out_has_about_its_own_time(void **state)
{
	struct rig *rig = *state;
	struct timesync_candidate found;
	size_t count;

	run_epochs(rig, 1, 100);
	rig->page->oldest = 80;
	assert_int_equal(timesync_list_candidates(rig_device(rig), 20 * TICKS_PER_S, &ANY_EPOCH,
						  &found, 1, &count),
			 0);
	assert_true(count == 1 && found.kind == TIMESYNC_CANDIDATE_GONE);
	assert_int_equal(found.first_ns, rig->knots[20].realtime_ns);
}

static void test_an_export_of_a_part_refuses_what_the_whole_does(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device;
	struct timesync *ts;

	run_epochs(rig, 1, 20);
	run_epochs(rig, 1, 100);
	run_epochs(rig, 1, 30);
	for (size_t end = 100; end <= 121; end += 21) {
		assert_int_equal(rig_export(rig, rig->knots[25].realtime_ns,
					    rig->knots[end].realtime_ns - 1),
				 0);
		device = open_file(rig, &ts);
		assert_int_equal(error_of(device, 10 * TICKS_PER_S, DEFAULTS), -ENOTUNIQ);
		assert_int_equal(error_of(device, 25 * TICKS_PER_S, DEFAULTS), -ENOTUNIQ);
		assert_int_equal(time_of(device, 50 * TICKS_PER_S, DEFAULTS).ns,
				 rig->knots[71].realtime_ns);
		assert_int_equal(
			time_of(device, 10 * TICKS_PER_S, NEAR(rig->knots[32].realtime_ns)).epoch,
			2);
		timesync_close(ts);
	}
}

static void test_a_job_s_file_answers_for_the_job_alone(void **state)
{
	struct rig *rig = *state;
	int fd = open(rig->file_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct timesync_device *device;
	struct timesync *ts;

	rig->next.bits = 32;
	run_epochs(rig, 3, 300);
	assert_int_equal(export_job_stretch(rig->ts, fd, NULL, 0, rig->knots[400].realtime_ns,
					    rig->knots[460].realtime_ns),
			 0);
	close(fd);
	device = open_file(rig, &ts);
	for (size_t i = 400; i <= 460; i += 60)
		assert_int_equal(time_of(device, (uint32_t)rig->knots[i].ticks, DEFAULTS).ns,
				 rig->knots[i].realtime_ns);
	timesync_close(ts);
}

static void test_a_restart_since_the_last_knot_competes_once_nobody_watches(void **state)
{
	struct rig *rig = *state;

	run_epochs(rig, 1, 100);
	rig_advance(rig, 5 * NS_PER_S);
	time_of(rig_device(rig), 2 * TICKS_PER_S, ANY_EPOCH);
	publisher_withhold(rig->page, true);
	assert_int_equal(error_of(rig_device(rig), 2 * TICKS_PER_S, ANY_EPOCH), -ENOTUNIQ);
	time_of(rig_device(rig), 50 * TICKS_PER_S, ANY_EPOCH);
	rig_advance(rig, 50 * NS_PER_S);
	assert_int_equal(error_of(rig_device(rig), 50 * TICKS_PER_S, ANY_EPOCH), -ENOTUNIQ);
	assert_int_equal(error_of(rig_device(rig), 50 * TICKS_PER_S, NEAR(rig->next.realtime_ns)),
			 -ENOTUNIQ);
	time_of(rig_device(rig), 50 * TICKS_PER_S, QUERY(.epoch = 1));
}

static void test_recent_ticks_need_no_daemon_after_other_epochs(void **state)
{
	struct rig *rig = *state;

	run_epochs(rig, 3, 20);
	run_epochs(rig, 1, 20000);
	rig->store_error = -ECONNREFUSED;
	time_of(rig_device(rig), rig->knots[19000].ticks, ANY_EPOCH);
	time_of(rig_device(rig), rig->knots[19000].ticks, NEAR(rig->next.realtime_ns));
	assert_int_equal(rig->fetches, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_an_epoch_keeps_its_rate_width_and_step),
		RIG_TEST(test_candidates_name_each_place),
		RIG_TEST(test_a_candidate_that_aged_out_has_about_its_own_time),
		RIG_TEST(test_an_export_of_a_part_refuses_what_the_whole_does),
		RIG_TEST(test_a_job_s_file_answers_for_the_job_alone),
		RIG_TEST(test_a_restart_since_the_last_knot_competes_once_nobody_watches),
		RIG_TEST(test_recent_ticks_need_no_daemon_after_other_epochs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
