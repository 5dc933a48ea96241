/*
 * Keeps a handle and an answer for "dut" until a line comes on standard input. It then makes the
 * call that its argument names, and succeeds if the handle has noticed that its history is gone.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "timesync.h"

static int call(const char *name, struct timesync *ts, struct timesync_device *old, uint64_t ticks)
{
	const struct timesync_query uncached = { .clock = CLOCK_MONOTONIC_RAW };
	struct timesync_device *new;
	struct timesync_host_info host;
	struct timesync_time time;
	uint64_t id;
	size_t count;

	if (strcmp(name, "get_device") == 0)
		return timesync_get_device(ts, "dut", &new) || new == old;
	if (strcmp(name, "list_devices") == 0)
		return timesync_list_devices(ts, NULL, 0, &count);
	if (strcmp(name, "settle") == 0)
		return timesync_settle(old) != -EIDRM;
	if (strcmp(name, "describe_host") == 0)
		return timesync_describe_host(ts, &host);
	if (strcmp(name, "next_correlation_id") == 0)
		return timesync_next_correlation_id(ts, &id);
	return timesync_convert(old, ticks, &uncached, &time) != -EIDRM;
}

int main(int argc, char **argv)
{
	struct timesync_dev_time_info knot;
	struct timesync_device *old;
	struct timesync *ts;
	int64_t ns;
	int failed;

	if (argc != 2 || timesync_connect(NULL, &ts) || timesync_get_device(ts, "dut", &old) ||
	    timesync_settle(old) || timesync_get_dev_time_info(old, &knot) ||
	    timesync_to_realtime(old, knot.start_ticks, &ns))
		return 2;
	failed = puts("ready") < 0 || fflush(stdout) || getchar() == EOF ||
		 call(argv[1], ts, old, knot.start_ticks) ||
		 timesync_to_realtime(old, knot.start_ticks, &ns) != -EIDRM;
	timesync_close(ts);
	return failed;
}
