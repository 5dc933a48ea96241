#include "segment.h"

#include <errno.h>
#include <stdlib.h>

/* One nanosecond each for rounding the time down and for rounding the growth down. */
#define ROUNDING_NS 2
/* Ticks further past the newest knot than this are nonsense rather than late. */
#define STALE_HORIZON_NS (30 * NS_PER_DAY)
#define REACH_BACK_NS (10 * NS_PER_S)

static uint64_t forecast_slope(const struct knot *knot, int clock)
{
	return clock == CLOCK_MONOTONIC_RAW ? knot->raw_slope : knot->monotonic_slope;
}

static uint64_t arrival_slope(const struct knot *previous, const struct knot *knot, int clock)
{
	if (clock != CLOCK_MONOTONIC_RAW)
		return knot->arrival_slope;
	return slope_from_ratio((uint64_t)(knot->raw_ns - previous->raw_ns),
				knot->ticks - previous->ticks);
}

/* How far a clock stands from the steady one whose rate it follows. */
static int64_t steady_offset_ns(const struct knot *knot, int clock)
{
	return clock == CLOCK_MONOTONIC_RAW ? 0 : knot_time_ns(knot, clock) - knot->monotonic_ns;
}

/* The reach is counted on RAW, so that it is the same for every clock. */
static uint64_t ticks_after(const struct knot *knot, int64_t reach_ns)
{
	uint64_t ticks = slope_ticks_in(knot->raw_slope, (uint64_t)MAX(reach_ns, 0));

	return MIN(ticks, UINT64_MAX - knot->ticks);
}

uint64_t segment_forecast_ticks(const struct knot *knot)
{
	return ticks_after(knot, knot->lifetime_ms * NS_PER_MS);
}

/* How far the epochs on the two sides of a break may be extended into it. */
static int64_t gap_reach_ns(const struct knot *before, const struct knot *after)
{
	uint32_t lifetime_ms = MAX(before->lifetime_ms, after->lifetime_ms);

	if (before->boot_tag != after->boot_tag || (before->flags & KNOT_FILLER) ||
	    (after->flags & (KNOT_FILLER | TIMESYNC_KNOT_AFTER_LOSS)))
		return 0;
	return MIN(after->raw_ns - before->raw_ns, lifetime_ms * NS_PER_MS);
}

/* The same in ticks at the rate of @knot, which is one of the two. */
static uint64_t gap_reach_ticks(const struct knot *before, const struct knot *after,
				const struct knot *knot)
{
	uint64_t ticks = ticks_after(knot, gap_reach_ns(before, after));

	/* A counter that only stood still showed no value twice. */
	if ((after->flags & KNOT_AFTER_PAUSE) && after->ticks > before->ticks)
		return MIN(ticks, after->ticks - before->ticks - 1);
	return ticks;
}

static uint64_t tail_ticks(const struct knot *last, const struct knot *next)
{
	return gap_reach_ticks(last, next, last);
}

static uint64_t head_ticks(const struct knot *previous, const struct knot *first)
{
	uint64_t ticks = gap_reach_ticks(previous, first, first);

	return MIN(ticks, first->ticks);
}

/* A line from @knot over the @count ticks that follow it, with the knot's own margins. */
static void start_at(const struct knot *knot, int clock, uint64_t slope, uint64_t count,
		     struct placement *out)
{
	*out = (struct placement){
		.segment = {
			.line = { knot->ticks + 1, count, knot->ticks, knot_time_ns(knot, clock), slope },
			.margins.early_ns = (int64_t)knot->early_ns + ROUNDING_NS,
			.margins.late_ns = (int64_t)knot->late_ns + ROUNDING_NS,
			.epoch = knot->epoch,
			.warming_up = knot->flags & TIMESYNC_KNOT_WARMING_UP,
		},
		.steady_offset_ns = steady_offset_ns(knot, clock),
		.boot_tag = knot->boot_tag,
		.bits = (uint16_t)knot_bits(knot),
	};
}

static int between(const struct knot *previous, const struct knot *knot, int clock,
		   struct placement *out)
{
	int64_t step_ns = steady_offset_ns(knot, clock) - steady_offset_ns(previous, clock);
	int64_t bow_ns = clock == CLOCK_MONOTONIC_RAW ? 0 : (int64_t)knot->host_bow_ns;
	struct margins *margins = &out->segment.margins;

	if ((previous->flags & TIMESYNC_KNOT_VOID) ||
	    (knot->flags & (TIMESYNC_KNOT_VOID | TIMESYNC_KNOT_AFTER_LOSS)))
		return -ENODATA;
	start_at(previous, clock, arrival_slope(previous, knot, clock),
		 knot->ticks - previous->ticks, out);
	if (knot->flags & KNOT_ORDER_ONLY) {
		margins->growth_per_ns = -1;
		margins->late_ns = knot_time_ns(knot, clock) - step_ns -
				   knot_time_ns(previous, clock) + knot->late_ns + ROUNDING_NS;
	} else {
		bow_ns += (int64_t)knot->bow_ns;
		margins->early_ns = MAX(margins->early_ns, (int64_t)knot->early_ns + ROUNDING_NS);
		margins->late_ns = MAX(margins->late_ns, (int64_t)knot->late_ns + ROUNDING_NS);
	}
	margins->early_ns += bow_ns + MAX(-step_ns, 0);
	margins->late_ns += bow_ns + MAX(step_ns, 0);
	out->segment.settled = true;
	return 0;
}

/* @most_ticks stops it at the next knot, when the past is replayed. */
static int forecast(const struct knot *knot, uint64_t ticks, uint64_t most_ticks, int clock,
		    struct placement *out)
{
	/* Covers rounding to float, and an age that is itself off by the slew. */
	const double room = 1.001;
	uint64_t count = segment_forecast_ticks(knot);
	double spread_ppb = MAX(knot->spread_ppb, 1);

	if (knot->flags & TIMESYNC_KNOT_VOID)
		return -ENODATA;
	if (ticks - knot->ticks > count) {
		if (ticks - knot->ticks > ticks_after(knot, STALE_HORIZON_NS))
			return -ERANGE;
		return knot->lifetime_ms ? -ESTALE : -EAGAIN;
	}
	start_at(knot, clock, forecast_slope(knot, clock), MIN(count, most_ticks - knot->ticks),
		 out);
	if (clock != CLOCK_MONOTONIC_RAW)
		spread_ppb += knot->host_spread_ppb;
	out->segment.margins.growth_per_ns = (float)(spread_ppb * 1e-9 * room);
	out->segment.margins.growth_per_ns2 = (float)(knot->wander_ppb * 0.5e-18 * room);
	return 0;
}

/* A suspend moves the wall clock forwards, and so hides as much of a step back. */
static int64_t hidden_step_ns(const struct knot *before, const struct knot *after, int clock)
{
	int64_t slept_ns =
		steady_offset_ns(after, CLOCK_BOOTTIME) - steady_offset_ns(before, CLOCK_BOOTTIME);

	if (clock != CLOCK_REALTIME || slept_ns <= 0)
		return 0;
	return CLAMP(slept_ns - knot_step_ns(before, after), 0, slept_ns);
}

/* Nobody saw when the break came or what the counter did, so the bound spans the whole gap. */
static void widen_over_gap(const struct knot *before, const struct knot *after, int clock,
			   struct segment *segment)
{
	int64_t step_ns = steady_offset_ns(after, clock) - steady_offset_ns(before, clock);
	int64_t gap_ns =
		MAX(after->raw_ns - before->raw_ns, after->monotonic_ns - before->monotonic_ns);
	/* A slew can stretch the extension by a tenth. */
	int64_t margin_ns =
		gap_ns + gap_ns / 8 + MAX(step_ns, -step_ns) + hidden_step_ns(before, after, clock);

	segment->margins.early_ns = margin_ns + before->early_ns + ROUNDING_NS;
	segment->margins.late_ns = margin_ns + after->late_ns + ROUNDING_NS;
}

/* An epoch's first value may have stood all through the gap, and through any step of the clock. */
static void widen_first_value(const struct knot *previous, const struct knot *first, int clock,
			      struct margins *margins)
{
	int64_t step_ns = steady_offset_ns(first, clock) - steady_offset_ns(previous, clock);

	margins->early_ns += knot_gap_ns(previous, first);
	if (previous->boot_tag != first->boot_tag)
		return;
	margins->early_ns += MAX(step_ns, 0);
	margins->late_ns += MAX(-step_ns, 0) + hidden_step_ns(previous, first, clock);
}

/* Ticks past the last knot of an epoch. @next begins the next epoch, or is NULL. */
static int past_the_end(const struct view *view, const struct knot *last, const struct knot *next,
			uint64_t ticks, int clock, bool predicted, struct placement *out)
{
	int r;

	if (!next) {
		r = forecast(last, ticks, UINT64_MAX, clock, out);
		if (r == -ERANGE)
			return r;
		if (view_is_live(view))
			return view->withheld || view->end <= view->page->boot_start ? -ESTALE : r;
		return view->withheld || r == -ESTALE ? -ERANGE : r;
	}
	if (ticks - last->ticks > tail_ticks(last, next))
		return -ERANGE;
	if (predicted || (last->flags & TIMESYNC_KNOT_VOID))
		return forecast(last, ticks, last->ticks + tail_ticks(last, next), clock, out);
	/* A break that proved false has no gap that could bound the answer. */
	if (next->flags & TIMESYNC_KNOT_VOID)
		return -ENODATA;
	start_at(last, clock, forecast_slope(last, clock), tail_ticks(last, next), out);
	widen_over_gap(last, next, clock, &out->segment);
	return 0;
}

/* Ticks up to the first knot of an epoch. @previous ends the epoch before, or is NULL. */
static int before_the_start(const struct knot *previous, const struct knot *first, uint64_t ticks,
			    int clock, bool predicted, struct placement *out)
{
	uint64_t count = previous ? head_ticks(previous, first) : 0;
	struct line *line = &out->segment.line;

	/* The knot before it has aged out, and with it the answer that was given. */
	if (!previous && first->arrival_slope)
		return -ENODATA;
	if (first->ticks - ticks > count)
		return -ERANGE;
	if (first->flags & TIMESYNC_KNOT_VOID)
		return -ENODATA;
	if (predicted)
		return -EAGAIN;

	start_at(first, clock, forecast_slope(first, clock), 1, out);
	if (ticks == first->ticks) {
		line->first_ticks = ticks;
		if (previous)
			widen_first_value(previous, first, clock, &out->segment.margins);
		out->segment.settled = true;
		return 0;
	}
	if (previous && (previous->flags & TIMESYNC_KNOT_VOID))
		return -ENODATA;
	line->first_ticks = line->origin_ticks = first->ticks - count;
	line->tick_count = count;
	line->origin_ns -= (int64_t)slope_apply(line->slope, count);
	widen_over_gap(previous, first, clock, &out->segment);
	return 0;
}

/* Either knot may be NULL. */
static int from_neighbours(const struct view *view, const struct knot *before,
			   const struct knot *after, uint32_t epoch, uint64_t ticks, int clock,
			   bool predicted, struct placement *out)
{
	bool has_start = before && before->epoch == epoch;
	bool has_end = after && after->epoch == epoch;

	if (has_start && has_end && !predicted)
		return between(before, after, clock, out);
	if (has_start && has_end)
		return after->flags & (KNOT_FILLER | TIMESYNC_KNOT_AFTER_LOSS) ?
			       -ENODATA :
			       forecast(before, ticks, after->ticks, clock, out);
	if (has_start)
		return past_the_end(view, before, after, ticks, clock, predicted, out);
	/* The bound of an epoch's first value rests on the knot before, which is gone. */
	if (has_end && !before && view->oldest && ticks == after->ticks)
		return -ENODATA;
	if (has_end)
		return before_the_start(before, after, ticks, clock, predicted, out);
	return after && !before && view->oldest ? -ENODATA : -ERANGE;
}

int segment_find(struct view *view, uint32_t epoch, uint64_t ticks, int clock, bool predicted,
		 struct placement *out)
{
	struct neighbours knots;
	int r;

	if (epoch > view->newest.epoch || view->end == view->oldest)
		return view_is_live(view) && epoch == view_present_epoch(view) ? -EAGAIN : -ERANGE;
	do {
		r = view_find_neighbours(view, epoch, ticks, &knots);
		if (r != 0)
			return r;
		r = from_neighbours(view, knots.before, knots.after, epoch, ticks, clock, predicted,
				    out);
	} while (!view_kept_neighbours(view, &knots));
	if (r != 0)
		return r;

	out->segment.line.origin_ns += view_namespace_offset_ns(view, clock);
	out->steady_offset_ns += view_namespace_offset_ns(view, clock);
	return line_covers(&out->segment.line, ticks) ? 0 : -EBADMSG;
}

uint64_t segment_reach_ticks(const struct knot *first)
{
	return MIN(slope_ticks_in(first->raw_slope, REACH_BACK_NS), first->ticks);
}

/* Knots that are gone may have settled those ticks, and a step may lie on either side of them. */
static int check_gap_before(struct view *view, uint64_t position, const struct knot *first)
{
	struct knot previous;
	int r;

	if (first->arrival_slope ||
	    (first->flags & (TIMESYNC_KNOT_VOID | TIMESYNC_KNOT_AFTER_LOSS)))
		return -ENODATA;
	if (position == view->oldest)
		return 0;
	r = view_get(view, position - 1, &previous);
	if (r != 0 || (previous.flags & KNOT_FILLER))
		return r != 0 ? r : -ENODATA;
	if (previous.boot_tag == first->boot_tag &&
	    llabs(knot_step_ns(&previous, first)) >= KNOT_LEAST_STEP_NS)
		return -ERANGE;
	return 0;
}

int segment_reach_back(struct view *view, uint32_t epoch, uint64_t ticks, int clock,
		       struct placement *out)
{
	struct line *line = &out->segment.line;
	struct knot first;
	uint64_t position, count, most_count;
	double age_s, doubt_ppb;
	int r;

	if (view->end == view->oldest)
		return -ERANGE;
	r = view_search(view, view->oldest, view->end - 1, KEY_TICKS, epoch, 0, &position);
	if (r == 0)
		r = position < view->end ? view_get(view, position, &first) : -ERANGE;
	if (r != 0)
		return r;
	most_count = segment_reach_ticks(&first);
	/* Before this boot, only the wall clock was the same clock. */
	if (clock != CLOCK_REALTIME)
		most_count = MIN(most_count, ticks_after(&first, first.monotonic_ns));
	if (first.epoch != epoch || ticks >= first.ticks || first.ticks - ticks > most_count)
		return -ERANGE;
	r = check_gap_before(view, position, &first);
	if (r != 0)
		return r;

	/* The margins are those of the line's far end, so it goes only twice as far as it must. */
	count = MIN(2 * (first.ticks - ticks), most_count);
	start_at(&first, clock, forecast_slope(&first, clock), 1, out);
	line->origin_ticks = first.ticks - segment_reach_ticks(&first);
	line->origin_ns += view_namespace_offset_ns(view, clock) -
			   (int64_t)slope_apply(line->slope, segment_reach_ticks(&first));
	line->first_ticks = first.ticks - count;
	line->tick_count = count;
	age_s = (double)slope_apply(line->slope, count) / 1e9;
	/* The rate was measured over the second or so that followed the knot. */
	doubt_ppb = first.spread_ppb + first.wander_ppb * (age_s / 2 + 1) +
		    (clock == CLOCK_MONOTONIC_RAW ? 0 : first.host_spread_ppb);
	out->segment.margins.early_ns += (int64_t)(doubt_ppb * age_s) + ROUNDING_NS;
	out->segment.margins.late_ns += (int64_t)(doubt_ppb * age_s) + ROUNDING_NS;
	out->steady_offset_ns += view_namespace_offset_ns(view, clock);
	return 0;
}

int segment_stretch_range(struct view *view, const struct stretch *stretch, uint64_t *least_ticks,
			  uint64_t *most_ticks)
{
	const struct knot *last = &stretch->last;
	struct knot first, neighbour;
	int r = view_get(view, stretch->first_position, &first);

	if (r < 0)
		return r;
	*least_ticks = first.ticks;
	if (stretch->first_position > view->oldest) {
		r = view_get(view, stretch->first_position - 1, &neighbour);
		if (r < 0)
			return r;
		/* The line that arrives at a step still shows the old time. */
		if (neighbour.epoch == first.epoch)
			*least_ticks += 1;
		else
			*least_ticks -= head_ticks(&neighbour, &first);
	}

	*most_ticks = last->ticks + segment_forecast_ticks(last);
	if (stretch->last_position + 1 == view->end)
		return 0;
	r = view_get(view, stretch->last_position + 1, &neighbour);
	if (r == 0)
		*most_ticks = neighbour.epoch == last->epoch ?
				      neighbour.ticks :
				      last->ticks + tail_ticks(last, &neighbour);
	return r;
}

int segment_ticks_at(struct view *view, const struct stretch *stretch, int clock, int64_t ns,
		     struct ticks_at *out)
{
	uint64_t position, slope, most_ticks = UINT64_MAX;
	struct knot base, next;
	bool is_bracketed = false;
	int128_t base_ns, next_ns, distance_ns;
	int r = view_search(view, stretch->first_position, stretch->last_position, clock,
			    stretch->last.epoch, (uint64_t)ns, &position);

	if (r == 0)
		r = view_get(view, position - (position > stretch->first_position), &base);
	if (r != 0)
		return r;
	out->is_inside = position > stretch->first_position && position <= stretch->last_position;
	base_ns = knot_time_ns(&base, clock);
	slope = forecast_slope(&base, clock);
	if (position > stretch->first_position && position < view->end) {
		r = view_get(view, position, &next);
		if (r < 0)
			return r;
		/* A time that a step has skipped is not in the segment. */
		next_ns = (int128_t)knot_time_ns(&next, clock) - steady_offset_ns(&next, clock) +
			  steady_offset_ns(&base, clock);
		is_bracketed = next.epoch == base.epoch && (out->is_inside || ns <= next_ns);
		if (is_bracketed) {
			slope = arrival_slope(&base, &next, clock);
		} else if (next.epoch == base.epoch) {
			/* The segment may hold a pause, so its slope says nothing beyond it. */
			base = next;
			base_ns = next_ns;
			slope = forecast_slope(&next, clock);
		}
		/* A step too small to end the stretch may have skipped the time. */
		if (out->is_inside)
			most_ticks = next.ticks - base.ticks;
	}

	distance_ns = ns - base_ns;
	if (distance_ns < 0) {
		out->ticks = (int128_t)base.ticks - slope_ticks_in(slope, (uint64_t)-distance_ns);
	} else {
		/* The last value that converts to no later than the time. */
		uint64_t count = slope_ticks_in(slope, (uint64_t)MIN(distance_ns + 1, INT64_MAX));

		count -= count && slope_apply(slope, count) > distance_ns;
		out->ticks = (int128_t)base.ticks + MIN(count, most_ticks);
	}
	out->least = is_bracketed ? base.ticks : out->ticks;
	out->most = is_bracketed ? next.ticks : out->ticks;
	return 0;
}
