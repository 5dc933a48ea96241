/* Damaged pages and state files, with no daemon behind them. */
#include <errno.h>

#include "fuzz.h"

static int refuse(struct timesync *ts, struct wire_call *call)
{
	return -ECONNREFUSED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct backend no_daemon = { .call = refuse };
	struct input input = { data, size };
	struct timesync *ts;

	if (connect_to_sample_page(&input, &ts) < 0)
		return 0;
	/* The real one would wait for a daemon to start. */
	ts->source.backend = &no_daemon;
	use_library(ts, &input);
	timesync_close(ts);
	return 0;
}
