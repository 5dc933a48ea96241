#include "false_run.h"

#include <math.h>

#include "daemon/estimator/held_bursts.h"
#include "daemon/estimator/pace.h"
#include "log_span.h"

static bool runs_straight(const struct reading_log *log, size_t first, size_t last, double tick_ns)
{
	struct log_span span = log_span_between(log, first, last, tick_ns, 1);

	return first == last ||
	       (span.is_sound && fabs(span.gain_ns) <= span.doubt_ns + MOST_WANDER * span.ns);
}

static bool is_false(const struct reading_log *log, size_t first, size_t end, double tick_ns)
{
	return first > 0 && first < end && end < log->burst_count &&
	       runs_straight(log, first, end - 1, tick_ns) &&
	       runs_straight(log, first - 1, end, tick_ns);
}

/* The fall may be at either end. The shortest run is taken, as true ones lie between two such. */
static bool mark_beside(struct reading_log *log, size_t fall, double tick_ns, uint8_t pass)
{
	for (size_t count = 1; count <= STEADY_PERIODS; count++) {
		size_t first = is_false(log, fall - count, fall, tick_ns) ? fall - count : fall;

		if (!is_false(log, first, first + count, tick_ns))
			continue;
		while (count)
			log->bursts[first + --count].false_since_pass = pass;
		return true;
	}
	return false;
}

bool false_run_mark(struct reading_log *log, uint8_t pass)
{
	double tick_ns = 1e9 / log->nominal_hz;
	bool has_marked = false;

	for (size_t i = 1; i < log->burst_count; i++) {
		const struct log_burst *before = &log->bursts[i - 1];
		struct log_span span = log_span_between(log, i - 1, i, tick_ns, 1);

		if (span.is_sound && span.ns + span.gain_ns < -1 && !span.fits_restart &&
		    !before->false_since_pass && !before[1].false_since_pass)
			has_marked |= mark_beside(log, i, tick_ns, pass);
		if (before->knots && before->knot_is_on_line)
			tick_ns = before->knot_tick_ns;
	}
	return has_marked;
}
