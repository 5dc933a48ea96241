#include "locate.h"

#include <errno.h>

/* A counter that takes longer than this to wrap is placed without help. */
#define SLOW_WRAP_NS (3650 * (double)NS_PER_DAY)
/* How far a near time may lead the ticks, when it lies before the history that is kept. */
#define MOST_BLIND_LEAD_NS (60 * (double)NS_PER_S)

/* The search over all stretches for the places that fit one value. */
struct choice {
	const struct moment *near; /* NULL if the query has no near time */
	uint64_t ticks;
	uint64_t below; /* values this far below and above @ticks would get the same choice */
	uint64_t above;
	size_t fits;
	size_t enclosing_fits; /* those whose stretch encloses the near time */
	uint32_t epoch; /* the best fit so far */
	uint64_t extended_ticks;
	double distance_ns; /* from the near time: of the best fit, and of the second best */
	double second_distance_ns;
	double slowest_ns_per_tick;
};

static void narrow_window(struct choice *choice, int128_t below, int128_t above)
{
	choice->below = (uint64_t)CLAMP(below, 0, choice->below);
	choice->above = (uint64_t)CLAMP(above, 0, choice->above);
}

/* The first extended value from @least up that a counter of this width shows as @ticks. */
static int128_t first_match(uint64_t ticks, int128_t least, uint64_t mask)
{
	return least + ((ticks - (uint64_t)least) & mask);
}

/* Recent ticks are decided from the page alone, without the stretch's first knot. */
static int range_around(struct view *view, const struct stretch *stretch, int128_t match,
			uint64_t *least, uint64_t *most, bool *from_page)
{
	struct stretch recent = *stretch;
	int r = 0;

	*from_page = false;
	if (stretch->first_position <= view->ring_first && view->ring_first > view->oldest &&
	    stretch->last_position > view->ring_first) {
		recent.first_position = view->ring_first + 1;
		r = segment_stretch_range(view, &recent, least, most);
		*from_page = r == 0 && match >= *least;
	}
	return r < 0 || *from_page ? r : segment_stretch_range(view, stretch, least, most);
}

static int consider_uniquely(struct view *view, const struct stretch *stretch,
			     struct choice *choice)
{
	uint64_t mask = counter_mask(knot_bits(&stretch->last)), least, most;
	int128_t wrap = (int128_t)mask + 1, match;
	bool from_page;
	/* Only a counter that wraps can fit the older part of a stretch as well. */
	int r = range_around(view, stretch, mask == UINT64_MAX ? (int128_t)choice->ticks : -1,
			     &least, &most, &from_page);

	if (r != 0 || least > most)
		return r;
	match = first_match(choice->ticks, least, mask);
	if (match > most) {
		narrow_window(choice, match - most - 1, least + wrap - match - 1);
		return 0;
	}
	choice->fits += match + wrap <= most ? 2 : 1;
	choice->epoch = stretch->last.epoch;
	choice->extended_ticks = (uint64_t)match;
	narrow_window(choice, MIN(match - least, match + wrap - most - 1),
		      MIN(most - match, least + wrap - match - 1));
	return 0;
}

static void rank_fit(const struct query *query, const struct stretch *stretch, int128_t match,
		     int128_t near_ticks, struct choice *choice)
{
	double ns_per_tick = slope_to_double(stretch->last.raw_slope);
	double distance_ns = (double)(match - near_ticks) * ns_per_tick;

	/* A stream that seems to jump back has more likely gone on into the next epoch. */
	if (distance_ns < 0)
		distance_ns *= query->method == PLACE_FOLLOWING ? -7 : -1;
	choice->slowest_ns_per_tick = MAX(choice->slowest_ns_per_tick, ns_per_tick);
	if (!choice->fits++ || distance_ns < choice->distance_ns) {
		choice->second_distance_ns = choice->distance_ns;
		choice->distance_ns = distance_ns;
		choice->epoch = stretch->last.epoch;
		choice->extended_ticks = (uint64_t)match;
	} else {
		choice->second_distance_ns = MIN(choice->second_distance_ns, distance_ns);
	}
}

/* Returns 1 if no older stretch need be looked at. */
static int consider_near(struct view *view, const struct query *query,
			 const struct stretch *stretch, struct choice *choice)
{
	uint64_t mask = counter_mask(knot_bits(&stretch->last)), least, most;
	int128_t near_ticks, start = 0, match;
	bool encloses, from_page;
	int r = segment_ticks_at(view, stretch, choice->near->clock, choice->near->ns, &near_ticks,
				 &encloses);

	if (r < 0)
		return r;
	if (mask != UINT64_MAX)
		start = near_ticks - mask / (query->method == PLACE_FOLLOWING ? 8 : 2);
	match = first_match(choice->ticks, start, mask);
	r = range_around(view, stretch, match, &least, &most, &from_page);
	if (r != 0)
		return r;

	if (start <= most && start + mask >= least)
		narrow_window(choice, match - start, start + mask - match);
	if (match < least) {
		narrow_window(choice, mask, least - match - 1);
		return 0;
	}
	if (match > most) {
		narrow_window(choice, match - most - 1, mask);
		return from_page && mask != UINT64_MAX;
	}
	narrow_window(choice, match - least, most - match);
	choice->enclosing_fits += encloses && mask != UINT64_MAX;
	rank_fit(query, stretch, match, near_ticks, choice);
	/* Nothing from before the page can be nearer than a fit that is nearer than its start. */
	return (from_page && 2 * near_ticks >= match + least) || query->method == PLACE_NEAR_NOW;
}

/* Steps @stretch back to the next one that the query allows. Returns 1, or 0 at the end. */
static int previous_stretch(struct view *view, const struct query *query, const struct moment *near,
			    struct stretch *stretch)
{
	bool any_boot =
		query->epoch || query->method == PLACE_NEAR || query->method == PLACE_FOLLOWING;

	while (any_boot || stretch->first_position > view->page->boot_start) {
		int r = view_stretch_before(view, stretch->first_position, stretch);

		if (r <= 0)
			return r;
		if (query->epoch && stretch->last.epoch < query->epoch)
			break;
		if ((!query->epoch || stretch->last.epoch == query->epoch) &&
		    (!near || stretch->last.boot_tag == near->boot_tag))
			return 1;
	}
	return 0;
}

static int choose(struct view *view, const struct query *query, struct choice *choice)
{
	struct stretch stretch = { .first_position = view->end };
	int r;

	while ((r = previous_stretch(view, query, choice->near, &stretch)) > 0) {
		uint64_t mask = counter_mask(knot_bits(&stretch.last));

		if (choice->ticks > mask) {
			narrow_window(choice, choice->ticks - mask - 1, UINT64_MAX);
			continue;
		}
		r = query->method == PLACE_UNIQUELY ? consider_uniquely(view, &stretch, choice) :
						      consider_near(view, query, &stretch, choice);
		if (r != 0)
			break;
	}
	if (r < 0)
		return r;
	if (query->method == PLACE_UNIQUELY ? choice->fits > 1 : choice->enclosing_fits > 1)
		return -ENOTUNIQ;
	if (choice->fits > 1) {
		double lead = (choice->second_distance_ns - choice->distance_ns) / 16 /
			      choice->slowest_ns_per_tick;
		int128_t lead_ticks = lead > 0 ? (int128_t)MIN(lead, 0x1p63) : 0;

		narrow_window(choice, lead_ticks, lead_ticks);
	}
	return 0;
}

/* All the moments that the near time may stand for must agree. */
static int choose_near(struct view *view, const struct query *query, struct choice *choice)
{
	for (size_t i = 0; i < query->moment_count; i++) {
		struct choice other = { &query->moments[i], choice->ticks, choice->below,
					choice->above, .fits = 0 };
		int r = choose(view, query, &other);

		if (r < 0)
			return r;
		if (other.fits && choice->fits &&
		    (other.epoch != choice->epoch ||
		     other.extended_ticks != choice->extended_ticks))
			return -ENOTUNIQ;
		if (other.fits)
			*choice = other;
		narrow_window(choice, other.below, other.above);
	}
	return 0;
}

/* The ticks may have had a nearer place in an earlier epoch, and been given that time. */
static int check_against_lost_history(const struct query *query, struct choice *choice)
{
	double room_ticks;

	if (!query->epoch_after_near || choice->epoch == 1)
		return 0;
	if (choice->epoch != query->epoch_after_near || choice->distance_ns > MOST_BLIND_LEAD_NS)
		return -ENODATA;
	room_ticks = (MOST_BLIND_LEAD_NS - choice->distance_ns) / choice->slowest_ns_per_tick;
	narrow_window(choice, UINT64_MAX, (int128_t)MIN(room_ticks, 0x1p63));
	return 0;
}

/* Why nothing fits: the present epoch knows best whether the value is late, early or lost. */
static int explain_no_fit(struct view *view, const struct query *query, uint64_t ticks)
{
	uint32_t epoch = query->epoch ? query->epoch : view_present_epoch(view);
	uint64_t mask = counter_mask(knot_bits(&view->newest));
	struct placement unused;
	int r;

	if (mask != UINT64_MAX && epoch <= view->newest.epoch)
		return query->method == PLACE_NEAR_NOW && ticks <= mask ? -ESTALE : -ERANGE;
	r = segment_find(view, epoch, ticks, query->clock, query->predicted, &unused);
	return r < 0 ? r : -ERANGE;
}

/* Settles the choice without a search where it can. Returns 1 if it did. */
static int choose_directly(const struct view *view, const struct query *query,
			   struct choice *choice)
{
	const struct knot *newest = &view->newest;
	uint64_t mask = counter_mask(knot_bits(newest));
	int128_t start = MAX((int128_t)newest->ticks - mask / 2, 0);

	choice->epoch = query->epoch;
	choice->extended_ticks = choice->ticks;
	if (query->method != PLACE_IN_OWN_EPOCH)
		return query->method == PLACE_UNIQUELY && query->epoch == newest->epoch &&
		       mask == UINT64_MAX;
	if (mask == UINT64_MAX || query->epoch != newest->epoch)
		return 1;
	if (choice->ticks > mask)
		return -ERANGE;
	if (knot_wrap_ns(newest) < SLOW_WRAP_NS)
		return -ENOTUNIQ;
	choice->extended_ticks = (uint64_t)first_match(choice->ticks, start, mask);
	return 1;
}

int locate_ticks(struct view *view, const struct query *query, uint64_t ticks,
		 struct placement *out)
{
	struct line *line = &out->segment.line;
	struct choice choice;
	int r;

	/* Clearing all of it would cost the direct case a tenth of its time. */
	choice.ticks = choice.below = ticks;
	choice.above = UINT64_MAX - ticks;
	r = choose_directly(view, query, &choice);
	if (r == 0) {
		choice = (struct choice){ .ticks = ticks,
					  .below = choice.below,
					  .above = choice.above };
		r = query->method == PLACE_UNIQUELY ? choose(view, query, &choice) :
						      choose_near(view, query, &choice);
		if (r == 0)
			r = choice.fits ? check_against_lost_history(query, &choice) :
					  explain_no_fit(view, query, ticks);
	}
	if (r >= 0)
		r = segment_find(view, choice.epoch, choice.extended_ticks, query->clock,
				 query->predicted, out);
	if (r < 0)
		return r;
	if (query->is_in_long_gap && out->segment.settled)
		return -ENOTUNIQ;

	narrow_window(&choice, choice.extended_ticks - line->first_ticks,
		      MIN(line->first_ticks + line->tick_count - 1 - choice.extended_ticks,
			  counter_mask(out->bits) - ticks));
	out->wrap_ticks = choice.extended_ticks - ticks;
	line->origin_ticks -= out->wrap_ticks;
	line->first_ticks = ticks - choice.below;
	line->tick_count = choice.below + choice.above + 1;
	return 0;
}

int locate_time(struct view *view, const struct query *query, int64_t ns, uint64_t *ticks)
{
	struct stretch stretch = { .first_position = view->end };
	int result = view_is_live(view) && view_present_epoch(view) > view->newest.epoch ? -EAGAIN :
											   -ERANGE;
	struct placement placement;
	uint64_t found = 0;
	int r;

	ns -= view_namespace_offset_ns(view, query->clock);
	while ((r = previous_stretch(view, query, NULL, &stretch)) > 0) {
		bool is_newest = stretch.last_position + 1 == view->end;
		uint64_t least, most;
		bool inside, from_page;
		int128_t match;

		r = segment_ticks_at(view, &stretch, query->clock, ns, &match, &inside);
		if (r == 0)
			r = range_around(view, &stretch, match, &least, &most, &from_page);
		if (r != 0)
			return r;
		/* In the gap between two epochs, nobody knows what the counter showed. */
		if (match < least || match > UINT64_MAX || (match > most && !is_newest))
			continue;
		r = segment_find(view, stretch.last.epoch, (uint64_t)match, query->clock, false,
				 &placement);
		if (r == 0 && !placement.segment.settled &&
		    !(is_newest && match > stretch.last.ticks))
			continue;
		if (r == 0 && result == 0)
			return -ENOTUNIQ;
		if (r == 0)
			found = (uint64_t)match & counter_mask(placement.bits);
		if (result != 0)
			result = r;
		if (r == 0 && from_page)
			break;
	}
	if (r < 0)
		return r;
	if (result == 0)
		*ticks = found;
	return result;
}
