#include "history.h"

#include <errno.h>

#include "knot_cache.h"

ssize_t history_read_knots(struct view *view, uint64_t position, struct knot *out, size_t count)
{
	count = MIN(count, view->end - position);
	/* If the page was deleted, a new daemon may have other knots at the positions that it
	 * holds. */
	if (position < view->ring_first)
		return knot_cache_fetch(view, position, out,
					MIN(count, view->ring_first - position));
	for (size_t i = 0; i < count; i++) {
		int r = view_get(view, position + i, &out[i]);

		if (r < 0)
			return r;
	}
	return (ssize_t)count;
}

int history_find_time(struct view *view, int64_t ns, uint64_t *first_at, uint64_t *end_at)
{
	struct stretch stretch = { .first_position = view->end };
	int r;

	*first_at = view->end;
	*end_at = view->oldest;
	while ((r = view_stretch_before(view, stretch.first_position, &stretch)) > 0) {
		uint64_t position;

		r = view_search(view, stretch.first_position, stretch.last_position, CLOCK_REALTIME,
				stretch.last.epoch, (uint64_t)ns, &position);
		if (r < 0)
			return r;
		if (position <= stretch.last_position)
			*first_at = position;
		if (position > stretch.first_position)
			*end_at = MAX(*end_at, position);
	}
	return r;
}

void history_describe_knot(const struct view *view, uint64_t position, const struct knot *previous,
			   const struct knot *knot, struct timesync_dev_time_info *out)
{
	bool follows_on = previous && previous->boot_tag == knot->boot_tag &&
			  !(previous->flags & KNOT_FILLER);
	const struct time_offsets *offsets = &view->timeline->source->time_offsets;

	*out = (struct timesync_dev_time_info){
		.position = position,
		.frequency_hz = knot->raw_slope ? 1e9 / slope_to_double(knot->raw_slope) : 0,
		.start_ticks = knot->ticks,
		.start_realtime_ns = knot->realtime_ns,
		.start_raw_ns = knot->raw_ns + offsets->monotonic_ns,
		.start_monotonic_ns = knot->monotonic_ns + offsets->monotonic_ns,
		.start_boottime_ns = knot->boottime_ns + offsets->boottime_ns,
		.earliest_ns = knot->realtime_ns - knot->early_ns,
		.latest_ns = knot->realtime_ns + knot->late_ns,
		.host_step_ns = follows_on ? knot_step_ns(previous, knot) : 0,
		.bracket_ns = knot->bracket_ns,
		.epoch = knot->epoch,
		.flags = knot->flags & ~(KNOT_AFTER_PAUSE | KNOT_ORDER_ONLY),
	};
	if (previous && (previous->flags & KNOT_FILLER))
		out->flags |= TIMESYNC_KNOT_AFTER_LOSS;
}

int history_describe_newest(struct view *view, uint64_t first, struct timesync_dev_time_info *out)
{
	bool has_previous = view->end - first > 1;
	struct knot previous;
	int r = has_previous ? view_get(view, view->end - 2, &previous) : 0;

	if (view->end == view->oldest || (view->newest.flags & KNOT_FILLER))
		return -EAGAIN;
	if (r == 0)
		history_describe_knot(view, view->end - 1, has_previous ? &previous : NULL,
				      &view->newest, out);
	return r;
}
