/* Walks through a device's knots in a range of time, in constant memory. */
#pragma once

#include "data_source.h"
#include "cli/io/json.h"

struct time_range {
	int64_t from_ns;
	int64_t to_ns;
};

/* clang-format off */
#define ALL_TIME { INT64_MIN, INT64_MAX }
#define RANGE_OPTIONS(range) \
	{ "from", "TIME", "Start at this time (default: the oldest resync)", option_time, &(range)->from_ns }, \
	{ "to", "TIME", "End at this time (default: the newest)", option_time, &(range)->to_ns }
/* clang-format on */

/* Refuses a range that ends before it starts. */
int range_check(const struct time_range *range);

struct knot_walk {
	const struct data_source *data_source;
	struct timesync_device *device;
	struct time_range range;
	int status; /* set once reading has failed */
	uint64_t position, knots_read;
	size_t next, count;
	struct timesync_dev_time_info knots[512];
};

/* Starts at the range's first knot, or with only its last @newest knots if that is not 0. */
void knots_start(struct knot_walk *walk, const struct data_source *data_source,
		 struct timesync_device *device, struct time_range range, uint64_t newest);
/* NULL at the end, and on failure. */
const struct timesync_dev_time_info *knots_next(struct knot_walk *walk);

/* What the counter showed at the knot; start_ticks goes on counting across wraps. */
uint64_t knot_counter(const struct timesync_dev_time_info *knot,
		      const struct timesync_device_info *info);
/* The wider side of the knot's interval. */
int64_t knot_bound_ns(const struct timesync_dev_time_info *knot);
/* How much faster than its nominal rate the counter ran; NAN if it has none. */
double knot_drift_ppm(const struct timesync_dev_time_info *knot,
		      const struct timesync_device_info *info);
/* Adds the knot's fields to the open object. */
void knot_to_json(struct json *json, const struct timesync_dev_time_info *knot,
		  const struct timesync_device_info *info);
