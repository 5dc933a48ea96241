/*
 * Usage: record-spans UID DEVICE < LINES   Records spans as a user, on a device whose ticks are
 * CLOCK_MONOTONIC_RAW, or on "host". Each line is "COUNT ID BEGIN LENGTH TRACK NAME": COUNT spans,
 * one tick apart and with rising IDs; or a mark if COUNT is 0. BEGIN counts from the start of the
 * program, or from 0 after a "=".
 */
#include "timesync.h"
#include "lib/base/util.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check(int r)
{
	if (r < 0)
		errx(EXIT_FAILURE, "%s", timesync_strerror(r));
}

static void record_line(struct timesync_device *device, uint64_t now_ticks, char *line)
{
	size_t count = strtoull(line, &line, 10);
	uint64_t id = strtoull(line, &line, 10);
	bool is_absolute = strncmp(line, " =", 2) == 0;
	uint64_t begin =
		(is_absolute ? 0 : now_ticks) + strtoull(line + (is_absolute ? 2 : 0), &line, 10);
	uint64_t length = strtoull(line, &line, 10);
	char *name = line + 1;
	const char *track = strsep(&name, " ");
	struct timesync_span_ticks *spans = calloc(count + 1, sizeof(*spans));

	if (!spans || !name)
		errx(EXIT_FAILURE, "a line has no name, or too many spans");
	name[strcspn(name, "\n")] = '\0';
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct timesync_span_ticks){ id + i, begin + i, begin + i + length,
							 name, track };
	check(count ? timesync_record_spans(device, spans, count, NULL, NULL) :
		      timesync_record_mark(device, id, begin, NULL, name));
	free(spans);
}

int main(int argc, char **argv)
{
	struct timesync_device *device;
	struct timesync *ts;
	uint64_t now_ticks;
	char line[1024];

	if (argc != 3 || setuid((uid_t)strtoul(argv[1], NULL, 10)) < 0)
		errx(EXIT_FAILURE, "usage: record-spans UID DEVICE");
	check(timesync_connect(NULL, &ts));
	check(timesync_get_device(ts, argv[2], &device));
	if (timesync_host_ticks(device, &now_ticks) < 0)
		now_ticks = (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
	while (fgets(line, sizeof(line), stdin))
		record_line(device, now_ticks, line);
	timesync_close(ts);
	return 0;
}
