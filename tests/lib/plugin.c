/* A profiler's plugin with the library linked in, which uses all that is kept for a thread. */
#include "timesync.h"

int plugin_work(void);

int plugin_work(void)
{
	struct timesync_device *host;
	struct timesync *ts;
	uint64_t id;
	int64_t ns;
	int r = timesync_connect(NULL, &ts);

	if (r < 0)
		return r;
	r = timesync_next_correlation_id(ts, &id);
	r = r ? r : timesync_push_external_id(0, id);
	r = r ? r : timesync_get_device(ts, "host", &host);
	r = r ? r : timesync_settle(host);
	r = r ? r : timesync_host_time(host, &ns);
	timesync_close(ts);
	return r;
}
