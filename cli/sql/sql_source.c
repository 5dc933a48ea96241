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

static struct sql_device *slot_for(struct sql_source *source, const char *name, size_t length)
{
	size_t hash = 0;

	for (size_t i = 0; i < length; i++)
		hash = hash * 31 + (unsigned char)name[i];
	return &source->devices[hash % SQL_SOURCE_SLOTS];
}

int sql_source_get_device(struct sql_source *source, const char *name, size_t length,
			  struct timesync_device **out)
{
	struct sql_device *slot = slot_for(source, name, length);
	size_t unused;
	int r;

	*out = slot->device;
	if (LIKELY(*out && slot->length == length && memcmp(slot->name, name, length) == 0))
		return 0;
	r = source->ts ? 0 : sql_source_open(source, NULL, &unused);
	if (r == 0)
		r = strlen(name) == length ? timesync_get_device(source->ts, name, out) : -ENODEV;
	if (r == 0 && length <= sizeof(slot->name)) {
		memcpy(slot->name, name, length);
		slot->length = length;
		slot->device = *out;
	}
	return r;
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
