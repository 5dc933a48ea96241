/* The agent driver against the stand-in board, whose true time is known. */
#include "check.h"
#include "drivers/agent/spans.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define NS_PER_TICK 10

static struct rig {
	char folder[32], port[64], text[256];
	pid_t board;
	FILE *answers;
	const struct counter_driver *driver;
	struct device_spec spec;
	struct counter_traits traits;
	struct counter *counter;
	struct problem problem;
	size_t span_count;
	uint64_t lost_count;
	uint64_t last_id;
	struct counter_span last_span;
} rig;

static void take_span(void *context, const struct counter_span *span)
{
	rig.span_count++;
	rig.last_id = span->id;
	rig.last_span = *span;
}

static void take_text(void *context, uint8_t byte)
{
	size_t length = strlen(rig.text);

	if (length + 1 < sizeof(rig.text))
		rig.text[length] = (char)byte;
}

static void take_loss(void *context, uint64_t count)
{
	rig.lost_count += count;
}

static const struct counter_listener listener = { .on_span = take_span,
						  .on_spans_lost = take_loss,
						  .on_text = take_text };

static int64_t await_answer(void)
{
	char line[256];

	assert_non_null(fgets(line, sizeof(line), rig.answers));
	return strtoll(line, NULL, 10);
}

static int64_t tell(const char *command)
{
	dprintf(fileno(rig.answers), "%s\n", command);
	return await_answer();
}

static int open_counter(void)
{
	rig.traits = (struct counter_traits){ 0 };
	rig.counter = NULL;
	return rig.driver->open(&rig.spec, &(struct counter_address){ 0 }, &listener, &rig.traits,
				&rig.counter, &rig.problem);
}

static void reopen(void)
{
	rig.driver->close(rig.counter);
	assert_int_equal(open_counter(), 0);
}

static void start_board(char *first_option, char *second_option, const char *spec_options)
{
	char program[PATH_MAX], text[256];
	int ends[2];

	SET_TEXT(program, "%s/tests/agents/standin-board", getenv("TIMESYNC_BUILD_DIR") ?: "build");
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	rig.board = fork();
	if (!rig.board) {
		dup2(ends[1], STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		execl(program, program, rig.port, first_option, second_option, NULL);
		_exit(127);
	}
	close(ends[1]);
	rig.answers = fdopen(ends[0], "r");
	await_answer();
	SET_TEXT(text, "agent:path=%s%s", rig.port, spec_options);
	assert_int_equal(spec_parse(text, &rig.spec, &rig.problem), 0);
}

static void stop_board(void)
{
	if (rig.answers) {
		(void)fclose(rig.answers);
		waitpid(rig.board, NULL, 0);
	}
	rig.answers = NULL;
}

/* The first result other than -EAGAIN. */
static int read_patiently(struct timesync_reading *reading)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 30 * NS_PER_S;
	int r;

	while ((r = rig.driver->read(rig.counter, reading, &rig.problem)) == -EAGAIN)
		assert_true(clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	return r;
}

/* Does what the daemon does, until there is a reading. */
static struct timesync_reading take_reading(void)
{
	struct timesync_reading reading;
	int r;

	if (!rig.counter)
		assert_int_equal(open_counter(), 0);
	while ((r = read_patiently(&reading)) == -ECONNRESET)
		rig.driver->reopen(rig.counter, &rig.traits);
	assert_int_equal(r, 0);
	return reading;
}

/* Returns the narrowest bracket. */
static int64_t check_brackets(int count)
{
	int64_t origin_ns = tell("origin");
	int64_t narrowest_ns = INT64_MAX;

	for (int i = 0; i < count; i++) {
		struct timesync_reading reading = take_reading();
		int64_t first_ns = clock_ns(CLOCK_REALTIME);
		int64_t age_ns = clock_ns(CLOCK_MONOTONIC_RAW) - origin_ns -
				 (int64_t)reading.ticks * NS_PER_TICK;
		int64_t last_ns = clock_ns(CLOCK_REALTIME);
		int64_t slew_ns = age_ns / 1000 + NS_PER_TICK;

		assert_between(first_ns - age_ns,
			       reading.before_ns - (last_ns - first_ns) - slew_ns,
			       reading.after_ns + slew_ns);
		narrowest_ns = MIN(narrowest_ns, reading.after_ns - reading.before_ns);
	}
	return narrowest_ns;
}

static int set_up(void **state)
{
	rig = (struct rig){ .folder = "/tmp/timesync-XXXXXX", .driver = driver_find("agent") };
	assert_non_null(mkdtemp(rig.folder));
	SET_TEXT(rig.port, "%s/port", rig.folder);
	return 0;
}

static int tear_down(void **state)
{
	if (rig.counter)
		rig.driver->close(rig.counter);
	stop_board();
	return rmdir(rig.folder);
}

static void test_the_time_on_a_real_wire_is_taken_out(void **state)
{
	const int64_t request_on_wire_ns = 11 * 10 * NS_PER_S / 4800;
	int tries = 0;

	start_board("--pty", "--baud=4800", ",baud=4800");
	take_reading();
	/* On a busy machine the driver may fail to see the wire, and then rightly leaves it in. */
	while (!strstr(rig.traits.detail, "taken out") && ++tries < 20)
		reopen();
	assert_between(check_brackets(10), 0, request_on_wire_ns);
	assert_int_equal(rig.traits.burst_readings, 3);
}

static void test_a_port_that_ignores_its_baud_rate_keeps_its_whole_bracket(void **state)
{
	start_board("--pty", NULL, ",baud=9600");
	check_brackets(200);
	assert_non_null(strstr(rig.traits.detail, "no time on the wire"));
}

static void test_noise_costs_readings_but_never_falsifies_one(void **state)
{
	start_board("--noise=200", NULL, "");
	take_reading();
	tell("say one");
	check_brackets(60);
	tell("say two");
	take_reading();
	assert_string_equal(rig.text, "one\ntwo\n");
}

static void test_a_reboot_keeps_the_connection_its_text_and_its_first_spans(void **state)
{
	struct timesync_reading reading;
	uint64_t first_boot;

	start_board(NULL, NULL, "");
	take_reading();
	first_boot = rig.traits.boot_identity;
	tell("reboot 77");
	tell("say before");
	assert_int_equal(read_patiently(&reading), -ECONNRESET);
	tell("say between");
	rig.driver->reopen(rig.counter, &rig.traits);
	assert_int_not_equal(rig.traits.boot_identity, first_boot);
	assert_int_equal(rig.span_count, 0);

	check_brackets(1);
	assert_int_equal(rig.span_count, 1);
	assert_int_equal(rig.last_id, 77);
	assert_string_equal(rig.text, "before\nbetween\n");
}

static void test_only_a_reboot_changes_the_identity_and_it_need_not_be_announced(void **state)
{
	struct timesync_reading reading;
	uint64_t first_boot;

	start_board(NULL, NULL, "");
	take_reading();
	first_boot = rig.traits.boot_identity;
	assert_true(rig.traits.restarted);
	reopen();
	take_reading();
	assert_int_equal(rig.traits.boot_identity, first_boot);
	assert_false(rig.traits.restarted);

	tell("quiet-reboot");
	assert_int_equal(read_patiently(&reading), -ECONNRESET);
	reopen();
	assert_int_not_equal(rig.traits.boot_identity, first_boot);
}

static void test_spans_of_a_boot_that_was_never_sampled_are_dropped(void **state)
{
	start_board(NULL, NULL, "");
	take_reading();
	tell("reboot 1");
	tell("reboot 2");
	take_reading();
	assert_int_equal(rig.span_count, 1);
	assert_int_equal(rig.last_id, 2);
	assert_int_equal(rig.lost_count, 1);
}

static void test_lost_spans_are_counted_even_if_none_follows(void **state)
{
	start_board(NULL, NULL, "");
	take_reading();
	tell("span 1 a");
	tell("drop 2 b");
	tell("span 3 c");
	tell("drop 4 d");
	take_reading();
	assert_int_equal(rig.span_count, 2);
	assert_int_equal(rig.lost_count, 2);
}

static void test_gaps_are_counted_when_a_reboot_comes_before_the_next_reading(void **state)
{
	start_board(NULL, NULL, "");
	take_reading();
	tell("drop 1 a");
	tell("span 2 b");
	tell("drop 3 c");
	tell("span 4 d");
	tell("reboot 5");
	take_reading();
	assert_int_equal(rig.span_count, 3);
	assert_int_equal(rig.lost_count, 2);
}

static void test_spans_that_nobody_listened_to_are_counted_and_no_others(void **state)
{
	start_board(NULL, NULL, "");
	take_reading();
	tell("span 1 a");
	while (!rig.span_count)
		assert_int_equal(rig.driver->serve(rig.counter, &rig.problem), 0);
	rig.driver->close(rig.counter);
	tell("drop 2 b");
	assert_int_equal(open_counter(), 0);
	take_reading();
	assert_int_equal(rig.lost_count, 1);
}

static void test_a_span_gets_only_counts_that_mean_what_their_names_say(void **state)
{
	static struct agent_spans spans = { .listener = &listener,
					    .events = { .selection = 2, .cycles_per_tick = 64 } };
	struct link_message message = { .count = SPAN_COUNTS + 1,
					.numbers = { 1, 0, 10, 2, 0xffffff05 } };

	assert_true(event_plan(event_cpu_by_name("cortex-m"), &(const char *){ "folded-mod-256" },
			       1, &spans.events.plan));
	agent_spans_deliver(&spans, &message);
	assert_int_equal(rig.last_span.event_count, 2);
	assert_int_equal(rig.last_span.event_counts[0], 5);
	assert_int_equal(rig.last_span.event_counts[1], 640);

	message.numbers[SPAN_SELECTION] = 1;
	agent_spans_deliver(&spans, &message);
	assert_int_equal(rig.last_span.event_count, 1);
	assert_string_equal(rig.last_span.event_names[0], "cycles");
}

static void test_a_halted_board_is_not_blamed_on_the_baud_rate(void **state)
{
	struct timesync_reading reading;

	start_board("--pty", NULL, ",baud=74880");
	take_reading();
	tell("sleep");
	assert_int_equal(rig.driver->read(rig.counter, &reading, &rig.problem), -EAGAIN);
	assert_non_null(strstr(rig.problem.text, "halted"));
	assert_null(strstr(rig.problem.text, "baud"));

	reopen();
	assert_int_equal(rig.driver->read(rig.counter, &reading, &rig.problem), -EAGAIN);
	assert_null(strstr(rig.problem.text, "baud"));
	tell("say what another rate makes of a frame");
	assert_int_equal(rig.driver->read(rig.counter, &reading, &rig.problem), -EAGAIN);
	assert_non_null(strstr(rig.problem.text, "baud"));
}

static void test_a_silent_board_stays_open_and_its_text_is_kept(void **state)
{
	struct timesync_reading reading;

	start_board("--asleep", "--no-rate", "");
	assert_int_equal(open_counter(), 0);
	assert_int_equal(rig.traits.boot_identity, 0);
	tell("say loading");
	assert_int_equal(rig.driver->read(rig.counter, &reading, &rig.problem), -EAGAIN);
	assert_non_null(strstr(rig.problem.text, "does not answer"));

	tell("wake");
	check_brackets(1);
	assert_string_equal(rig.text, "loading\n");
	assert_between((int64_t)rig.traits.nominal_hz, 20000000, 500000000);
}

static void test_a_board_that_goes_away_is_an_error_and_no_reboot(void **state)
{
	struct timesync_reading reading;

	start_board("--pty", NULL, "");
	take_reading();
	stop_board();
	assert_int_equal(read_patiently(&reading), -ENOTCONN);
	rig.driver->close(rig.counter);
	assert_int_equal(open_counter(), -ENODEV);
}

static void test_a_serial_port_is_locked_and_closing_it_leaves_dtr_up(void **state)
{
	struct counter *first;
	struct termios settings;

	start_board("--pty", NULL, "");
	take_reading();
	first = rig.counter;
	assert_int_equal(open_counter(), -EBUSY);
	rig.counter = first;
	assert_int_equal(tcgetattr(rig.driver->descriptor(first), &settings), 0);
	assert_false(settings.c_cflag & HUPCL);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_the_time_on_a_real_wire_is_taken_out),
		RIG_TEST(test_a_port_that_ignores_its_baud_rate_keeps_its_whole_bracket),
		RIG_TEST(test_noise_costs_readings_but_never_falsifies_one),
		RIG_TEST(test_a_reboot_keeps_the_connection_its_text_and_its_first_spans),
		RIG_TEST(test_only_a_reboot_changes_the_identity_and_it_need_not_be_announced),
		RIG_TEST(test_spans_of_a_boot_that_was_never_sampled_are_dropped),
		RIG_TEST(test_lost_spans_are_counted_even_if_none_follows),
		RIG_TEST(test_gaps_are_counted_when_a_reboot_comes_before_the_next_reading),
		RIG_TEST(test_spans_that_nobody_listened_to_are_counted_and_no_others),
		RIG_TEST(test_a_span_gets_only_counts_that_mean_what_their_names_say),
		RIG_TEST(test_a_halted_board_is_not_blamed_on_the_baud_rate),
		RIG_TEST(test_a_silent_board_stays_open_and_its_text_is_kept),
		RIG_TEST(test_a_board_that_goes_away_is_an_error_and_no_reboot),
		RIG_TEST(test_a_serial_port_is_locked_and_closing_it_leaves_dtr_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
