/* Converts the values of one input in turn, which for a counter that wraps is what places them. */
#pragma once

#include "converter.h"

/* Start it as all zero. A copy carries on by itself. */
struct stream {
	struct timesync_cursor cursor;
	uint64_t last_ticks;
	struct timesync_time last; /* its epoch is 0 before the first value */
	bool in_doubt;
	bool is_log; /* set by the caller: values come in time order, unless one is garbled */
};

/* Whether --near gave a fixed time for a counter that wraps, so that the order of values matters.
 */
static inline bool stream_follows_wraps(const struct converter *converter)
{
	return (converter->query.flags & TIMESYNC_NEAR) && converter->info.bits < 64 &&
	       converter->order != ORDER_ANY;
}

/* As converter_convert(), but --near places only the first value, and each further one follows on
 * from the one before, across any number of wraps. -EILSEQ once that is in doubt. */
int stream_convert(struct stream *stream, struct converter *converter, uint64_t ticks,
		   struct timesync_time *out);

/* The same for a list that need be in no order. Unless --order says otherwise, each value is placed
 * nearest to --near, until that parts with following on. */
int stream_convert_listed(struct stream *stream, struct converter *converter, uint64_t ticks,
			  struct timesync_time *out);
