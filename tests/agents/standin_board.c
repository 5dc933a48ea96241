/*
 * A board for tests: the real agent core, built for the host, with a 32-bit counter that follows
 * CLOCK_MONOTONIC_RAW at 100 MHz from each boot.
 *
 *   standin-board [--pty] [--baud N] [--noise N] [--no-rate] [--asleep] PATH
 *
 * PATH becomes a Unix socket, or a link to a pty. --baud makes bytes take their time on the wire;
 * --noise loses or garbles one frame byte in N. Each line of standard input gets one in answer:
 *
 *   stamp TEXT     logs "[TICKS] TEXT", and answers "BEFORE_NS TICKS AFTER_NS"
 *   say TEXT       logs TEXT
 *   span ID NAME   reports a span, and answers "BEFORE_NS AFTER_NS"
 *   drop ID NAME   the same, but the frame is lost
 *   flood COUNT    reports that many spans
 *   reboot [ID]    with an ID, the new boot reports the span "early" before it reads any input
 *   quiet-reboot   the frame that announces it is lost
 *   sleep, wake    while asleep, it ignores what it receives
 *   origin         answers the CLOCK_MONOTONIC_RAW at which the counter was 0
 */
#include "timesync_agent.h"
#include "lib/base/random.h"
#include "lib/base/util.h"

#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#define NS_PER_TICK 10

static struct {
	int listener;
	int line;
	int64_t origin_ns;
	int64_t byte_ns;
	uint64_t noise;
	uint64_t random;
	bool asleep;
	bool mute;
} board = { .listener = -1, .line = -1, .random = 1 };

static uint64_t read_counter(void)
{
	return (uint32_t)((clock_ns(CLOCK_MONOTONIC_RAW) - board.origin_ns) / NS_PER_TICK);
}

static struct timesync_agent_timer timer = { read_counter, NS_PER_S / NS_PER_TICK, .bits = 32 };

/* Waits until byte @index of a run that began at @start_ns has crossed the wire. */
static void cross_wire(int64_t start_ns, size_t index)
{
	int64_t left_ns;

	while ((left_ns = start_ns + (int64_t)(index + 1) * board.byte_ns -
			  clock_ns(CLOCK_MONOTONIC_RAW)) > 0)
		nanosleep(&(struct timespec){ .tv_nsec = left_ns }, NULL);
}

/* False if the byte is lost. A garbled one stays a digit, so that the log can be compared. */
static bool survives_noise(uint8_t *byte)
{
	uint64_t draw = random_next(&board.random);

	if (!board.noise || draw % board.noise)
		return true;
	*byte = TIMESYNC_LINK_DIGIT | ((draw >> 32) & 0x3f);
	return draw >> 63;
}

static void put_bytes(const void *bytes, size_t length)
{
	if (board.line >= 0 && !board.mute)
		(void)!write(board.line, bytes, length);
}

static void put_frame(const uint8_t *bytes, size_t length)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC_RAW);

	if (!board.byte_ns && !board.noise) {
		put_bytes(bytes, length);
		return;
	}
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = bytes[i];

		cross_wire(start_ns, i);
		if (survives_noise(&byte))
			put_bytes(&byte, 1);
	}
}

static void boot(void)
{
	board.origin_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	timesync_agent_start(&timer, put_frame);
}

static void receive(void)
{
	uint8_t bytes[2048];
	ssize_t length = read(board.line, bytes, sizeof(bytes));
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC_RAW);

	if (length <= 0) {
		close(board.line);
		board.line = -1;
	}
	for (ssize_t i = 0; i < length && !board.asleep; i++) {
		cross_wire(start_ns, (size_t)i);
		if (survives_noise(&bytes[i]))
			timesync_agent_receive(bytes[i]);
	}
}

static void stamp(const char *text)
{
	int64_t before_ns = clock_ns(CLOCK_REALTIME);
	uint64_t ticks = timesync_agent_ticks();
	int64_t after_ns = clock_ns(CLOCK_REALTIME);

	if (board.line >= 0)
		dprintf(board.line, "[%" PRIu64 "] %s\n", ticks, text);
	printf("%" PRId64 " %" PRIu64 " %" PRId64, before_ns, ticks, after_ns);
}

static void report_span(uint64_t id, const char *name)
{
	int64_t before_ns = clock_ns(CLOCK_REALTIME);
	struct timesync_agent_span span;

	timesync_agent_span_begin(&span, name, id);
	timesync_agent_span_end(&span);
	printf("%" PRId64 " %" PRId64, before_ns, clock_ns(CLOCK_REALTIME));
}

static void flood(uint64_t count)
{
	struct timesync_agent_span span;

	while (count--) {
		timesync_agent_span_begin(&span, "a span whose name is as long as a name may be...",
					  0);
		timesync_agent_span_end(&span);
	}
}

static void obey(const char *command, const char *text)
{
	char *name;
	uint64_t id = strtoull(text, &name, 0);

	board.mute = strcmp(command, "drop") == 0 || strcmp(command, "quiet-reboot") == 0;
	if (strcmp(command, "stamp") == 0) {
		stamp(text);
	} else if (strcmp(command, "say") == 0) {
		put_bytes(text, strlen(text));
		put_bytes("\n", 1);
	} else if (strcmp(command, "span") == 0 || strcmp(command, "drop") == 0) {
		report_span(id, name + strspn(name, " "));
	} else if (strcmp(command, "reboot") == 0 || strcmp(command, "quiet-reboot") == 0) {
		boot();
		if (id)
			report_span(id, "early");
	} else if (strcmp(command, "sleep") == 0 || strcmp(command, "wake") == 0) {
		board.asleep = command[0] == 's';
	} else if (strcmp(command, "flood") == 0) {
		flood(id);
	} else if (strcmp(command, "origin") == 0) {
		printf("%" PRId64, board.origin_ns);
	} else {
		errx(EXIT_FAILURE, "no such command: %s", command);
	}
	board.mute = false;
	puts("");
}

static bool take_command(void)
{
	char line[4096];
	char *text = line;
	const char *command;

	if (!fgets(line, sizeof(line), stdin))
		return false;
	line[strcspn(line, "\n")] = '\0';
	command = strsep(&text, " ");
	obey(command, text ?: "");
	return true;
}

static void listen_at(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	SET_TEXT(address.sun_path, "%s", path);
	board.listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (bind(board.listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(board.listener, 1) < 0)
		err(EXIT_FAILURE, "%s", path);
}

/* Holds the far end open too, so that the line outlives each user. */
static void open_pty(const char *path)
{
	struct termios settings;
	int far_end;

	board.line = posix_openpt(O_RDWR | O_NOCTTY);
	if (board.line < 0 || unlockpt(board.line) < 0 || symlink(ptsname(board.line), path) < 0)
		err(EXIT_FAILURE, "%s", path);
	far_end = open(path, O_RDWR | O_NOCTTY);
	if (far_end < 0 || tcgetattr(far_end, &settings) < 0)
		err(EXIT_FAILURE, "%s", path);
	cfmakeraw(&settings);
	settings.c_cflag |= HUPCL;
	tcsetattr(far_end, TCSANOW, &settings);
}

static const char *set_up(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pty", 0, NULL, 'p' },     { "baud", 1, NULL, 'b' },	 { "noise", 1, NULL, 'n' },
		{ "no-rate", 0, NULL, 'r' }, { "asleep", 0, NULL, 'a' }, { 0 },
	};
	void (*open_line)(const char *path) = listen_at;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) > 0 && option != '?') {
		if (option == 'p')
			open_line = open_pty;
		else if (option == 'b')
			board.byte_ns = 10 * NS_PER_S / strtol(optarg, NULL, 10);
		else if (option == 'n')
			board.noise = strtoull(optarg, NULL, 10);
		else if (option == 'r')
			timer.hz = 0;
		else
			board.asleep = true;
	}
	if (option == '?' || optind != argc - 1)
		errx(EXIT_FAILURE, "usage: standin-board [OPTION]... PATH");
	open_line(argv[optind]);
	return argv[optind];
}

int main(int argc, char **argv)
{
	const char *path = set_up(argc, argv);

	(void)signal(SIGPIPE, SIG_IGN);
	/* poll() cannot see into a buffer. */
	(void)setvbuf(stdin, NULL, _IONBF, 0);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	boot();
	puts("ready");

	for (;;) {
		struct pollfd watched[] = {
			{ .fd = board.line >= 0 ? board.line : board.listener, .events = POLLIN },
			{ .fd = STDIN_FILENO, .events = POLLIN },
		};

		poll(watched, ARRAY_SIZE(watched), 1000);
		timesync_agent_poll();
		if (watched[0].revents && board.line < 0)
			board.line = accept(board.listener, NULL, NULL);
		else if (watched[0].revents)
			receive();
		if (watched[1].revents && !take_command())
			break;
	}
	unlink(path);
	return 0;
}
