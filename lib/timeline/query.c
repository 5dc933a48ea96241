#include "query.h"

#include <errno.h>

#define KNOWN_FLAGS (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW | TIMESYNC_ANY_EPOCH | TIMESYNC_PREDICTED)
#define SAME_MOMENT_NS (2 * NS_PER_MS)

static bool is_known_clock(int clock)
{
	return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC ||
	       clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME;
}

/* A wall-clock time as one stretch would read it. */
struct reading_of_time {
	struct moment moment;
	/* 0 if the clock may have shown it while that stretch's offset held: between its knots, or
	 * as far as the knot on either side. */
	int64_t miss_ns;
	bool is_in_page;
	bool is_in_long_gap;
	bool is_before_history;
};

static int read_by_stretch(struct view *view, const struct stretch *stretch, int64_t realtime_ns,
			   struct reading_of_time *out)
{
	struct knot knot, neighbour;
	uint64_t position, beyond;
	int64_t ns, from_ns, to_ns;
	int r = view_search(view, stretch->first_position, stretch->last_position, CLOCK_REALTIME,
			    stretch->last.epoch, (uint64_t)realtime_ns, &position);

	if (r == 0)
		r = view_get(view, MIN(position, stretch->last_position), &knot);
	if (r != 0)
		return r;
	ns = realtime_ns - knot.realtime_ns + knot.monotonic_ns;
	*out = (struct reading_of_time){ .moment = { ns, knot.boot_tag, CLOCK_MONOTONIC },
					 .is_in_page = position > view->ring_first };
	if (position > stretch->first_position && position <= stretch->last_position)
		return 0;

	out->is_before_history = view->oldest && position == view->oldest;
	beyond = position > stretch->last_position ? position : position - 1;
	neighbour = knot;
	if (beyond == view->end)
		neighbour.monotonic_ns += knot.lifetime_ms * NS_PER_MS;
	else if (beyond >= view->oldest && beyond < view->end)
		r = view_get(view, beyond, &neighbour);
	if (neighbour.boot_tag != knot.boot_tag)
		neighbour = knot;
	from_ns = MIN(knot.monotonic_ns, neighbour.monotonic_ns);
	to_ns = MAX(knot.monotonic_ns, neighbour.monotonic_ns);
	out->miss_ns = MAX(MAX(from_ns - ns, ns - to_ns), 0);
	out->is_in_long_gap = neighbour.epoch != knot.epoch && ns > from_ns && ns < to_ns &&
			      (double)(to_ns - from_ns) > knot_wrap_ns(&knot);
	return r;
}

static int add_moment(struct query *query, struct moment moment)
{
	for (size_t i = 0; i < query->moment_count; i++)
		if (query->moments[i].boot_tag == moment.boot_tag &&
		    (uint64_t)(query->moments[i].ns - moment.ns + SAME_MOMENT_NS) <=
			    2 * SAME_MOMENT_NS)
			return 0;
	if (query->moment_count == QUERY_MAX_MOMENTS)
		return -ENOTUNIQ;
	query->moments[query->moment_count++] = moment;
	return 0;
}

/* Every moment at which the wall clock may have shown the time; else the nearest that it came. */
static int find_moments(struct view *view, int64_t realtime_ns, struct query *query)
{
	struct stretch stretch = { .first_position = view->end };
	int64_t least_miss_ns = INT64_MAX;
	struct moment nearest = { 0 };
	int r;

	while ((r = view_stretch_before(view, stretch.first_position, &stretch)) > 0) {
		struct reading_of_time found;

		if (query->epoch && stretch.last.epoch != query->epoch)
			continue;
		r = read_by_stretch(view, &stretch, realtime_ns, &found);
		if (r != 0 || (found.miss_ns == 0 && (r = add_moment(query, found.moment)) < 0))
			return r;
		if (found.miss_ns < least_miss_ns) {
			least_miss_ns = found.miss_ns;
			nearest = found.moment;
			query->epoch_after_near =
				found.is_before_history && !query->epoch ? stretch.last.epoch : 0;
		}
		query->is_in_long_gap |= found.is_in_long_gap && !query->epoch;
		/* A recent time is decided from the page alone. */
		if (found.is_in_page && stretch.first_position <= view->ring_first)
			break;
	}
	if (r < 0)
		return r;
	return query->moment_count || least_miss_ns == INT64_MAX ? 0 : add_moment(query, nearest);
}

int query_resolve(struct view *view, uint32_t own_epoch, const struct timesync_query *asked,
		  struct query *out)
{
	static const struct timesync_query defaults;
	bool live = view_is_live(view);

	if (!asked)
		asked = &defaults;
	if (!is_known_clock(asked->clock) || (asked->flags & ~KNOWN_FLAGS) || asked->reserved)
		return -EINVAL;
	out->method = PLACE_UNIQUELY;
	out->clock = asked->clock;
	out->epoch = asked->epoch;
	out->predicted = !!(asked->flags & TIMESYNC_PREDICTED);
	out->is_in_long_gap = false;
	out->epoch_after_near = 0;
	out->moment_count = 0;

	if ((asked->flags & TIMESYNC_NEAR) || (!live && (asked->flags & TIMESYNC_NEAR_NOW))) {
		out->method = PLACE_NEAR;
		return find_moments(view,
				    asked->flags & TIMESYNC_NEAR ? asked->near_ns :
								   clock_ns(CLOCK_REALTIME),
				    out);
	}
	if (asked->flags & TIMESYNC_NEAR_NOW) {
		out->method = PLACE_NEAR_NOW;
		return add_moment(out, (struct moment){ clock_ns(CLOCK_MONOTONIC) -
								view_namespace_offset_ns(
									view, CLOCK_MONOTONIC),
							view->page->boot_tag, CLOCK_MONOTONIC });
	}
	if (live && own_epoch && !asked->epoch && !(asked->flags & TIMESYNC_ANY_EPOCH)) {
		if (own_epoch != view_present_epoch(view))
			return -EIDRM;
		out->method = PLACE_IN_OWN_EPOCH;
		out->epoch = own_epoch;
	}
	return 0;
}
