/*
 * A pipe may also bring a saved log, whose stamps would pass for recent ones of a later wrap or
 * epoch. So the lines of each read are judged together, and arrival places them only if all fit it.
 */
#include "live.h"

#include <errno.h>

#include "lib/base/util.h"

/* A line that seems older than this may be from a counter that has restarted since the last resync.
 */
#define FRESH_NS (100 * NS_PER_MS)
/* How late a line may be: the first, and any once the log is known to be live. */
#define FIRST_DELAY_NS NS_PER_S
#define MAX_DELAY_NS (10 * NS_PER_S)
#define BULK_BYTES 4096
/* Long enough for cat to end, after it has written a short file. */
#define HANG_UP_PATIENCE_MS 50

static int place(const struct live_log *log, struct timesync_cursor *cursor, uint64_t ticks,
		 struct timesync_time *out)
{
	const struct timesync_query query = { .clock = log->converter->query.clock,
					      .flags = TIMESYNC_NEAR,
					      .near_ns = log->arrival_realtime_ns };

	*cursor = log->cursor;
	return timesync_convert_next(log->converter->device, cursor, ticks, &query, out);
}

/* In a counter's first second even a fresh time proves nothing: a board may boot twice running. */
static bool may_have_restarted(const struct live_log *log, uint64_t ticks,
			       const struct timesync_time *time)
{
	const struct timesync_device_info *info = &log->converter->info;

	return time->ns < MAX(log->last_ns, log->arrival_ns - FRESH_NS) ||
	       time->earliest_ns > log->arrival_ns ||
	       (info->bits == 64 && (double)ticks < info->nominal_hz);
}

/* Once for each read, and less often for bulk, or a saved log in a pipe would crawl. */
static bool settle_again(struct live_log *log)
{
	if (clock_ns(CLOCK_MONOTONIC_COARSE) < log->next_settle_monotonic_ns)
		return false;
	converter_settle(log->converter);
	log->next_settle_monotonic_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + FRESH_NS;
	return true;
}

static int place_by_arrival(struct live_log *log, uint64_t ticks, struct timesync_time *out)
{
	struct timesync_cursor cursor;
	int r = place(log, &cursor, ticks, out);

	if ((r < 0 || may_have_restarted(log, ticks, out)) && settle_again(log))
		r = place(log, &cursor, ticks, out);
	if (r == 0) {
		log->cursor = cursor;
		log->last_ns = out->ns;
	}
	return r;
}

/* How long before their arrival the oldest of the lines at hand would have been stamped: INT64_MAX
 * if they cannot be live, and -1 if none has a stamp. It leaves the stream as it was. */
static int64_t measure_delay_ns(struct live_log *log, struct stamp_finder finder,
				struct line_reader lines)
{
	struct live_log trial = *log;
	int64_t delay_ns = -1;
	struct text_line line;

	while (delay_ns <= MAX_DELAY_NS && line_reader_next_at_hand(&lines, &line)) {
		struct timesync_time time;
		struct stamp stamp;

		if (!stamp_find(&finder, &line, &lines, &stamp) || stamp.problem)
			continue;
		if (place_by_arrival(&trial, stamp.ticks, &time) < 0 ||
		    time.earliest_ns > log->arrival_ns)
			delay_ns = INT64_MAX;
		else
			delay_ns = MAX(delay_ns, log->arrival_ns - time.earliest_ns);
	}
	log->next_settle_monotonic_ns = trial.next_settle_monotonic_ns;
	return delay_ns;
}

/* A saved stamp may seem recent by chance, but a saved log does not keep pace with the clock. */
static bool proves_live(struct live_log *log, int64_t delay_ns, bool is_bulk)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!log->in_pace_since_monotonic_ns)
		log->in_pace_since_monotonic_ns = now_ns;
	return delay_ns <= (is_bulk || log->saw_stamp ? FRESH_NS : FIRST_DELAY_NS) ||
	       now_ns - log->in_pace_since_monotonic_ns > delay_ns + FIRST_DELAY_NS;
}

void live_log_note_arrival(struct live_log *log, const struct stamp_finder *finder,
			   const struct line_reader *lines)
{
	bool is_bulk = lines->end - lines->at >= BULK_BYTES;
	int64_t delay_ns;

	if (!is_bulk)
		log->next_settle_monotonic_ns = 0;
	log->arrival_realtime_ns = clock_ns(CLOCK_REALTIME);
	log->arrival_ns = clock_ns(log->converter->query.clock);
	converter_expect_new_ticks(log->converter);
	delay_ns = measure_delay_ns(log, *finder, *lines);
	if (delay_ns > MAX_DELAY_NS) {
		log->is_live = false;
		log->in_pace_since_monotonic_ns = 0;
	} else if (delay_ns >= 0 && !log->is_live) {
		log->is_live = proves_live(log, delay_ns, is_bulk) &&
			       !input_writer_has_left(lines->input, HANG_UP_PATIENCE_MS);
	}
	log->saw_stamp |= delay_ns >= 0;
}

const char *live_log_convert(struct live_log *log, uint64_t ticks, struct timesync_time *out)
{
	int r = log->is_live ? place_by_arrival(log, ticks, out) :
			       converter_convert(log->converter, ticks, out);

	if (r == -ENOTUNIQ)
		return "ambiguous: the counter had this value more than once, and the line is not live; give --near TIME for a saved log, or --near now";
	if (r < 0)
		return converter_strerror(log->converter, ticks, r);
	if (out->earliest_ns > log->arrival_ns)
		return "it would lie after the line arrived; check the device, or give --near TIME for a saved log";
	return NULL;
}
