/*
 * Sends jobs to the example firmware, each under a correlation ID, and records a span for each.
 * Usage: requests PORT BOARD_LOG COUNT. The daemon must track the device "host". See run.sh.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timesync.h>
#include <unistd.h>

#define POLL_US 100
#define PATIENCE_POLLS (30 * 1000000 / POLL_US)

static void check(int r, const char *action)
{
	if (r < 0)
		errx(EXIT_FAILURE, "cannot %s: %s", action, timesync_strerror(r));
}

/* The daemon reads the port, so the board's answer comes by way of its log. */
static void await_answer(FILE *log)
{
	static const char answer[] = "] job done\n";
	size_t matched = 0;

	for (int polls = 0; answer[matched];) {
		int byte = getc(log);

		if (byte != EOF) {
			matched = byte == answer[matched] ? matched + 1 : byte == answer[0];
		} else if (++polls < PATIENCE_POLLS) {
			clearerr(log);
			usleep(POLL_US);
		} else {
			errx(EXIT_FAILURE, "the board does not answer");
		}
	}
}

int main(int argc, char **argv)
{
	size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
	struct timesync_span_ticks *spans;
	struct timesync_device *host;
	struct timesync *ts;
	FILE *log;
	int port;

	if (!count)
		errx(EXIT_FAILURE, "usage: requests PORT BOARD_LOG COUNT");
	spans = calloc(count, sizeof(*spans));
	port = open(argv[1], O_WRONLY | O_NOCTTY);
	log = fopen(argv[2], "r");
	if (!spans || port < 0 || !log || fseek(log, 0, SEEK_END) < 0)
		err(EXIT_FAILURE, "cannot open %s and %s", argv[1], argv[2]);
	check(timesync_connect(NULL, &ts), "connect");
	check(timesync_get_device(ts, "host", &host), "find the host's counter");

	for (struct timesync_span_ticks *span = spans; span < spans + count; span++) {
		span->name = "request";
		check(timesync_next_correlation_id(ts, &span->id), "take an ID");
		check(timesync_host_ticks(host, &span->begin_ticks), "read the counter");
		dprintf(port, "%" PRIu64 "\n", span->id);
		await_answer(log);
		check(timesync_host_ticks(host, &span->end_ticks), "read the counter");
	}
	check(timesync_record_spans(host, spans, count, NULL, NULL), "record the spans");

	timesync_close(ts);
	free(spans);
	(void)fclose(log);
	return EXIT_SUCCESS;
}
