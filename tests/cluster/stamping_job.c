/*
 * A job for `timesync run`. It prints a stamp, marks it, and goes on until its input ends or it
 * gets SIGTERM, after which it lingers as a job that saves its state does. Then it prints a last
 * stamp, and records the whole as a span. Every signal is printed as it comes.
 *
 * Usage: stamping-job DEVICE [stubborn]. A stubborn one goes on stamping after SIGTERM.
 * Stamps are "stamp BEFORE_NS TICKS AFTER_NS", of the host's counter or a sim device with hz=1e9.
 */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "timesync.h"

#define LINGER_MS 400

static void must(const char *action, int result)
{
	if (result >= 0)
		return;
	fprintf(stderr, "stamping-job: cannot %s: %s\n", action, timesync_strerror(result));
	exit(EXIT_FAILURE);
}

static uint64_t stamp(struct timesync_device *device)
{
	struct timesync_device_info info;
	int64_t before_ns = clock_ns(CLOCK_REALTIME);
	uint64_t ticks;

	if (timesync_host_ticks(device, &ticks) < 0)
		ticks = (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
	must("describe the device", timesync_describe_device(device, &info));
	ticks &= counter_mask(info.bits);
	printf("stamp %" PRId64 " %" PRIu64 " %" PRId64 "\n", before_ns, ticks,
	       clock_ns(CLOCK_REALTIME));
	return ticks;
}

/* Returns the signal that came, 0 after the timeout, or -1 at the end of the input. */
static int await(int signals, int input, int timeout_ms)
{
	struct pollfd sources[] = { { signals, POLLIN, 0 }, { input, POLLIN, 0 } };
	struct signalfd_siginfo info;
	char text[64];

	if (poll(sources, ARRAY_SIZE(sources), timeout_ms) <= 0)
		return 0;
	if (!sources[0].revents)
		return read(input, text, sizeof(text)) > 0 ? 0 : -1;
	if (read(signals, &info, sizeof(info)) < 0)
		exit(EXIT_FAILURE);
	printf("signal %u\n", info.ssi_signo);
	return (int)info.ssi_signo;
}

int main(int argc, char **argv)
{
	const struct timesync_query now = { .flags = TIMESYNC_NEAR_NOW };
	bool is_stubborn = argc > 2 && !strcmp(argv[2], "stubborn");
	struct timesync_device *device;
	struct timesync *ts;
	int signals, event;
	sigset_t heard;
	struct timesync_span_ticks span = { .name = "whole" };

	setvbuf(stdout, NULL, _IOLBF, 0);
	sigfillset(&heard);
	sigdelset(&heard, SIGTSTP);
	sigdelset(&heard, SIGCONT);
	sigprocmask(SIG_BLOCK, &heard, NULL);
	signals = signalfd(-1, &heard, 0);
	must("connect", timesync_connect(NULL, &ts));
	must("get the device", timesync_get_device(ts, argv[1], &device));
	must("take an ID", timesync_next_correlation_id(ts, &span.id));
	span.begin_ticks = stamp(device);
	must("mark", timesync_record_mark(device, span.id, span.begin_ticks, &now, "first"));
	printf("id %" PRIu64 "\n", span.id);

	while ((event = await(signals, STDIN_FILENO, is_stubborn ? 200 : -1)) >= 0 &&
	       (is_stubborn || event != SIGTERM))
		if (event == 0)
			stamp(device);
	while (event > 0)
		event = await(signals, -1, LINGER_MS);
	span.end_ticks = stamp(device);
	must("record the span", timesync_record_spans(device, &span, 1, &now, NULL));
	timesync_close(ts);
	return 0;
}
