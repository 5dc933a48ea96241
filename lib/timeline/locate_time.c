/* The reverse of placing a stamp: the value that the counter showed at a time. */
#include "locate.h"

#include <errno.h>

struct time_search {
	struct view *view;
	const struct query *query;
	int64_t ns; /* this and the next two are in the initial time namespace */
	int64_t from_ns; /* no other stretch competes between these */
	int64_t to_ns;
	int result;
	uint64_t ticks;
	struct placement placement;
};

/* Times on a steady clock are this boot's, unless the query says where to look. */
static int previous_stretch(const struct time_search *search, struct stretch *stretch)
{
	const struct query *query = search->query;
	bool any_boot =
		query->epoch || query->method == PLACE_NEAR || query->clock == CLOCK_REALTIME;

	while (any_boot || stretch->first_position > search->view->page->boot_start) {
		int r = view_stretch_before(search->view, stretch->first_position, stretch);

		if (r <= 0 || !query->epoch || stretch->last.epoch == query->epoch)
			return r;
		if (stretch->last.epoch < query->epoch)
			break;
	}
	return 0;
}

/* Recent times are decided from the page alone, without the stretch's first knot. */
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

static void keep_clear_of(struct time_search *search, const struct stretch *stretch, int128_t match,
			  uint64_t least, uint64_t most)
{
	/* Half, as the line that gave @match may be far from the stretch's true course. */
	double ns_per_tick = slope_to_double(stretch->last.raw_slope) / 2;

	if (match > most)
		search->from_ns =
			MAX(search->from_ns,
			    search->ns -
				    (int64_t)MIN((double)(match - most - 1) * ns_per_tick, 0x1p60));
	else
		search->to_ns =
			MIN(search->to_ns,
			    search->ns + (int64_t)CLAMP((double)(least - match - 1) * ns_per_tick,
							0, 0x1p60));
	if (match >= least && match <= most)
		search->from_ns = search->ns;
}

/* Returns 1 if no older stretch need be looked at. */
static int try_stretch(struct time_search *search, const struct stretch *stretch)
{
	struct view *view = search->view;
	int clock = search->query->clock;
	bool is_newest = stretch->last_position + 1 == view->end, from_page;
	struct placement placement;
	uint64_t least, most;
	struct ticks_at at;
	int64_t unrepeated_ns;
	int r = segment_ticks_at(view, stretch, clock, search->ns, &at);

	if (r == 0)
		r = range_around(view, stretch, at.ticks, &least, &most, &from_page);
	if (r != 0)
		return r;
	r = 1;
	if (at.ticks >= least && at.ticks <= (is_newest ? UINT64_MAX : most))
		r = segment_find(view, stretch->last.epoch, (uint64_t)at.ticks, clock, false,
				 &placement);
	/* In the gap between two epochs, nobody knows what the counter showed. */
	if (r > 0 || (r == 0 && !placement.segment.settled &&
		      !(is_newest && at.ticks > stretch->last.ticks))) {
		keep_clear_of(search, stretch, at.ticks, least, most);
		return 0;
	}
	if (r == 0 && search->result == 0)
		return -ENOTUNIQ;
	if (search->result != 0)
		search->result = r;
	if (r != 0) {
		search->from_ns = search->to_ns = search->ns;
		return 0;
	}
	search->ticks = (uint64_t)at.ticks;
	search->placement = placement;
	unrepeated_ns = clock == CLOCK_REALTIME ? view_unrepeated_ns(view) : INT64_MIN;
	if (!from_page || search->ns < unrepeated_ns)
		return 0;
	search->from_ns = MAX(search->from_ns, unrepeated_ns);
	return 1;
}

int locate_time(struct view *view, const struct query *query, int64_t ns, uint64_t *ticks,
		struct inverse *inverse)
{
	int64_t offset_ns = view_namespace_offset_ns(view, query->clock);
	struct time_search search = { view,	     query,	    ns - offset_ns,
				      INT64_MIN / 2, INT64_MAX / 2, .result = -ERANGE };
	const struct line *line = &search.placement.segment.line;
	struct stretch stretch = { .first_position = view->end };
	int64_t last_ns;
	int r;

	if (view_is_live(view) && view_present_epoch(view) > view->newest.epoch)
		search.result = -EAGAIN;
	while ((r = previous_stretch(&search, &stretch)) > 0 &&
	       (r = try_stretch(&search, &stretch)) == 0)
		;
	if (r < 0 || search.result < 0)
		return r < 0 ? r : search.result;
	*ticks = search.ticks & counter_mask(search.placement.bits);
	if (!inverse)
		return 0;
	inverse->placement = search.placement;
	inverse->first_ns = MAX(line_time_ns(line, line->first_ticks), search.from_ns + offset_ns);
	/* The line's last tick is the next one's origin, from which a small step may part it. */
	last_ns = MIN(line_time_ns(line, line->first_ticks + line->tick_count - 1) - 1,
		      search.to_ns + offset_ns);
	inverse->ns_count =
		last_ns < inverse->first_ns ? 0 : (uint64_t)(last_ns - inverse->first_ns) + 1;
	return 0;
}
