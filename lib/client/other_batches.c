/* Durations and times to ticks, for arrays. They spare other languages a call for each element. */
#include <errno.h>

#include "timesync.h"

int timesync_to_ticks_batch(struct timesync_device *device, const int64_t *ns,
			    const struct timesync_query *query, uint64_t *ticks, size_t count)
{
	int first_error = 0;

	for (size_t i = 0; i < count; i++) {
		int r = timesync_to_ticks(device, ns[i], query, &ticks[i]);

		if (r < 0) {
			ticks[i] = UINT64_MAX;
			first_error = first_error ? first_error : r;
		}
	}
	return first_error;
}

int timesync_duration_batch(struct timesync_device *device, const uint64_t *start_ticks,
			    const uint64_t *end_ticks, const struct timesync_query *query,
			    int64_t *ns, int64_t *earliest_ns, int64_t *latest_ns, size_t count)
{
	int first_error = 0;

	if (!earliest_ns != !latest_ns)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		struct timesync_time time;
		int r = timesync_duration(device, start_ticks[i], end_ticks[i], query, &time);

		if (r < 0) {
			time.ns = time.earliest_ns = time.latest_ns = INT64_MIN;
			first_error = first_error ? first_error : r;
		}
		ns[i] = time.ns;
		if (earliest_ns) {
			earliest_ns[i] = time.earliest_ns;
			latest_ns[i] = time.latest_ns;
		}
	}
	return first_error;
}
