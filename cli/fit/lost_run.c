#include "lost_run.h"

#include "lib/base/util.h"
#include "log_span.h"

#define LEAST_BURSTS 2 /* one alone is a false reply */
/* From a slow RC oscillator to a PLL. A further leap is no change of speed. */
#define MOST_SPEED_UP 256

static uint64_t last_ticks(const struct reading_log *log, size_t burst)
{
	return log->readings[log->bursts[burst].first + log->bursts[burst].count - 1].ticks;
}

/* Replies that stick, or that proved false, hide nothing that the lines beside them do not show. */
static bool is_lost(const struct reading_log *log, size_t burst)
{
	return !log_burst_is_blank(log, burst) && !log->bursts[burst].false_since_pass &&
	       (burst == 0 || last_ticks(log, burst) != last_ticks(log, burst - 1));
}

static double shortest_tick_ns(const struct reading_log *log, size_t first, size_t last)
{
	const double nominal_ns = 1e9 / log->nominal_hz;
	double shortest_ns = nominal_ns;

	for (size_t i = first + 1; i <= last; i++) {
		struct log_span span = log_span_between(log, i - 1, i, nominal_ns, 1);
		uint64_t moved = (last_ticks(log, i) - last_ticks(log, i - 1)) & log->mask;
		double tick_ns = (span.ns - span.doubt_ns) / (double)MAX(moved, 1);

		if (span.is_sound && MOST_SPEED_UP * tick_ns >= nominal_ns)
			shortest_ns = MIN(shortest_ns, tick_ns);
	}
	return shortest_ns;
}

static bool mark_run(struct reading_log *log, size_t from, size_t end)
{
	size_t count = 0, first = 0, last = 0;

	for (size_t i = from; i < end; i++) {
		if (!is_lost(log, i))
			continue;
		first = count++ ? first : i;
		last = i;
	}
	if (count < LEAST_BURSTS)
		return false;
	log->bursts[first].is_alone = true;
	log->bursts[first].lost_bursts = count;
	log->bursts[first].lost_tick_ns = shortest_tick_ns(log, first, last);
	log->bursts[last].is_alone = end == log->burst_count;
	return true;
}

bool lost_run_mark(struct reading_log *log)
{
	bool has_marked = false;
	size_t unused = 0;
	uint32_t epoch = 0;

	for (size_t i = 0; i < log->burst_count; i++) {
		const struct log_burst *burst = &log->bursts[i];

		if (!burst->knots)
			continue;
		if (burst->epoch != epoch)
			has_marked |=
				mark_run(log, unused, i - MIN(i - unused, burst->held_bursts));
		epoch = burst->epoch;
		unused = i + 1;
	}
	return mark_run(log, unused, log->burst_count) || has_marked;
}
