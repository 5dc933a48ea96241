/* `timesync push`: hands the daemon the readings that a script prints, as they come. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/fit/table.h"
#include "cli/io/format.h"
#include "commands.h"

/* A longer pause ends a burst, as in `fit`. */
#define MOST_PAUSE_NS (5 * NS_PER_MS)
/* The daemon has no use for more bursts than this, so of a quicker stream it gets the latest. */
#define LEAST_INTERVAL_NS (100 * NS_PER_MS)
/* After this the daemon would refuse the burst in hand anyway. */
#define STOP_WAIT_S 5

struct push {
	struct table_options options;
	struct data_source data_source;
	struct input *input;
	struct timesync_device *device;

	struct timesync_reading burst[TIMESYNC_MAX_BURST];
	size_t burst_count;
	uint64_t burst_line;
	int64_t due_ns; /* on CLOCK_MONOTONIC */
	uint64_t pushed_readings;
	int error; /* of the latest burst, so that a run of the same is reported once */
	char problem[TIMESYNC_TEXT_SIZE]; /* why the device is failing, likewise; or empty */
};

static volatile sig_atomic_t holds_burst, stop_signal;

static void stop_if_asked(int unused)
{
	if (!stop_signal)
		return;
	(void)signal(stop_signal, SIG_DFL);
	(void)raise(stop_signal);
}

/* A burst in hand settles the stamps before it, so it is sent first. */
static void on_stop_signal(int number)
{
	stop_signal = number;
	if (!holds_burst)
		stop_if_asked(0);
	(void)signal(SIGALRM, stop_if_asked);
	alarm(STOP_WAIT_S);
}

static void catch_stop_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (signal(numbers[i], SIG_IGN) != SIG_IGN)
			(void)signal(numbers[i], on_stop_signal);
}

static int register_counter(struct push *push)
{
	return timesync_register_counter(push->data_source.ts, &push->options.counter,
					 &push->device);
}

static void warn_of_lost_burst(const struct push *push, int error)
{
	const int64_t age_ns = clock_ns(CLOCK_REALTIME) - push->burst[0].before_ns;
	char cause[TIMESYNC_TEXT_SIZE];

	if (error == -EINVAL && age_ns < 0)
		SET_TEXT(cause, "they are %s ahead of this host's wall clock", DURATION(-age_ns));
	else if (error == -EINVAL)
		SET_TEXT(cause,
			 "they are %s old; flush each line as it is written, or "
			 "for a saved log use 'timesync fit'",
			 DURATION(age_ns));
	else if (error == -EPERM)
		SET_TEXT(cause, "the device is released, or no longer yours");
	else
		SET_TEXT(cause, "%s", data_source_strerror(&push->data_source, error));
	report_warning("readings from line %" PRIu64 " on are left out: %s", push->burst_line,
		       cause);
}

/* The daemon takes readings that it can make no use of, and says why in the device's state. */
static void warn_if_failing(struct push *push)
{
	struct timesync_device_info info;

	if (timesync_describe_device(push->device, &info) < 0)
		return;
	if (info.state != TIMESYNC_STATE_FAILING)
		info.problem[0] = '\0';
	else if (strcmp(info.problem, push->problem) != 0)
		report_warning("%s is failing from line %" PRIu64 " on: %s", info.name,
			       push->burst_line, info.problem);
	SET_TEXT(push->problem, "%s", info.problem);
}

/* No failure ends the command: the daemon may come back, and the next readings be in time. */
static void send_burst(struct push *push)
{
	int r = timesync_push_readings(push->device, push->burst, push->burst_count);

	/* The daemon forgets a name that has long been silent. */
	if (r == -ENODEV && (r = register_counter(push)) == 0)
		r = timesync_push_readings(push->device, push->burst, push->burst_count);
	push->due_ns = r == 0 || r == -EBUSY ? clock_ns(CLOCK_MONOTONIC) + LEAST_INTERVAL_NS : 0;
	/* It is tried again, unless a newer one comes first. */
	if (r == -EBUSY)
		return;
	if (r < 0 && r != push->error)
		warn_of_lost_burst(push, r);
	if (r == 0)
		warn_if_failing(push);
	push->pushed_readings += r == 0 ? push->burst_count : 0;
	push->error = r;
	push->burst_count = 0;
	holds_burst = false;
	stop_if_asked(0);
}

static void send_unless_more_comes(void *context)
{
	struct push *push = context;

	while (push->burst_count) {
		const struct timespec patience = timespec_from_ns(
			MAX(push->due_ns - clock_ns(CLOCK_MONOTONIC), MOST_PAUSE_NS));

		if (ppoll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, &patience, NULL) > 0)
			return;
		send_burst(push);
	}
}

static bool joins_burst(const struct push *push, const struct timesync_reading *reading)
{
	const struct timesync_reading *last = &push->burst[push->burst_count - 1];

	return push->burst_count < TIMESYNC_MAX_BURST && reading->before_ns >= last->before_ns &&
	       reading->before_ns - last->after_ns <= MOST_PAUSE_NS &&
	       last->before_ns - push->burst[0].before_ns < LEAST_INTERVAL_NS;
}

static void add_row(struct push *push, const struct table_row *row)
{
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	struct timesync_reading reading = row->reading;

	/* The wall clock was stepped back during the read. */
	if (reading.after_ns < reading.before_ns)
		return;
	/* However coarse its times are, a reading was taken before it came here. */
	if (reading.before_ns <= now_ns)
		reading.after_ns = MIN(reading.after_ns, now_ns);
	if (push->burst_count && !joins_burst(push, &reading)) {
		if (clock_ns(CLOCK_MONOTONIC) >= push->due_ns)
			send_burst(push);
		push->burst_count = 0;
	}
	if (push->burst_count == 0)
		push->burst_line = row->line;
	push->burst[push->burst_count++] = reading;
	holds_burst = true;
}

/* It settles all that came before. Once it is five seconds old the daemon refuses it for good. */
static void send_last_burst(struct push *push)
{
	const struct timespec interval = timespec_from_ns(LEAST_INTERVAL_NS);

	if (push->burst_count)
		send_burst(push);
	while (push->burst_count) {
		nanosleep(&interval, NULL);
		send_burst(push);
	}
}

static int push_rows(struct push *push)
{
	struct table_row row;
	struct table *table;
	int r;

	if (table_open(push->input, &push->options, &table))
		return EXIT_FAILURE;
	catch_stop_signals();
	table_set_live(table, send_unless_more_comes, push);
	while ((r = table_next(table, &row)) > 0)
		add_row(push, &row);
	table_close(table);
	send_last_burst(push);
	if (r == 0 && !push->pushed_readings)
		return report_error("no reading reached the daemon");
	return r < 0 || push->error || push->problem[0] ? EXIT_FAILURE : 0;
}

static int push_table(struct push *push)
{
	const char *name = push->options.name;
	int status, r = register_counter(push);

	if (r == -EPERM)
		return report_error("the name %s is a driver's or another user's; pick another",
				    name);
	if (r == -EDQUOT)
		return report_error("too many counters are pushed; free a name with 'timesync push "
				    "--device NAME --unregister'");
	if (r < 0)
		return data_source_fail(&push->data_source, "register the counter", r);
	status = input_open(NULL, &push->input);
	if (status == 0)
		status = push_rows(push);
	input_close(push->input);
	return status;
}

static int unregister(struct push *push)
{
	struct timesync_device_info info;
	int r;

	if (data_source_get_device(&push->data_source, push->options.name, &push->device, &info))
		return EXIT_FAILURE;
	r = timesync_unregister_counter(push->device);
	if (r == -EPERM)
		return report_error("%s is not a counter that you have pushed", info.name);
	return r < 0 ? data_source_fail(&push->data_source, "give the name up", r) : 0;
}

int push_main(int argc, char **argv)
{
	static const struct usage usage = {
		"push --device NAME --hz HZ [OPTION]...",
		"Have the daemon track a counter that a script reads. Standard input is a table as\n"
		"for fit, written live: on each row the counter between two wall-clock times. Write a\n"
		"row, or a burst of them, about once a second, and flush it.",
		0, 0
	};
	struct push push = { .options = TABLE_OPTIONS_INIT };
	bool should_unregister = false;
	const struct option_spec specs[] = {
		TABLE_OPTIONS(&push.options),
		{ "unregister", NULL,
		  "Read nothing, and give the name up; export its history first", option_flag,
		  &should_unregister },
		DAEMON_OPTION(&push.data_source),
		{ 0 },
	};
	int status;

	options_parse(argc, argv, &usage, specs);
	if (should_unregister && !push.options.name)
		return report_usage("--unregister needs --device NAME");
	if (!should_unregister && table_options_finish(&push.options))
		return EXIT_USAGE;
	if (data_source_open(&push.data_source))
		return EXIT_FAILURE;
	status = should_unregister ? unregister(&push) : push_table(&push);
	data_source_close(&push.data_source);
	return status;
}
