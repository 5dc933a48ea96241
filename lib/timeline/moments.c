#include "moments.h"

#include <errno.h>
#include <stdlib.h>

#include "epochs.h"

#define SAME_MOMENT_NS (2 * NS_PER_MS)

/* A wall-clock time as one stretch would read it. */
struct reading_of_time {
	struct moment moment;
	/* 0 if the clock may have shown it while that stretch's offset held: between its knots, or
	 * as far as the knot on either side. */
	int64_t miss_ns;
	int64_t mid_gap_ns; /* between it and the knot on that side */
	bool is_in_long_gap;
	bool is_skipped; /* if it is missed, then by a step forwards */
	bool is_outside; /* before all knots or after them */
	bool was_put_off;
};

static struct moment moment_by_knot(const struct knot *knot, uint64_t position, int64_t realtime_ns,
				    bool is_watched)
{
	return (struct moment){ realtime_ns - knot->realtime_ns + knot->monotonic_ns,
				realtime_ns,
				position,
				knot->boot_tag,
				is_watched,
				false };
}

/* The nearest knot that was not lost, after the stretch or before it. Returns 0 if there is none.
 */
static int find_neighbour(struct view *view, const struct stretch *stretch, uint64_t later_position,
			  bool is_after, struct knot *out)
{
	struct stretch earlier;
	int r;

	if (is_after) {
		r = later_position < view->end ? view_get(view, later_position, out) : 1;
		return r < 0 ? r : r == 0 && !(out->flags & KNOT_FILLER);
	}
	r = view_stretch_before(view, stretch->first_position, &earlier);
	if (r > 0)
		*out = earlier.last;
	return r;
}

/* The earlier boot's wall clock spans the gap. If it was set back there, the later one's does too.
 */
static int64_t reach_towards_other_boot_ns(const struct knot *knot, const struct knot *neighbour,
					   bool is_after)
{
	int64_t gap_ns = is_after ? knot_gap_ns(knot, neighbour) : knot_gap_ns(neighbour, knot);

	if (is_after)
		return gap_ns;
	return gap_ns > knot->realtime_ns - neighbour->realtime_ns ? -gap_ns : 0;
}

/* @later_position is where the next stretch begins. */
static int read_by_stretch(struct view *view, const struct stretch *stretch,
			   uint64_t later_position, int64_t realtime_ns,
			   struct reading_of_time *out)
{
	struct knot knot, neighbour;
	uint64_t position;
	int64_t ns, from_ns, to_ns, slept_ns;
	bool is_watched, is_after;
	int r = view_search(view, stretch->first_position, stretch->last_position, CLOCK_REALTIME,
			    stretch->last.epoch, (uint64_t)realtime_ns, &position);

	if (r == 0)
		r = view_get(view, MIN(position, stretch->last_position), &knot);
	if (r != 0)
		return r;
	is_after = position > stretch->last_position;
	is_watched = position > stretch->first_position && !is_after;
	*out = (struct reading_of_time){ .moment = moment_by_knot(&knot, stretch->last_position,
								  realtime_ns, is_watched) };
	ns = out->moment.ns;
	if (is_watched)
		return 0;

	r = find_neighbour(view, stretch, later_position, is_after, &neighbour);
	if (r < 0)
		return r;
	out->is_outside = r == 0;
	if (out->is_outside)
		neighbour = knot;
	out->is_skipped = !out->is_outside && is_after == (realtime_ns < neighbour.realtime_ns);
	out->was_put_off = is_after && realtime_ns - knot.realtime_ns <= MOST_BLIND_NS &&
			   neighbour.realtime_ns < knot.realtime_ns;
	if (neighbour.boot_tag != knot.boot_tag) {
		int64_t gap_ns = reach_towards_other_boot_ns(&knot, &neighbour, is_after);

		neighbour = knot;
		neighbour.monotonic_ns += gap_ns;
		neighbour.boottime_ns += gap_ns;
	}
	from_ns = MIN(knot.monotonic_ns, neighbour.monotonic_ns);
	to_ns = MAX(knot.monotonic_ns, neighbour.monotonic_ns);
	out->mid_gap_ns = from_ns + (to_ns - from_ns) / 2;
	out->is_in_long_gap = llabs(neighbour.boottime_ns - knot.boottime_ns) > brief_gap_ns(&knot);
	if (position == view->end)
		to_ns += MAX(knot.lifetime_ms * NS_PER_MS, brief_gap_ns(&knot));
	/* The time may have passed while the host slept between the two. */
	slept_ns = llabs(neighbour.boottime_ns - knot.boottime_ns) - (to_ns - from_ns);
	if (slept_ns > KNOT_LEAST_STEP_NS && (!is_after ? ns < from_ns && ns >= from_ns - slept_ns :
							  ns > to_ns && ns <= to_ns + slept_ns))
		ns = out->moment.ns = out->mid_gap_ns;
	/* The neighbour was read at some moment within its margins, and a step may be as late. */
	out->miss_ns = MAX(
		is_after ? ns - to_ns - neighbour.late_ns : from_ns - neighbour.early_ns - ns, 0);
	/* The clock showed the times before the first knot too. */
	if (out->is_outside && ns < from_ns && position <= view->oldest + 1 &&
	    (position > 0 || out->miss_ns <= MOST_BLIND_NS))
		out->miss_ns = 0;
	return 0;
}

static int add_moment(struct query *query, struct moment moment)
{
	for (size_t i = 0; i < query->moment_count; i++)
		if (query->moments[i].boot_tag == moment.boot_tag &&
		    (uint64_t)(query->moments[i].ns - moment.ns + SAME_MOMENT_NS) <=
			    2 * SAME_MOMENT_NS) {
			query->moments[i].is_watched |= moment.is_watched;
			return 0;
		}
	if (query->moment_count == QUERY_MAX_MOMENTS)
		return -ENOTUNIQ;
	query->moments[query->moment_count++] = moment;
	return 0;
}

/* Narrows the stretches that may have shown the time to those that reach into a run of knots. */
static int find_run(struct view *view, int64_t realtime_ns, struct query *query, uint64_t *first,
		    uint64_t *end)
{
	uint64_t position;
	struct knot knot;
	int r;

	*first = view->oldest;
	*end = view->end;
	query->unrepeated_ns = view_unrepeated_ns(view);
	if (query->unrepeated_ns > 1 && query->unrepeated_ns < INT64_MAX - MOST_BLIND_NS)
		query->unrepeated_ns += MOST_BLIND_NS;
	if (query->epoch)
		return epochs_find_beyond(view, query->epoch, end);
	if (realtime_ns < query->unrepeated_ns || view->end == view->oldest)
		return 0;
	r = view_search(view, view->oldest, view->end - 1, CLOCK_REALTIME, EPOCH_ANY,
			(uint64_t)realtime_ns, &position);
	if (r == 0)
		r = view_get(view, MIN(position, view->end - 1), &knot);
	if (r != 0 || (knot.flags & KNOT_FILLER))
		return r;
	query->near_position = position;
	*first = position - (position > view->oldest);
	*end = MIN(position + 1, view->end);
	if (position == view->oldest || position == view->end || !knot.stretch_offset)
		return 0;
	/* The usual case needs no more: the time lies inside one stretch. */
	*first = *end;
	return add_moment(query, moment_by_knot(&knot, position, realtime_ns, true));
}

int moments_find(struct view *view, int64_t realtime_ns, struct query *query)
{
	struct reading_of_time nearest = { .miss_ns = INT64_MAX };
	struct moment outside = { 0 }, put_off = { 0 };
	bool is_near_a_knot = false;
	struct stretch stretch;
	uint64_t first, later_position;
	int r = find_run(view, realtime_ns, query, &first, &stretch.first_position);

	while (r >= 0 && (later_position = stretch.first_position) > first &&
	       (r = view_stretch_before(view, later_position, &stretch)) > 0 &&
	       stretch.last.epoch >= query->epoch) {
		struct reading_of_time found;

		if (query->epoch && stretch.last.epoch != query->epoch)
			continue;
		stretch.first_position = MAX(stretch.first_position, first);
		r = read_by_stretch(view, &stretch, later_position, realtime_ns, &found);
		if (r != 0 || (found.miss_ns == 0 && (r = add_moment(query, found.moment)) < 0))
			return r;
		/* A time that was not skipped by a step was shown where nobody watched. */
		if (found.is_outside && found.miss_ns) {
			found.miss_ns = 1;
			outside = found.moment;
		}
		if (found.was_put_off && found.miss_ns)
			put_off = found.moment;
		is_near_a_knot |= found.miss_ns == 0 && !found.is_in_long_gap;
		if (found.miss_ns < nearest.miss_ns)
			nearest = found;
	}
	/* Asked before that step, the question may have had a settled answer. */
	put_off.was_put_off = true;
	if (r >= 0 && query->moment_count && put_off.realtime_ns)
		r = add_moment(query, put_off);
	if (r < 0)
		return r;
	/* A moment in a long gap is no likelier than one far outside the history. */
	if (query->moment_count && outside.realtime_ns && !is_near_a_knot)
		return add_moment(query, outside);
	if (query->moment_count || nearest.miss_ns == INT64_MAX)
		return 0;
	query->is_skipped = nearest.is_skipped;
	r = add_moment(query, nearest.moment);
	/* What looks like one step may have been two, with the time shown between them. */
	nearest.moment.ns = nearest.mid_gap_ns;
	return r == 0 && nearest.is_skipped ? add_moment(query, nearest.moment) : r;
}

int moments_add_present(struct view *view, struct query *query)
{
	struct knot now = { .boot_tag = view->page->boot_tag };
	const struct knot *last = &view->newest;
	struct stretch newest;
	int64_t ns;
	int r;

	/* The usual case reads just one clock. */
	if (query->is_predicting) {
		ns = clock_ns(CLOCK_MONOTONIC) - view_namespace_offset_ns(view, CLOCK_MONOTONIC);
		ns += last->realtime_ns - last->monotonic_ns;
		return add_moment(query, moment_by_knot(last, view->end - 1, ns, false));
	}
	r = view_stretch_before(view, view->end, &newest);
	if (r <= 0)
		return r;
	last = &newest.last;
	now.realtime_ns = clock_ns(CLOCK_REALTIME);
	now.boottime_ns = clock_ns(CLOCK_BOOTTIME) - view_namespace_offset_ns(view, CLOCK_BOOTTIME);
	query->is_in_unwatched_boot = last->boot_tag != now.boot_tag;
	ns = last->monotonic_ns + knot_gap_ns(last, &now);
	return add_moment(query, (struct moment){ ns, now.realtime_ns, newest.last_position,
						  last->boot_tag, false, false });
}
