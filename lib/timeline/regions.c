#include "regions.h"

static void add(struct region_walk *walk, struct region region)
{
	if (region.least_ticks <= region.most_ticks)
		walk->regions[walk->count++] = region;
}

/* Knots are withdrawn from the newest back, so the void ones are a stretch's last. */
static int keep_void_part(struct view *view, struct stretch *stretch)
{
	uint64_t high = stretch->last_position;

	while (stretch->first_position < high) {
		uint64_t middle = stretch->first_position + (high - stretch->first_position) / 2;
		struct knot knot;
		int r = view_get(view, middle, &knot);

		if (r < 0)
			return r;
		if (knot_is_withdrawn(&knot))
			high = middle;
		else
			stretch->first_position = middle + 1;
	}
	return 0;
}

static int read_piece(struct region_walk *walk)
{
	struct view *view = walk->view;
	struct piece *piece = &walk->piece;
	struct stretch *stretch = &piece->stretch;
	int r = view_stretch_before(view, stretch->first_position, stretch);

	if (r <= 0)
		return r;
	if (walk->has_begun)
		piece->shift_ns += knot_boot_shift_ns(&stretch->last, &piece->first);
	/* Recent ticks are decided from the page alone, whose oldest slot is the next to go. */
	if (stretch->first_position < view->ring_first &&
	    stretch->last_position >= view->ring_first)
		stretch->first_position = MIN(view->ring_first + 1, stretch->last_position);
	r = knot_is_withdrawn(&stretch->last) ? keep_void_part(view, stretch) : 0;
	if (r == 0)
		r = view_get(view, stretch->first_position, &piece->first);
	piece->epoch = (struct epoch_record){ .epoch = stretch->last.epoch,
					      .bits = (uint16_t)knot_bits(&stretch->last) };
	if (r == 0 && walk->wants_rates)
		r = epochs_get_for_knot(view, &stretch->last, &piece->epoch);
	return r < 0 ? r : 1;
}

static void add_gap(struct region_walk *walk, const struct piece *before, const struct piece *after)
{
	const struct knot *last = &before->stretch.last, *first = &after->first;
	int64_t gap_ns = knot_gap_ns(last, first);
	uint64_t head_ticks = MIN(knot_most_ticks_in(first, gap_ns), first->ticks);
	uint64_t tail_end = knot_most_ticks_after(last, gap_ns);
	bool has_only_paused = (first->flags & KNOT_AFTER_PAUSE) && first->ticks > last->ticks;
	/* If the next epoch began in the gap, any that nobody saw had only the time before it. */
	double age_ns = (double)first->ticks * slope_to_double(first->raw_slope);
	int64_t unseen_ns = age_ns <= (double)gap_ns ? gap_ns - (int64_t)age_ns : gap_ns;

	/* One that is back on its old line, which no restart could reach, showed no value twice
	 * either. */
	if (has_only_paused ||
	    (first->ticks > MAX(last->ticks, head_ticks) && first->ticks <= tail_end &&
	     tail_end - first->ticks <= (first->ticks - last->ticks) / (RATE_ROOM / 2))) {
		head_ticks = MIN(head_ticks, first->ticks - last->ticks - 1);
		tail_end = MIN(tail_end, first->ticks - 1);
	}
	if (head_ticks)
		add(walk, (struct region){ REGION_HEAD, &after->epoch, first->ticks - head_ticks,
					   first->ticks - 1, last, first, &after->stretch });
	if (last->ticks < UINT64_MAX)
		add(walk, (struct region){ REGION_TAIL, &before->epoch, last->ticks + 1, tail_end,
					   last, first, &before->stretch });
	if (has_only_paused)
		return;
	add(walk, (struct region){ REGION_RESTART, &after->epoch, 0,
				   knot_most_ticks_in(first, unseen_ns), last, first, NULL });
	add(walk, (struct region){ REGION_RESTART, &before->epoch, 0,
				   knot_most_ticks_in(last, unseen_ns), last, first, NULL });
}

/* Across a reboot, knots that were lost may have seen more time pass than the wall clock shows. */
static int add_lost_knots(struct region_walk *walk, const struct piece *before,
			  const struct piece *after)
{
	const struct knot *last = &before->stretch.last, *first = &after->first;
	struct epoch_record record;
	int r;

	if (last->boot_tag == first->boot_tag || first->epoch == last->epoch + 1)
		return 0;
	r = epochs_get_for_knot(walk->view, first, &record);
	if (r < 0 || !record.earlier.ticks)
		return r;
	walk->gone_epoch = regions_epoch_for_limit(record.earlier);
	add(walk, (struct region){ REGION_RESTART, &walk->gone_epoch, 0, record.earlier.ticks - 1,
				   last, first, NULL });
	return 0;
}

/* An edge that is not @knot itself is a filler, of which only the wall clock's time is known. */
static struct region gone_region(struct region_walk *walk, struct count_limit limit,
				 const struct knot *knot, int64_t edge_ns)
{
	walk->gone_edge = *knot;
	if (edge_ns != knot->realtime_ns) {
		walk->gone_edge.realtime_ns = edge_ns;
		walk->gone_edge.flags |= KNOT_FILLER;
		walk->gone_edge.early_ns = walk->gone_edge.late_ns = 0;
	}
	walk->gone_epoch = regions_epoch_for_limit(limit);
	return (struct region){ REGION_GONE, &walk->gone_epoch, 0, limit.ticks - 1, .from = NULL };
}

static void add_later_history(struct region_walk *walk)
{
	const struct later_history *later = &walk->view->timeline->later;
	struct region region;

	if (!later->limit.ticks)
		return;
	region = gone_region(walk, later->limit, &walk->piece.stretch.last, later->epoch_end_ns);
	region.from = &walk->gone_edge;
	add(walk, region);
}

static int add_earlier_history(struct region_walk *walk)
{
	struct piece *oldest = &walk->after;
	const struct epoch_record *epoch = &oldest->epoch;
	struct region region;
	int r;

	if (!walk->has_after || !walk->view->oldest || walk->view->timeline->is_one_job)
		return 0;
	r = epochs_get_for_knot(walk->view, &oldest->first, &oldest->epoch);
	if (r < 0 || epoch->first_ns == INT64_MIN)
		return r;
	region = gone_region(walk, epoch->earlier, &oldest->first, epoch->first_ns);
	region.to = &walk->gone_edge;
	if (epoch->first_ticks < oldest->first.ticks)
		add(walk, (struct region){ REGION_WATCHED, epoch, epoch->first_ticks,
					   oldest->first.ticks - 1, &walk->gone_edge,
					   &oldest->first, &oldest->stretch });
	if (epoch->earlier.ticks)
		add(walk, region);
	return 0;
}

int regions_next(struct region_walk *walk)
{
	struct piece *piece = &walk->piece;
	const struct knot *last = &piece->stretch.last;
	uint64_t later_ticks = 0;
	uint32_t later_epoch = 0;
	int r;

	if (walk->is_oldest)
		return 0;
	walk->count = 0;
	walk->is_newest = piece->stretch.first_position == walk->view->end;
	if (walk->has_begun) {
		later_epoch = last->epoch;
		later_ticks = piece->first.ticks;
		/* The counter ran on through readings that proved false, so they end no gap. */
		if (!knot_is_withdrawn(last)) {
			walk->after = *piece;
			walk->has_after = true;
		}
	}
	r = read_piece(walk);
	walk->has_begun = true;
	if (r <= 0) {
		walk->is_oldest = true;
		walk->is_newest = false;
		r = r < 0 ? r : add_earlier_history(walk);
		return r < 0 ? r : 1;
	}

	if (walk->is_newest)
		add_later_history(walk);
	if (walk->has_after && !knot_is_withdrawn(last) && walk->after.epoch.epoch != last->epoch) {
		add_gap(walk, piece, &walk->after);
		r = add_lost_knots(walk, piece, &walk->after);
	}
	walk->regions[walk->count++] = (struct region){
		REGION_WATCHED,	    &piece->epoch,
		piece->first.ticks, later_epoch == last->epoch ? later_ticks - 1 : last->ticks,
		&piece->first,	    last,
		&piece->stretch,
	};
	return r < 0 ? r : 1;
}
