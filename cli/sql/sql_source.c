#include "sql_source.h"

#include <errno.h>
#include <string.h>

#include "daemon/store/store_file.h"
#include "lib/base/util.h"

/* After a settle that did not help, so that a table of future ticks does not cost one a row. */
#define SETTLE_PAUSE_NS NS_PER_S

void sql_source_close(struct sql_source *source)
{
	timesync_close(source->ts);
	memset(source, 0, sizeof(*source));
}

/* As a store first: closing a plain descriptor of a database would drop the process's locks on it.
 */
static int open_path(const char *path, struct timesync **out)
{
	int r = store_file_open(path, out);

	return r == -ENOEXEC ? timesync_open_file(path, out) : r;
}

int sql_source_open(struct sql_source *source, const char *path, size_t *device_count)
{
	struct timesync *ts = NULL;
	int r = path ? open_path(path, &ts) : timesync_connect(NULL, &ts);

	if (r == 0)
		r = timesync_list_devices(ts, NULL, 0, device_count);
	if (r < 0) {
		timesync_close(ts);
		return r;
	}
	sql_source_close(source);
	source->ts = ts;
	source->is_file = path;
	return 0;
}

int sql_source_get_device(struct sql_source *source, const char *name, size_t length,
			  struct timesync_device **out)
{
	size_t unused, slot;
	int r;

	for (size_t i = 0; i < source->device_count; i++) {
		if (source->devices[i].length == length &&
		    memcmp(source->devices[i].name, name, length) == 0) {
			*out = source->devices[i].device;
			return 0;
		}
	}
	r = source->ts ? 0 : sql_source_open(source, NULL, &unused);
	if (r == 0)
		r = strlen(name) == length ? timesync_get_device(source->ts, name, out) : -ENODEV;
	if (r < 0 || length >= TIMESYNC_NAME_SIZE)
		return r;
	slot = MIN(source->device_count, SQL_SOURCE_RECENT_DEVICES - 1);
	memcpy(source->devices[slot].name, name, length);
	source->devices[slot].length = length;
	source->devices[slot].device = *out;
	source->device_count = slot + 1;
	return 0;
}

static bool settling_may_help(int result, const struct timesync_time *time)
{
	return result == 0 ? !time->settled : result == -ESTALE || result == -EAGAIN;
}

int sql_source_convert(struct sql_source *source, struct timesync_device *device, uint64_t ticks,
		       const struct timesync_query *query, struct timesync_time *out)
{
	int r = timesync_convert(device, ticks, query, out);

	if (LIKELY(!settling_may_help(r, out)) || source->is_file ||
	    clock_ns(CLOCK_MONOTONIC) < source->next_settle_ns)
		return r;
	timesync_settle(device);
	r = timesync_convert(device, ticks, query, out);
	if (settling_may_help(r, out))
		source->next_settle_ns = clock_ns(CLOCK_MONOTONIC) + SETTLE_PAUSE_NS;
	return r;
}
