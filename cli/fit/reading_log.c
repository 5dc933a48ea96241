#include "reading_log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/estimator/tracker_types.h"
#include "lib/base/util.h"

/* A longer pause ends a burst, unless the readings themselves take as long. */
#define MOST_PAUSE_NS (TRACKER_MIN_PERIOD_NS / 2)
#define LEAST_INTERVAL_NS 20000000 /* between bursts; well clear of that pause */

/* Returns the array with room for one more, or NULL. */
static void *grow(void *items, size_t size, size_t count, size_t *room)
{
	size_t more = MAX(2 * count, 1024);

	if (count < *room)
		return items;
	items = reallocarray(items, more, size);
	if (items)
		*room = more;
	return items;
}

/* A step back by one interval, such as a leap second, puts a burst right after the one before. */
static bool moved_one_interval(const struct reading_log *log, uint64_t ticks)
{
	const struct log_burst *burst = &log->bursts[log->burst_count - 1];
	const struct timesync_reading *first = &log->readings[burst->first];
	double moved = (double)((ticks - first[burst->count - 1].ticks) & log->mask);

	return burst->first && first->before_ns - first[-1].after_ns > LEAST_INTERVAL_NS &&
	       fabs(moved / (double)MAX((first->ticks - first[-1].ticks) & log->mask, 1) - 1) <
		       0.25 &&
	       moved > log->nominal_hz * LEAST_INTERVAL_NS / 1e9;
}

static bool joins_burst(const struct reading_log *log, const struct timesync_reading *reading)
{
	const struct timesync_reading *last = &log->readings[log->reading_count - 1];

	/* Brackets that overlap this far come from coarse host times, not from reads in a row. */
	if (last->after_ns - reading->before_ns > MOST_PAUSE_NS)
		return false;
	return log->bursts[log->burst_count - 1].count < TIMESYNC_MAX_BURST &&
	       !moved_one_interval(log, reading->ticks) && reading->before_ns >= last->before_ns &&
	       reading->after_ns >= last->after_ns &&
	       reading->before_ns - last->after_ns <=
		       MAX(MOST_PAUSE_NS, (last->after_ns - last->before_ns) / 2);
}

int reading_log_add(struct reading_log *log, const struct timesync_reading *reading, uint64_t line,
		    bool restarted)
{
	struct timesync_reading *readings;
	struct log_burst *bursts;

	/* Logs that were joined may repeat a row. */
	if (log->reading_count &&
	    !memcmp(reading, &log->readings[log->reading_count - 1], sizeof(*reading)))
		return 0;
	readings = grow(log->readings, sizeof(*readings), log->reading_count, &log->reading_room);
	if (!readings)
		return -ENOMEM;
	log->readings = readings;
	bursts = grow(log->bursts, sizeof(*bursts), log->burst_count, &log->burst_room);
	if (!bursts)
		return -ENOMEM;
	log->bursts = bursts;

	if (!log->burst_count || restarted || !joins_burst(log, reading))
		bursts[log->burst_count++] = (struct log_burst){ .first = log->reading_count,
								 .line = line,
								 .restarted = restarted };
	bursts[log->burst_count - 1].count++;
	readings[log->reading_count++] = *reading;
	return 0;
}

/* A log of just one burst may still give a rate, between its two halves. */
void reading_log_finish(struct reading_log *log)
{
	uint8_t half = log->burst_count == 1 ? log->bursts[0].count / 2 : 0;

	if (!half)
		return;
	log->bursts[log->burst_count++] =
		(struct log_burst){ .first = half,
				    .line = log->bursts[0].line + half,
				    .count = (uint8_t)(log->bursts[0].count - half) };
	log->bursts[0].count = half;
}

void reading_log_free(struct reading_log *log)
{
	free(log->readings);
	free(log->bursts);
}
