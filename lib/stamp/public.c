/* The public calls for stamps. */
#include <errno.h>
#include <stdlib.h>

#include "stamps.h"

int timesync_open_stamps(struct timesync_device *device, const struct timesync_stamp_form *form,
			 const struct timesync_query *query, struct timesync_stamps **out)
{
	struct timesync_stamps *stamps = malloc(sizeof(*stamps));
	int r = stamps ?
			stamps_start(stamps, device, form, query ?: &(struct timesync_query){ 0 }) :
			-ENOMEM;

	if (r == 0)
		*out = stamps;
	else
		free(stamps);
	return r;
}

int timesync_convert_stamp(struct timesync_stamps *stamps, const struct timesync_decimal *stamp,
			   struct timesync_time *out)
{
	return stamps_convert(stamps, decimal_from_public(*stamp), out);
}

int timesync_convert_stamps(struct timesync_stamps *stamps, const struct timesync_decimal *values,
			    int64_t *ns, int64_t *earliest_ns, int64_t *latest_ns, size_t count)
{
	int first_error = 0;

	for (size_t i = 0; i < count; i++) {
		struct timesync_time time = { .ns = INT64_MIN,
					      .earliest_ns = INT64_MIN,
					      .latest_ns = INT64_MIN };
		int r = timesync_convert_stamp(stamps, &values[i], &time);

		first_error = first_error ?: r;
		ns[i] = time.ns;
		if (earliest_ns)
			earliest_ns[i] = time.earliest_ns;
		if (latest_ns)
			latest_ns[i] = time.latest_ns;
	}
	return first_error;
}

void timesync_close_stamps(struct timesync_stamps *stamps)
{
	free(stamps);
}
