/* Words and JSON about a device's clock, which check, repair and merge share. */
#pragma once

#include "device_clock.h"
#include "cli/io/json.h"

#define DESCRIPTION_SIZE 256

/* Text that lasts to the end of the statement. It is not escaped. */
struct description {
	char text[DESCRIPTION_SIZE];
};

/* As in "GPU 0 (pid 0)". */
struct description describe_device(const struct device *device);
/* As in "by +18.591 us", or "by -3.000 to +116.200 us in 4 pieces with 3 jumps". */
struct description describe_move(const struct correction *correction);
/* As in "within 14.0 us", or "unknown". */
struct description describe_error(struct window error);

/* Add keys to the open object. Times are the trace's own. */
void describe_corners_json(struct json *json, const struct correction *correction);
void describe_device_json(struct json *json, const struct device *device,
			  const struct device_clock *clock);

/* Reports the events that contradict each other, as an error or as a warning. It reads the trace
 * again for their names. */
void report_conflict(struct trace_source *source, const struct device *device,
		     const struct device_clock *clock, bool is_error);
