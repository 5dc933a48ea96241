#include "places.h"

#include <math.h>

#include "segment.h"

/* The time of a counter's zero is a usual near time, and is known only so well. */
#define ZERO_DOUBT_NS NS_PER_MS

static double ns_per_tick(const struct knot *knot)
{
	return slope_to_double(knot->raw_slope);
}

static bool is_in_gap(const struct region *region)
{
	return region->kind != REGION_WATCHED && region->kind != REGION_GONE;
}

static const struct moment *near_or_present(const struct place_search *search)
{
	return search->near ?: search->query->moments;
}

/* The near time on the CLOCK_MONOTONIC of a knot that the walk holds. */
static int128_t near_at_ns(const struct place_search *search, const struct knot *knot)
{
	const struct region_walk *walk = search->walk;
	bool is_after = walk->has_after && knot->boot_tag == walk->after.first.boot_tag;

	return search->near_ns - (is_after ? walk->after.shift_ns : walk->piece.shift_ns);
}

/* The time that passes from the near time to a knot, whatever the wall clock does meanwhile. Only
 * the edge of history that is gone is known on the wall clock alone. */
static double offset_ns(const struct place_search *search, const struct knot *knot)
{
	if (knot->flags & KNOT_FILLER)
		return (double)((int128_t)knot->realtime_ns - near_or_present(search)->realtime_ns);
	return (double)(knot->monotonic_ns - near_at_ns(search, knot));
}

static bool is_wanted(const struct place_search *search, const struct region *region)
{
	const struct stamp_matcher *matcher = search->stamp->matcher;
	bool has_epoch = region->kind != REGION_RESTART && region->kind != REGION_GONE;
	uint32_t after_epoch = matcher ? matcher->after_epoch : 0;

	if (search->query->epoch)
		return has_epoch && region->epoch->epoch == search->query->epoch;
	/* A stream is taken to skip no restart within a brief gap. */
	if (region->kind == REGION_RESTART && after_epoch && !search->near && region->to &&
	    knot_gap_ns(region->from, region->to) <= brief_gap_ns(region->from))
		return false;
	if (has_epoch)
		return region->epoch->epoch > after_epoch;
	return !region->to || region->to->epoch > after_epoch;
}

/* To the nearest moment of the region. At its very edge, the knot there is nearer. */
static double offset_of_span(const struct place_search *search, const struct region *region)
{
	double from_ns = region->from ? offset_ns(search, region->from) : -INFINITY;

	if (from_ns >= 0)
		return from_ns + 1;
	return (region->to ? MIN(offset_ns(search, region->to), 0) : 0) - 1;
}

/* Of a stamp that repeats, only the match within half a period of the near time counts. */
static int match_on_line(struct place_search *search, const struct region *region, int128_t period,
			 struct place *place)
{
	const struct knot *last = &region->stretch->last;
	int128_t near_ns = near_at_ns(search, last);
	int128_t least = region->least_ticks, most = region->most_ticks, start = 0, match;
	struct ticks_at near;
	int r;

	if (!period && !sought_match(search->stamp, region->epoch, least, most, &match))
		return 0;
	r = segment_ticks_at(search->view, region->stretch, CLOCK_MONOTONIC,
			     (int64_t)CLAMP(near_ns, INT64_MIN, INT64_MAX), &near);
	if (r < 0)
		return r;
	if (period) {
		start = near.ticks -
			(period - 1) / (search->query->method == PLACE_FOLLOWING ? 8 : 2);
		least = MAX(least, start);
		most = MIN(most, start + period - 1);
	}
	if (period && !sought_match(search->stamp, region->epoch, least, most, &match))
		return 0;
	if (period && search->query->method != PLACE_FOLLOWING)
		search->slack_ns = MIN(search->slack_ns,
				       (double)MIN(match - start, start + period - 1 - match) *
					       ns_per_tick(last) / 3);
	place->ticks = (uint64_t)match;
	place->has_line = true;
	place->exact_ns = fabs((double)(match - near.ticks)) * ns_per_tick(last);
	/* The counter may have slept, so all of the near time's segment is as near as can be. */
	place->offset_ns =
		(double)(match - CLAMP(match, near.least, near.most)) * ns_per_tick(last);
	place->is_beside_near = near.is_inside;
	return 1;
}

/* How much longer than the gap had lasted at the near time a counter takes from zero to a place. */
static double time_beyond_restart_ns(const struct place_search *search, const struct region *region,
				     const struct place *place)
{
	return (double)(place->ticks & counter_mask(region->epoch->bits)) *
		       ns_per_tick(region->from) +
	       MIN(offset_ns(search, region->from), 0);
}

static int match_near(struct place_search *search, const struct region *region, struct place *place)
{
	int128_t period = sought_period(search->stamp, region->epoch), match;
	bool is_on_line = region->kind == REGION_WATCHED || (region->stretch && !region->from);
	double span_ns = is_on_line ? 0 : offset_of_span(search, region);
	double period_ns = (double)period * ns_per_tick(region->from ? region->from : region->to);
	int r = 0;

	if (period)
		search->shortest_period_ns = MIN(search->shortest_period_ns, period_ns);
	place->period_ns = period ? period_ns : INFINITY;
	if (period && fabs(span_ns) > period_ns + 1)
		return 0;
	if (region->stretch)
		r = match_on_line(search, region, period, place);
	if (r < 0 || is_on_line)
		return r;
	if (r == 0 && !sought_match(search->stamp, region->epoch, region->least_ticks,
				    region->most_ticks, &match))
		return 0;
	/* Nothing says when in a gap it was. Its line only picks between the gap's two epochs. */
	place->offset_ns = span_ns + copysign(r ? place->exact_ns / 1e6 : 0, span_ns);
	place->exact_ns = MAX(place->exact_ns, fabs(span_ns));
	/* Until the next epoch was seen, a place nearer than a restart could come was settled. */
	if (region->kind == REGION_HEAD && region->from && search->query->method == PLACE_NEAR)
		place->exact_ns =
			MAX(place->exact_ns, time_beyond_restart_ns(search, region, place));
	place->is_beside_near = false;
	return 1;
}

/* The range that is left of an epoch omits its earlier wraps, which a stamp may count. */
static bool match_past_wrap(struct place_search *search, const struct region *region,
			    int128_t *match)
{
	const struct knot *edge = region->to ? region->to : region->from;

	return region->kind == REGION_GONE && search->stamp->matcher &&
	       sought_match(search->stamp, region->epoch,
			    (int128_t)counter_mask(knot_bits(edge)) + 1, UINT64_MAX, match);
}

static int match_anywhere(struct place_search *search, const struct region *region,
			  struct place *place)
{
	int128_t period = sought_period(search->stamp, region->epoch), match;

	if (!sought_match(search->stamp, region->epoch, region->least_ticks, region->most_ticks,
			  &match) &&
	    !match_past_wrap(search, region, &match))
		return 0;
	place->ticks = (uint64_t)match;
	place->count += period ? (uint64_t)((region->most_ticks - match) / period) : 0;
	place->has_line = region->stretch != NULL;
	return 1;
}

/* The least time that a counter took from zero. An epoch's first knot has only a rough rate. */
static double least_age_ns(const struct stretch *stretch, uint64_t ticks)
{
	return (double)ticks * ns_per_tick(&stretch->last) *
	       (1 - MIN(stretch->last.spread_ppb / 1e9, 1.0 / RATE_ROOM));
}

/* A forecast that is run backwards covers no earlier restart, so the question must rule one out. */
static void judge_reach_back(const struct place_search *search, struct place *place)
{
	const struct stamp_matcher *matcher = search->stamp->matcher;
	const struct region *region = place->region;
	const struct knot *first = region->to;

	if (region->kind != REGION_HEAD || !matcher)
		return;
	if (!search->near) {
		place->may_reach_back =
			search->query->epoch || matcher->after_epoch || !region->from;
		return;
	}
	place->unwatched_ns = offset_ns(search, first);
	place->may_reach_back =
		search->query->epoch ||
		place->unwatched_ns <= least_age_ns(region->stretch, first->ticks) - first->late_ns;
}

/* Returns 1 if the region holds a place. */
static int try_region(struct place_search *search, const struct region *region)
{
	struct place place = { .region = region, .count = 1 };
	int r;

	if (!is_wanted(search, region))
		return 0;
	search->slowest_ns_per_tick = MAX(search->slowest_ns_per_tick,
					  ns_per_tick(region->to ? region->to : region->from));
	search->fastest_hz = MAX(search->fastest_hz, region->epoch->nominal_hz);
	r = search->near ? match_near(search, region, &place) :
			   match_anywhere(search, region, &place);
	if (r <= 0)
		return r;
	judge_reach_back(search, &place);
	search->take(search, &place);
	return 1;
}

/* A place for any stamp at all, at the near time. */
static void take_unknown(struct place_search *search, const struct knot *from,
			 const struct knot *to)
{
	struct region region = { REGION_RESTART, .from = from, .to = to };

	if (!search->query->epoch && !search->near->is_watched)
		search->take(search, &(struct place){ .region = &region, .count = 1 });
}

/* Only a time that was given says that the stamp is from where nobody watched. */
static void take_blind(struct place_search *search, const struct knot *from, const struct knot *to)
{
	if (search->query->method == PLACE_NEAR)
		take_unknown(search, from, to);
}

static double blind_ns(const struct knot *knot)
{
	return MAX((double)MOST_BLIND_NS, (double)(knot->lifetime_ms * NS_PER_MS));
}

/* Since the newest knot the counter may have restarted, or may yet do so. */
static int try_restart_since(struct place_search *search, const struct piece *newest,
			     double silence_ns)
{
	const struct query *query = search->query;
	const struct knot *last = &newest->stretch.last;
	struct region region = { REGION_RESTART, &newest->epoch, 0,
				 knot_most_ticks_in(last, (int64_t)silence_ns), .from = last };
	const struct later_history *later = &search->view->timeline->later;
	int128_t period = sought_period(search->stamp, &newest->epoch), match;
	bool has_wrapped = period && (int128_t)last->ticks + segment_forecast_ticks(last) >= period;
	double ahead_ns, distance_ns;

	if (!search->near)
		return try_region(search, &region);
	search->is_near_after_history = query->method == PLACE_NEAR;
	if (query->method != PLACE_FOLLOWING &&
	    (query->is_in_unwatched_boot ||
	     (later->limit.ticks &&
	      search->near->realtime_ns > later->epoch_end_ns + last->late_ns)))
		take_unknown(search, last, NULL);
	else if (silence_ns > blind_ns(last))
		take_blind(search, last, NULL);
	/* Once a value wraps, it is small so often that the daemon's forecast must be believed. */
	if (!is_wanted(search, &region) ||
	    (has_wrapped && query->is_predicting && query->method == PLACE_FOLLOWING) ||
	    !sought_match(search->stamp, &newest->epoch, 0, UINT64_MAX, &match))
		return 0;
	ahead_ns = (double)match * ns_per_tick(last) * RATE_ROOM / (RATE_ROOM + 1) - silence_ns;
	search->slack_ns = MIN(search->slack_ns, fabs(ahead_ns) / 3);
	if (query->method == PLACE_NEAR)
		search->restart_ns = MAX(ahead_ns, 0);
	search->believes_forecast = ahead_ns <= 0 && has_wrapped && query->is_predicting;
	/* Even then, it is likelier than a place that is far off. */
	distance_ns = search->believes_forecast ? MOST_BLIND_NS : 1;
	if (ahead_ns <= 0)
		search->take(search,
			     &(struct place){ &region, .count = 1, .offset_ns = -distance_ns,
					      .exact_ns = distance_ns });
	return 0;
}

static int try_newest(struct place_search *search, struct region_walk *walk)
{
	const struct query *query = search->query;
	const struct timeline *timeline = search->view->timeline;
	const struct knot *last = &walk->piece.stretch.last;
	struct region *watched = &walk->regions[walk->count - 1];
	double silence_ns = query->moment_count ? MIN(-offset_ns(search, last), 0x1p62) : 0;

	watched->most_ticks =
		MAX(last->ticks + segment_forecast_ticks(last), timeline->later.epoch_ticks);
	if (search->near && search->near->is_watched)
		silence_ns = 0;
	if (timeline->is_one_job)
		return 0;
	if (silence_ns > 0)
		watched->most_ticks =
			MAX(watched->most_ticks, knot_most_ticks_after(last, (int64_t)silence_ns));
	/* A place still to come would be the answer later on, so none further off may be now. */
	if (search->near && (query->method != PLACE_NEAR_NOW || !view_is_live(search->view) ||
			     sought_period(search->stamp, watched->epoch)))
		watched->most_ticks = UINT64_MAX;
	return silence_ns > 0 ? try_restart_since(search, &walk->piece, silence_ns) : 0;
}

/* Before history began, only the time that the counter took to reach its first value is known. */
static int try_oldest(struct place_search *search, const struct region_walk *walk)
{
	const struct stamp_matcher *matcher = search->stamp->matcher;
	const struct piece *oldest = &walk->after;
	const struct region *aged = walk->count ? walk->regions : NULL;
	bool has_aged = aged && aged->kind == REGION_WATCHED;
	const struct knot *first = has_aged ? aged->from : &oldest->first;
	uint64_t ticks = has_aged ? aged->least_ticks : first->ticks;
	bool is_after_gap = walk->count > has_aged;
	double age_ns = is_after_gap ? 0 : blind_ns(first);
	uint64_t head_ticks = knot_most_ticks_in(first, (int64_t)age_ns + first->early_ns);
	struct region head = { REGION_HEAD, &oldest->epoch,  0, ticks - 1, NULL,
			       first,	    &oldest->stretch };
	int r = 0;

	/* With no near time, a whole minute would make most values that repeat fit twice. */
	if (!search->near && sought_period(search->stamp, &oldest->epoch))
		head_ticks = segment_reach_ticks(first);
	if (search->view->timeline->is_one_job && !matcher)
		head_ticks = 0;
	head.least_ticks = ticks - MIN(head_ticks, ticks);
	if (!is_after_gap && head.least_ticks < ticks)
		r = try_region(search, &head);
	if (!search->near || search->view->timeline->is_one_job)
		return MIN(r, 0);
	if (offset_ns(search, &oldest->first) > oldest->first.early_ns)
		search->before_history_ns = offset_ns(search, &oldest->first);
	/* A step back that has aged out hides how long before the history the near time was. */
	if (search->view->oldest && search->before_history_ns > 0 &&
	    search->query->moment_count == 1 &&
	    search->near->realtime_ns <= oldest->epoch.repeated_ns)
		take_blind(search, NULL, first);
	age_ns = MIN(age_ns, least_age_ns(&oldest->stretch, ticks));
	if (r == 0 && offset_ns(search, first) >
			      age_ns + first->early_ns + (is_after_gap ? 0 : (double)ZERO_DOUBT_NS))
		take_blind(search, NULL, first);
	return MIN(r, 0);
}

/* Only the gap's own lines can answer for a near time in it, and only close to a knot. */
static void try_depths_of_gap(struct place_search *search, const struct knot *last,
			      const struct knot *next, bool has_place)
{
	double from_ns = offset_ns(search, last);

	if (from_ns >= 0)
		search->epoch_after_near = next->epoch;
	if (-from_ns > (has_place ? blind_ns(last) : last->late_ns) &&
	    offset_ns(search, next) > (has_place ? blind_ns(last) : next->early_ns))
		take_blind(search, last, next);
}

static int try_step(struct place_search *search, struct region_walk *walk)
{
	bool has_gap = false, is_gap_taken = false;
	int r = walk->is_newest ? try_newest(search, walk) : 0;

	for (size_t i = 0; r >= 0 && i < walk->count; i++) {
		const struct region *region = &walk->regions[i];

		has_gap |= is_in_gap(region);
		/* A gap's own epochs have bounds that span it, and so cover any restart in it. */
		if (region->kind == REGION_RESTART && is_gap_taken)
			continue;
		r = try_region(search, region);
		is_gap_taken |= r > 0 && is_in_gap(region);
	}
	if (r < 0)
		return r;
	if (search->near && has_gap)
		try_depths_of_gap(search, &walk->piece.stretch.last, &walk->after.first,
				  is_gap_taken);
	return walk->is_oldest && walk->has_after ? try_oldest(search, walk) : 0;
}

/* Whether the page alone shows that the stamp fits nowhere before this piece. */
static bool is_beyond_all_earlier(struct place_search *search, const struct piece *piece)
{
	struct epoch_record record, earlier;
	int128_t match;

	if (sought_period(search->stamp, &piece->epoch) ||
	    !sought_match(search->stamp, &piece->epoch, piece->first.ticks, UINT64_MAX, &match))
		return false;
	if (search->query->epoch)
		return search->query->epoch == piece->epoch.epoch;
	if (!page_read_epoch(search->view->page, piece->epoch.epoch, &record) ||
	    (record.flags & EPOCH_PARTIAL))
		return false;
	earlier = regions_epoch_for_limit(record.earlier);
	search->fastest_hz = MAX(search->fastest_hz, earlier.nominal_hz);
	return !sought_match(search->stamp, &earlier, 0, (int128_t)record.earlier.ticks - 1,
			     &match);
}

static bool is_done(struct place_search *search, const struct region_walk *walk)
{
	const struct piece *piece = &walk->piece;
	const struct stamp_matcher *matcher = search->stamp->matcher;
	uint32_t least_epoch = MAX(search->query->epoch, matcher ? matcher->after_epoch + 1 : 0);
	double distance_ns = search->near ? -offset_ns(search, &piece->first) : 0;

	if (walk->is_oldest || (piece->stretch.last.flags & TIMESYNC_KNOT_VOID))
		return false;
	if (piece->epoch.epoch < least_epoch)
		return true;
	/* An earlier near time may lie where nobody watched. */
	if (distance_ns < 0)
		return false;
	if (search->query->moment_count <= 1 && is_beyond_all_earlier(search, piece))
		return true;
	/* Before a step back, an older piece may have come nearer. */
	if (search->near)
		distance_ns = MIN(distance_ns, (double)((int128_t)search->near->realtime_ns -
							search->query->unrepeated_ns));
	return distance_ns >= 0 && search->has_enough && search->has_enough(search, distance_ns);
}

/* Puts the near time, or else the present, on the clock of the walk's first piece. */
static int begin_clock(struct place_search *search, const struct stretch *first)
{
	const struct moment *moment = near_or_present(search);
	int128_t shift_ns = 0;
	int r = 0;

	if (!search->query->moment_count)
		return 0;
	if (moment->boot_tag != first->last.boot_tag)
		r = view_boot_shift(search->view, MIN(moment->position, first->last_position),
				    MAX(moment->position, first->last_position), &shift_ns);
	search->near_ns =
		moment->ns + (moment->position < first->last_position ? shift_ns : -shift_ns);
	search->end_offset_ns = offset_ns(search, &first->last);
	return r;
}

int places_find(struct place_search *search)
{
	struct region_walk walk;
	int r;

	search->walk = &walk;
	search->slack_ns = search->restart_ns = search->shortest_period_ns = INFINITY;
	regions_begin(&walk, search->view, search->end ? search->end : search->view->end,
		      search->stamp->matcher != NULL);
	r = regions_next(&walk);
	if (r > 0 && !walk.is_oldest)
		r = begin_clock(search, &walk.piece.stretch) ?: r;
	while (r > 0 && (r = try_step(search, &walk)) == 0 && !is_done(search, &walk))
		r = regions_next(&walk);
	search->walk = NULL;
	return MIN(r, 0);
}
