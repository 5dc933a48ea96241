/* Calibration files: the same answers as the page, or a clear refusal. */
#include <fcntl.h>
#include <unistd.h>

#include "rig.h"
#include "lib/format/file_writer.h"

static struct timesync_device *open_exported(const struct rig *rig, struct timesync **ts)
{
	struct timesync_device *device = NULL;

	assert_int_equal(timesync_open_file(rig->file_path, ts), 0);
	assert_int_equal(timesync_get_device(*ts, "dut", &device), 0);
	return device;
}

static void test_a_file_gives_the_same_nanoseconds_and_bounds(void **state)
{
	struct rig *rig = *state;
	uint64_t seed = test_seed();
	struct timesync_device *device;
	struct timesync_host_info host;
	struct timesync *ts;
	uint64_t id;

	rig->hz = 2.9e9;
	for (int i = 0; i < 10000; i++) {
		rig->next.ticks += random_below(&seed, 1000);
		rig_run(rig, 1);
	}
	assert_int_equal(rig_export(rig, INT64_MIN, INT64_MAX), 0);
	device = open_exported(rig, &ts);
	for (int i = 0; i < 5000; i++) {
		uint64_t ticks = rig->knots[0].ticks +
				 random_below(&seed, rig->next.ticks - rig->knots[0].ticks);
		struct timesync_time live = time_of(rig_device(rig), ticks, DEFAULTS);
		struct timesync_time filed = time_of(device, ticks, DEFAULTS);

		assert_int_equal(filed.ns, live.ns);
		assert_int_equal(filed.earliest_ns, live.earliest_ns);
		assert_int_equal(filed.latest_ns, live.latest_ns);
	}
	assert_int_equal(error_of(device, rig->next.ticks + 1, DEFAULTS), -ERANGE);
	assert_int_equal(timesync_settle(device), 0);
	assert_int_equal(timesync_next_correlation_id(ts, &id), -ENOTSUP);
	assert_int_equal(timesync_describe_host(ts, &host), 0);
	assert_string_equal(host.boot_id, rig->runtime.host.boot_id);
	assert_string_equal(host.host_name, rig->runtime.host.host_name);
	timesync_close(ts);
}

static void test_a_range_covers_its_edges_and_guesses_nothing_beyond(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device;
	struct timesync *ts;

	rig_run(rig, 100);
	assert_int_equal(rig_export(rig, 0, RIG_START_NS - 1), -ERANGE);
	assert_int_equal(
		rig_export(rig, rig->knots[40].realtime_ns - 100, rig->knots[60].realtime_ns + 100),
		0);
	device = open_exported(rig, &ts);
	assert_int_equal(time_of(device, rig->knots[40].ticks - 5, DEFAULTS).ns,
			 rig->knots[40].realtime_ns - 100);
	assert_true(time_of(device, rig->knots[60].ticks + 5, DEFAULTS).settled);
	error_of(device, rig->knots[38].ticks, DEFAULTS);
	error_of(device, rig->knots[61].ticks + 1, DEFAULTS);
	timesync_close(ts);
}

static void test_any_damage_is_refused(void **state)
{
	struct rig *rig = *state;
	struct timesync *ts;
	off_t size;
	int fd;

	rig_run(rig, 3);
	assert_int_equal(rig_export(rig, INT64_MIN, INT64_MAX), 0);
	fd = open(rig->file_path, O_RDWR | O_CLOEXEC);
	size = lseek(fd, 0, SEEK_END);
	for (off_t at = 0; at < size; at++) {
		unsigned char byte, damaged;

		assert_int_equal(pread(fd, &byte, 1, at), 1);
		damaged = (unsigned char)(byte ^ 0x10);
		assert_int_equal(pwrite(fd, &damaged, 1, at), 1);
		assert_int_equal(timesync_open_file(rig->file_path, &ts),
				 at < 8	 ? -ENOEXEC :
				 at < 12 ? -EPROTONOSUPPORT :
					   -EBADMSG);
		assert_int_equal(pwrite(fd, &byte, 1, at), 1);
	}
	while (size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		assert_int_equal(timesync_open_file(rig->file_path, &ts),
				 size < 8 ? -ENOEXEC : -EBADMSG);
	}
	close(fd);
	assert_int_equal(timesync_open_file(rig->directory, &ts), -EISDIR);
}

static void test_a_file_cut_short_while_open_gives_an_error(void **state)
{
	struct rig *rig = *state;
	struct timesync_device *device;
	struct timesync *ts;

	rig_run(rig, 2000);
	assert_int_equal(rig_export(rig, INT64_MIN, INT64_MAX), 0);
	device = open_exported(rig, &ts);
	assert_int_equal(truncate(rig->file_path, 1024), 0);
	assert_int_equal(error_of(device, rig->knots[1000].ticks, DEFAULTS), -EBADMSG);
	timesync_close(ts);
}

static void test_an_unknown_section_is_skipped_and_a_missing_clock_refused(void **state)
{
	struct rig *rig = *state;
	int fd = open(rig->file_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct timesync_device_info info = { .name = "dut",
					     .missing_clocks = ~(1u << CLOCK_BOOTTIME) };
	struct timesync_device *device;
	struct file_writer *writer;
	struct timesync *ts;

	rig_run(rig, 3);
	assert_int_equal(file_writer_new(fd, &rig->runtime.host, &writer), 0);
	assert_int_equal(file_writer_add(writer, 1000, "dut", rig->knots, 40), 0);
	assert_int_equal(file_writer_add_knots(writer, rig->knots, rig->count), 0);
	assert_int_equal(file_writer_end_device(writer, &info, 0, false), 0);
	assert_int_equal(file_writer_finish(writer), 0);
	file_writer_free(writer);
	close(fd);
	device = open_exported(rig, &ts);
	assert_int_equal(time_of(device, rig->next.ticks, QUERY(.clock = CLOCK_BOOTTIME)).ns,
			 rig->next.boottime_ns);
	assert_int_equal(error_of(device, rig->next.ticks, DEFAULTS), -ENOTSUP);
	timesync_close(ts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_a_file_gives_the_same_nanoseconds_and_bounds),
		RIG_TEST(test_a_range_covers_its_edges_and_guesses_nothing_beyond),
		RIG_TEST(test_an_unknown_section_is_skipped_and_a_missing_clock_refused),
		RIG_TEST(test_any_damage_is_refused),
		RIG_TEST(test_a_file_cut_short_while_open_gives_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
