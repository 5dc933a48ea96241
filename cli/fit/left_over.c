#include "left_over.h"

#include <math.h>

#include "daemon/estimator/unsteady.h"
#include "log_span.h"

struct marker {
	struct reading_log *log;
	double tick_ns; /* the shortest that the counter is known or said to have */
	double line_tick_ns; /* 0 unless the log ends on a line */
	uint64_t step_ticks;
	bool has_marked;
};

/* What the counter did from each burst of a run to the next. */
struct moves {
	size_t rises, restarts;
	size_t leaps; /* that are neither */
	size_t losses; /* the rises that fell short, */
	size_t young_losses; /* and those of them that a restart fits as well */
	double counted_ns;
	double loss_ns; /* over the latest rises */
	double most_off_ns; /* of a rise, from the line's rate */
};

static void count_move(const struct marker *marker, size_t from, size_t to, struct moves *moves)
{
	struct log_span span =
		log_span_between(marker->log, from, to, marker->tick_ns, marker->step_ticks);
	double counted_ns = span.ns + span.gain_ns;
	bool has_risen =
		counted_ns >= -1 && span.gain_ns <= span.doubt_ns + MOST_RC_ERROR * span.ns;
	double loss_ns = -span.gain_ns - OSCILLATOR_TOLERANCE * span.ns;

	/* A step may hide the loss of each span, as when the beat passes for one, but not their
	 * sum. */
	moves->loss_ns = has_risen ? MAX(moves->loss_ns + loss_ns, loss_ns) : 0;
	if (!span.is_sound || span.fits_wrap || (!has_risen && !span.fits_restart)) {
		moves->leaps++;
	} else if (!has_risen) {
		moves->restarts++;
	} else {
		bool has_lost = loss_ns > 0 && moves->loss_ns > span.doubt_ns;
		double line_ns = counted_ns / marker->tick_ns * marker->line_tick_ns;

		moves->rises++;
		moves->losses += has_lost;
		moves->young_losses += has_lost && span.fits_restart;
		moves->counted_ns += counted_ns;
		if (marker->line_tick_ns > 0)
			moves->most_off_ns = MAX(moves->most_off_ns, fabs(line_ns - span.ns));
	}
}

static struct moves count_moves(const struct marker *marker, size_t first, size_t last)
{
	struct moves moves = { 0 };

	for (size_t from = first, to = first + 1; to <= last; to++) {
		if (log_burst_is_blank(marker->log, to))
			continue;
		if (!log_burst_is_blank(marker->log, from))
			count_move(marker, from, to, &moves);
		from = to;
	}
	return moves;
}

/* One that never moves may be replies that stick. */
static bool keeps_order(const struct marker *marker, const struct moves *moves)
{
	return !moves->leaps && (moves->counted_ns > marker->tick_ns / 2 || moves->restarts);
}

/* Order may have to bound the bursts that follow too, until a line has proved itself. */
static bool order_can_count(const struct marker *marker, size_t first, size_t end)
{
	for (size_t i = first + 1; i < MIN(end + STEADY_PERIODS, marker->log->burst_count); i++)
		if (log_span_between(marker->log, i - 1, i, marker->tick_ns, 1).fits_wrap)
			return false;
	return true;
}

static bool mark(struct marker *marker, size_t first, size_t end)
{
	if (!order_can_count(marker, first, end))
		return false;
	for (size_t i = first; i < end; i++) {
		struct log_burst *burst = &marker->log->bursts[i];

		marker->has_marked |= !burst->is_unsteady || burst->false_since_pass;
		burst->is_unsteady = true;
		burst->false_since_pass = 0;
	}
	return true;
}

/* Spares a line that has held from @first on the wait that otherwise follows unsteady bursts. */
static void mark_line(struct reading_log *log, size_t first)
{
	size_t end = MIN(first + STEADY_PERIODS, log->burst_count), knots = 0;

	for (size_t i = first; i < end; i++)
		knots += log->bursts[i].knot_is_on_line && log->bursts[i].knots &&
			 log->bursts[i].epoch == log->bursts[end - 1].epoch;
	/* The first two were held back for the third. */
	if (end - first <= MOST_HELD || knots + MOST_HELD - 1 < end - first)
		return;
	for (size_t i = first; i < first + MOST_HELD; i++)
		log->bursts[i].is_on_line = true;
}

/* With no other sign of sleep nearby, time that was lost where a restart fits is taken for one. */
static void mark_young_restarts(struct marker *marker, size_t first, size_t last)
{
	struct moves nearby =
		count_moves(marker, first, MIN(last + MOST_HELD, marker->log->burst_count - 1));

	if (nearby.losses > nearby.young_losses)
		return;
	for (size_t i = first + 1; i <= last; i++)
		marker->log->bursts[i].begins_epoch |=
			count_moves(marker, i - 1, i).young_losses > 0;
}

/*
 * The bursts from @first up to @end brought no knots. If a segment spans them, or the lines on both
 * sides proved them false, only a restart among them overturns that.
 */
static void mark_run(struct marker *marker, size_t first, size_t end, bool is_within_epoch)
{
	struct reading_log *log = marker->log;
	size_t last = MIN(end, log->burst_count - 1), blanks = 0;
	bool is_explained = is_within_epoch;
	struct moves moves;

	for (size_t i = first; i < end; i++) {
		blanks += log_burst_is_blank(log, i);
		is_explained |= log->bursts[i].false_since_pass && first > 0 && end <= last;
	}
	if (first + blanks >= end)
		return;
	moves = count_moves(marker, first - (first > 0), last);
	if (!keeps_order(marker, &moves) || (is_explained && !moves.restarts) ||
	    !mark(marker, first, end))
		return;
	mark_young_restarts(marker, first - (first > 0), last);
	mark_line(log, end);
	for (size_t i = first; i <= last; i++)
		log->bursts[i].off_ns = (uint64_t)ceil(moves.most_off_ns);
}

/*
 * A line that may be only an average does not say how far the counter ran between two epochs. Nor
 * can the margins of a log's first knot hold a long sleep. So order bounds the bursts at such
 * edges.
 */
static void mark_sleeping_edges(struct marker *marker, size_t end_before, size_t first,
				size_t brought)
{
	struct reading_log *log = marker->log;

	if (end_before && log->bursts[end_before - 1].knot_may_sleep)
		mark(marker, end_before - 1, end_before);
	if (log->bursts[brought].knot_may_sleep && first < brought &&
	    (end_before || log_span_between(log, first, first + 1, marker->tick_ns, 1).ns >
				   LONGEST_SLEEP_MARGIN_NS) &&
	    mark(marker, first, first + 1))
		mark_line(log, first + 1);
}

/*
 * An epoch ended after the burst @last. Order takes any rise for lost time, so it must be told of
 * the restart that may have done that: at a fall, or else where the line's own rate fits one.
 */
static void keep_restart(struct marker *marker, size_t last, size_t until)
{
	struct log_burst *bursts = marker->log->bursts, *first_to_fit = NULL;
	const double line_tick_ns = bursts[last].knot_tick_ns / (1 + MOST_RC_ERROR);
	bool has_fallen = false;

	for (size_t from = last, to = last + 1; to <= until; to++) {
		struct log_span span = log_span_between(marker->log, from, to, marker->tick_ns, 1);

		if (log_burst_is_blank(marker->log, to))
			continue;
		if (!first_to_fit &&
		    log_span_between(marker->log, from, to, line_tick_ns, 1).fits_restart)
			first_to_fit = &bursts[to];
		from = to;
		if (!span.is_sound || !span.fits_restart || span.fits_wrap)
			continue;
		bursts[to].begins_epoch |= span.shows_less;
		has_fallen |= span.shows_less;
	}
	if (first_to_fit && !has_fallen && bursts[last].knot_is_on_line)
		first_to_fit->begins_epoch = true;
}

/* No line goes on to the last burst, but the gap before it must compete for stamps. */
static void mark_end_after_wrap(struct marker *marker, size_t unused)
{
	const size_t last = marker->log->burst_count - 1;
	struct log_span span = log_span_between(marker->log, unused - 1, last, marker->tick_ns, 1);

	if (span.is_sound && span.fits_wrap && !marker->log->bursts[last].is_unsteady &&
	    mark(marker, last, last + 1))
		marker->log->bursts[last].begins_epoch = true;
}

static void mark_runs(struct marker *marker)
{
	const struct reading_log *log = marker->log;
	size_t unused = 0;
	uint32_t epoch = 0;

	for (size_t i = 0; i < log->burst_count; i++) {
		const struct log_burst *burst = &log->bursts[i];
		size_t first = i - MIN(i - unused, burst->held_bursts);

		if (!burst->knots)
			continue;
		mark_run(marker, unused, first, burst->epoch == epoch);
		if (burst->epoch != epoch)
			mark_sleeping_edges(marker, unused, first, i);
		if (burst->epoch != epoch && epoch)
			keep_restart(marker, unused - 1, first);
		/* Order goes by the nominal rate until a line has shown a faster one. */
		if (marker->line_tick_ns > 0)
			marker->tick_ns = MIN(marker->tick_ns, marker->line_tick_ns);
		epoch = burst->epoch;
		unused = i + 1;
	}
	mark_run(marker, unused, log->burst_count, false);
	if (epoch && unused < log->burst_count) {
		keep_restart(marker, unused - 1, log->burst_count - 1);
		mark_end_after_wrap(marker, unused);
	}
}

/*
 * With no line to vouch for the readings, lost time must explain why there is none. A counter that
 * restarts before every burst seems to lose time too, but it falls as often as it rises.
 */
static void mark_refused(struct marker *marker)
{
	struct moves moves = count_moves(marker, 0, marker->log->burst_count - 1);

	if (keeps_order(marker, &moves) && moves.losses && moves.rises > 2 * moves.restarts &&
	    (moves.losses > 2 * moves.young_losses || moves.rises > UNSTEADY_MOST_RISES))
		mark(marker, 0, marker->log->burst_count);
}

bool left_over_mark(struct reading_log *log, const struct knot *last, uint64_t step_ticks)
{
	struct marker marker = { log, 1e9 / log->nominal_hz, .step_ticks = step_ticks };

	if (last) {
		if (last->spread_ppb != SPREAD_UNKNOWN_PPB)
			marker.line_tick_ns = slope_to_double(last->raw_slope);
		mark_runs(&marker);
	} else if (log->burst_count > 2) {
		mark_refused(&marker);
	}
	return marker.has_marked;
}

size_t left_over_restarts(struct reading_log *log)
{
	const struct marker marker = { .log = log,
				       .tick_ns = 1e9 / log->nominal_hz,
				       .step_ticks = 1 };
	struct moves moves = count_moves(&marker, 0, MAX(log->burst_count, 1) - 1);

	/* One that never rises counts down. */
	if (!moves.rises || 4 * moves.leaps > moves.restarts)
		return 0;
	return UNSTEADY_MOST_RISES * moves.restarts >= moves.rises ? moves.restarts : 0;
}

void left_over_widen_first(const struct reading_log *log, struct knot *first)
{
	const struct counter_shape shape = { .mask = log->mask };
	const double tick_ns = slope_to_double(first->raw_slope);

	for (const struct timesync_reading *reading = log->readings;
	     reading < log->readings + log->reading_count &&
	     reading->after_ns < first->realtime_ns - first->early_ns;
	     reading++) {
		double ticks_ns = (double)((first->ticks - reading->ticks) & log->mask) * tick_ns;
		double miss_ns = fabs((double)(first->realtime_ns - reading->before_ns) - ticks_ns);
		double spread_ppb = MIN(miss_ns / MAX(ticks_ns, 1) * 1e9, SPREAD_UNKNOWN_PPB - 1);

		if (!counter_is_blank(&shape, reading->ticks))
			first->spread_ppb = MAX(first->spread_ppb, (uint32_t)spread_ppb);
	}
}
