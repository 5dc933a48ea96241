#include "locate.h"

#include <errno.h>
#include <math.h>

#include "places.h"

/* A counter that takes longer than this to wrap is placed without help. */
#define SLOW_WRAP_NS (3650 * (double)NS_PER_DAY)
/* A stream that seems to jump back has more likely gone on into the next epoch. */
#define BACKWARD_WEIGHT 7
/* Stamps of one stream may be this far out of order. */
#define MOST_DISORDER_NS 1e9

/* How far past the near time the first search looks. */
#define KNOTS_AHEAD 64

/* The best place so far, and what is known of its rivals. */
struct choice {
	struct place_search search;
	size_t count;
	struct place best; /* its region is not kept */
	enum region_kind kind;
	uint32_t epoch;
	double nominal_hz;
	int64_t from_ns, to_ns; /* the time that the best place's region spans */
	double distance_ns; /* from the near time: of the best place, and of the second best */
	double second_distance_ns;
	double watched_distance_ns; /* of the nearest place that was watched */
	size_t enclosing_count; /* only in a log can two stretches span the same moment */
	bool has_earlier_epoch; /* than the best place's */
	bool has_close_rival; /* in an earlier epoch or gap, and nearer than the best place's line
			       */
	bool has_place_ahead;
	bool has_watched_place; /* one that the counter is known to have reached, or is about to */
	bool is_before_history; /* the best place is */
};

static double weigh(const struct query *query, double offset_ns)
{
	return fabs(offset_ns) *
	       (offset_ns < 0 && query->method == PLACE_FOLLOWING ? BACKWARD_WEIGHT : 1);
}

static void take(struct place_search *search, const struct place *place)
{
	struct choice *choice = (struct choice *)search;
	const struct region *region = place->region;
	double distance_ns = weigh(search->query, place->offset_ns);
	bool is_first = !choice->count;

	choice->count += MIN(place->count, 2);
	choice->has_watched_place |=
		region->kind == REGION_WATCHED &&
		place->ticks <= region->to->ticks + segment_forecast_ticks(region->to);
	if (region->kind == REGION_WATCHED)
		choice->watched_distance_ns = MIN(choice->watched_distance_ns, distance_ns);
	choice->has_place_ahead |= place->offset_ns > 0;
	choice->enclosing_count +=
		place->is_beside_near && sought_period(search->stamp, region->epoch);
	if (!is_first && search->near && distance_ns >= choice->distance_ns) {
		choice->second_distance_ns = MIN(choice->second_distance_ns, distance_ns);
		choice->has_close_rival |=
			distance_ns < choice->best.exact_ns &&
			(region->kind == REGION_WATCHED ? region->epoch->epoch != choice->epoch :
							  choice->kind == REGION_WATCHED);
		choice->has_earlier_epoch |=
			region->kind == REGION_GONE ||
			(region->kind == REGION_WATCHED &&
			 (region->epoch->epoch != choice->epoch || choice->kind != REGION_WATCHED));
		return;
	}
	if (!is_first)
		choice->second_distance_ns = choice->distance_ns;
	choice->distance_ns = distance_ns;
	choice->best = *place;
	choice->kind = region->kind;
	choice->epoch = place->has_line ? region->epoch->epoch : 0;
	choice->nominal_hz = place->has_line ? region->epoch->nominal_hz : 0;
	choice->from_ns = region->from ? region->from->realtime_ns : 0;
	choice->to_ns = region->to ? region->to->realtime_ns : 0;
	choice->is_before_history = !region->from;
	choice->has_earlier_epoch = choice->has_close_rival = false;
}

/* Before that epoch began, the same question may have had an earlier place for its answer. */
static bool began_after_near(const struct choice *choice)
{
	uint32_t epoch = choice->search.epoch_after_near;

	return choice->search.query->method != PLACE_FOLLOWING && choice->best.offset_ns > 0 &&
	       (!choice->best.has_line || (epoch && choice->epoch >= epoch));
}

static bool has_enough(struct place_search *search, double distance_ns)
{
	struct choice *choice = (struct choice *)search;

	if (!search->near)
		return choice->count > 1 && choice->has_watched_place;
	/* A place with no time is refused anyway, but a second one changes the reason. */
	if (!choice->count || MAX(choice->distance_ns, choice->best.exact_ns) > distance_ns ||
	    (!choice->best.has_line && !choice->has_watched_place) ||
	    (began_after_near(choice) && !choice->has_earlier_epoch))
		return false;
	choice->second_distance_ns = MIN(choice->second_distance_ns, distance_ns);
	return true;
}

static bool is_ambiguous(const struct choice *choice)
{
	const struct place *best = &choice->best;

	if (choice->count < 2 && choice->search.before_history_ns == 0)
		return false;
	if (!choice->search.near || choice->enclosing_count > 1)
		return true;
	if (choice->search.query->method == PLACE_FOLLOWING)
		return best->offset_ns < -MOST_DISORDER_NS && choice->has_place_ahead;
	/* A gap or a segment is as near as its nearest moment, but gives an answer only if its line
	 * is nearest too. */
	if (choice->has_close_rival ||
	    (choice->kind != REGION_WATCHED && choice->watched_distance_ns < best->exact_ns))
		return true;
	return began_after_near(choice) &&
	       (choice->has_earlier_epoch || choice->search.before_history_ns > 0);
}

/* -ENOTUNIQ only where another question could have an answer. */
static int explain_refusal(const struct choice *choice)
{
	const struct place_search *search = &choice->search;
	bool is_gone =
		choice->kind == REGION_GONE || (choice->is_before_history && search->view->oldest);
	struct placement unused;
	int r;

	if (is_gone && (search->near || choice->count == 1))
		return -ENODATA;
	if (choice->has_watched_place)
		return -ENOTUNIQ;
	if (!choice->best.has_line)
		return is_gone ? -ENODATA : -ERANGE;
	r = segment_find(search->view, choice->epoch, choice->best.ticks, CLOCK_REALTIME, false,
			 &unused);
	return r == -ENODATA || r == -ERANGE ? r : -ENOTUNIQ;
}

static int find_places(struct place_search search, struct choice *out)
{
	*out = (struct choice){ search, .second_distance_ns = INFINITY,
				.watched_distance_ns = INFINITY };
	return places_find(&out->search);
}

/* Leaves out the later history if it cannot hold the place: that of other epochs than the one
 * named, or all that is further from the near time than a place that turns up without it. */
static int find_places_quickly(struct place_search search, struct choice *out)
{
	const struct query *query = search.query;
	const struct moment *near = search.near;
	struct view *view = search.view;
	uint64_t end = view->end;
	struct knot last = view->newest;
	int r = query->epoch ? epochs_find_beyond(view, query->epoch, &end) : 0;

	if (!query->epoch && near && query->near_position &&
	    near->realtime_ns >= query->unrepeated_ns)
		end = MIN(end, query->near_position + KNOTS_AHEAD);
	if (r == 0 && end < view->end)
		r = view_get(view, end - 1, &last);
	if (r != 0 || end == view->end || (last.flags & TIMESYNC_KNOT_VOID))
		return r != 0 ? r : find_places(search, out);

	search.end = end;
	r = find_places(search, out);
	if (r != 0 || query->epoch || !near)
		return r;
	if (!(query->method == PLACE_FOLLOWING && out->best.offset_ns < -MOST_DISORDER_NS) &&
	    has_enough(&out->search, out->search.end_offset_ns))
		return 0;
	search.end = 0;
	return find_places(search, out);
}

static void narrow_to_slack(struct place_search *search)
{
	double ticks = 0x1p64;

	search->slack_ns = CLAMP(search->slack_ns, 0, 0x1p61);
	if (search->slowest_ns_per_tick > 0)
		ticks = MIN(search->slack_ns / search->slowest_ns_per_tick, ticks);
	sought_narrow(search->stamp, (int128_t)ticks, (int128_t)ticks);
}

/* Returns 1 if no place fits. */
static int choose(struct view *view, const struct query *query, const struct moment *near,
		  struct sought_stamp *stamp, struct choice *out)
{
	struct place_search *search = &out->search;
	double reach_ns;
	int r = find_places_quickly((struct place_search){ view, query, near, stamp, 0, take,
							   has_enough, .slack_ns = 0 },
				    out);

	if (r != 0)
		return r;
	/* Before the history the counter may have stood at any value. */
	if (!out->count && search->before_history_ns > 0 && query->moment_count > 1)
		return -ENOTUNIQ;
	/* Another moment may give the answer, whose line must stop short of this one's places. */
	if (!out->count) {
		narrow_to_slack(search);
		return 1;
	}
	if (is_ambiguous(out) || !out->best.has_line)
		return explain_refusal(out);
	if (!near)
		return 0;
	reach_ns = weigh(query, copysign(out->best.exact_ns, out->best.offset_ns));
	/* Places over half a period away were passed over, which for a shorter one is not far. */
	if (search->shortest_period_ns < 0.99 * out->best.period_ns)
		out->second_distance_ns =
			MIN(out->second_distance_ns, search->shortest_period_ns / 2);
	search->slack_ns = MIN(search->slack_ns, (out->second_distance_ns - reach_ns) / 16);
	search->slack_ns = MIN(search->slack_ns, fabs(search->restart_ns - out->distance_ns) / 16);
	if (query->method == PLACE_FOLLOWING && out->has_place_ahead && out->count > 1)
		search->slack_ns =
			MIN(search->slack_ns, fabs(out->best.offset_ns + MOST_DISORDER_NS));
	narrow_to_slack(search);
	return 0;
}

/* A stamp that repeats had no settled answer for a time that was over a period ahead. */
static bool was_too_far_ahead(struct view *view, const struct moment *moment,
			      const struct sought_stamp *stamp)
{
	struct epoch_record epoch;
	struct knot knot;
	double period_ns;

	if (!moment->was_put_off || view_get(view, moment->position, &knot) != 0 ||
	    epochs_get(view, knot.epoch, &epoch) != 0)
		return false;
	period_ns = (double)sought_period(stamp, &epoch) * slope_to_double(knot.raw_slope);
	return period_ns > 0 && (double)(moment->ns - knot.monotonic_ns) > period_ns;
}

/* All the moments that the near time may stand for must agree. */
static int choose_for_query(struct view *view, const struct query *query,
			    struct sought_stamp *stamp, struct choice *out)
{
	bool has_near = query_has_near(query);
	int r;

	if (has_near && !query->moment_count)
		return 1;
	r = choose(view, query, has_near ? query->moments : NULL, stamp, out);
	for (size_t i = 1; has_near && r >= 0 && i < query->moment_count; i++) {
		struct choice other;
		int other_r;

		if (was_too_far_ahead(view, &query->moments[i], stamp))
			continue;
		other_r = choose(view, query, &query->moments[i], stamp, &other);
		if (other_r == 0 && r == 0 &&
		    (other.epoch != out->epoch || other.best.ticks != out->best.ticks))
			return -ENOTUNIQ;
		if (other_r == 0 && r == 0) {
			out->best.may_reach_back &= other.best.may_reach_back;
			out->best.unwatched_ns =
				MAX(out->best.unwatched_ns, other.best.unwatched_ns);
			out->search.before_history_ns =
				MAX(out->search.before_history_ns, other.search.before_history_ns);
		}
		if (other_r < 0 && r == 0)
			return other_r == -ERANGE ? -ENOTUNIQ : other_r;
		if (other_r <= 0 && r > 0) {
			*out = other;
			r = other_r;
		}
	}
	return r;
}

/* The other near times that would give the same choice, on the clock of struct placement. */
static void set_near_window(const struct view *view, const struct choice *choice,
			    struct placement *out)
{
	const struct query *query = choice->search.query;
	const struct knot *newest = &view->newest;
	int64_t ns = query->moments->realtime_ns, slack_ns = (int64_t)choice->search.slack_ns;
	int64_t from_ns = choice->from_ns + 1, to_ns = choice->to_ns;

	if (query->moment_count != 1 || choice->kind != REGION_WATCHED)
		return;
	if (query->is_predicting && ns > newest->realtime_ns && to_ns == newest->realtime_ns) {
		from_ns = to_ns + 1;
		to_ns += newest->lifetime_ms * NS_PER_MS;
	} else if (!choice->best.is_beside_near || query->method != PLACE_NEAR) {
		return;
	}
	if (query->method == PLACE_NEAR)
		from_ns = MAX(from_ns, query->unrepeated_ns);
	out->near_from_ns = MAX(from_ns, ns - slack_ns);
	out->near_to_ns = MIN(to_ns, ns + slack_ns);
	if (query->method == PLACE_NEAR_NOW) {
		int64_t shift_ns = newest->monotonic_ns - newest->realtime_ns +
				   view_namespace_offset_ns(view, CLOCK_MONOTONIC);

		out->near_from_ns += shift_ns;
		out->near_to_ns += shift_ns;
	}
}

/* Why nothing fits: the present epoch knows best whether the value is late, early or lost. */
static int explain_no_fit(struct view *view, const struct query *query,
			  const struct sought_stamp *stamp)
{
	uint32_t epoch = query->epoch ? query->epoch : view_present_epoch(view);
	struct placement unused;
	int r;

	if ((stamp->matcher || knot_bits(&view->newest) < 64) && epoch <= view->newest.epoch)
		return -ERANGE;
	r = segment_find(view, epoch, stamp->ticks, query->clock, query->predicted, &unused);
	return r < 0 ? r : -ERANGE;
}

/* For a near time past the newest knot, what comes next may prove nearer: a restart, or the newest
 * epoch, once a segment of it spans that time. A time that was skipped may yet be shown. */
static bool may_yet_lose(const struct choice *choice)
{
	const struct place_search *search = &choice->search;

	return search->query->is_skipped || search->restart_ns <= choice->distance_ns ||
	       (search->is_near_after_history && choice->epoch != search->view->newest.epoch);
}

/* Until its first reading the counter may have stood still, so that bound takes in the near time.
 */
static int find_segment(struct view *view, const struct choice *choice, struct placement *out)
{
	const struct query *query = choice->search.query;
	uint64_t ticks = choice->best.ticks;
	double stood_ns = 0;
	int r = segment_find(view, choice->epoch, ticks, query->clock, query->predicted, out);

	if (r == 0 && out->segment.line.origin_ticks == ticks)
		stood_ns = choice->search.before_history_ns;
	if ((r == -ERANGE || r == -ENODATA) && choice->best.may_reach_back) {
		r = segment_reach_back(view, choice->epoch, ticks, query->clock, out);
		stood_ns = choice->best.unwatched_ns;
	}
	if (r == 0)
		out->segment.margins.early_ns += (int64_t)CLAMP(stood_ns, 0, 0x1p60);
	return r;
}

/* Gives the segment in extended ticks, which @stamp's window then lies round. */
static int search(struct view *view, const struct query *query, struct sought_stamp *stamp,
		  uint64_t *extended_ticks, struct placement *out)
{
	struct choice choice;
	int r = choose_for_query(view, query, stamp, &choice);

	if (r != 0)
		return r < 0 ? r : explain_no_fit(view, query, stamp);
	*extended_ticks = choice.best.ticks;
	r = find_segment(view, &choice, out);
	if (r == -ERANGE && choice.count > 1 && choice.has_watched_place)
		return -ENOTUNIQ;
	if (r < 0)
		return r;

	/* The same stamp moves further in an epoch with a higher rate. */
	if (stamp->matcher && choice.search.fastest_hz > choice.nominal_hz) {
		double share = choice.nominal_hz / choice.search.fastest_hz * (1 - 0x1p-40);

		sought_narrow(stamp, (int128_t)((double)stamp->below * share) - 1,
			      (int128_t)((double)stamp->above * share) - 1);
	}
	out->segment.settled &= !may_yet_lose(&choice);
	out->depends_on_clock = query->depends_on_clock || choice.search.believes_forecast;
	out->is_near_now = query->method == PLACE_NEAR_NOW;
	if (choice.search.near)
		set_near_window(view, &choice, out);
	return 0;
}

/* A counter of 64 bits shows a value once in an epoch, so only other epochs can compete. Returns 1
 * if it takes a search to tell. */
static int find_in_lone_epoch(struct view *view, const struct query *query, uint64_t ticks,
			      struct placement *out)
{
	bool is_only_epoch = view->newest.epoch == 1 && !query->depends_on_clock &&
			     !view->timeline->later.limit.ticks;
	uint32_t epoch = query->epoch ? query->epoch : is_only_epoch;
	int r;

	if (query->method != PLACE_UNIQUELY || !epoch || knot_bits(&view->newest) < 64)
		return 1;
	r = segment_find(view, epoch, ticks, query->clock, query->predicted, out);
	return epoch == view->newest.epoch || (r == 0 && out->bits == 64) ? r : 1;
}

static int find_in_own_epoch(struct view *view, const struct query *query, uint64_t *ticks,
			     struct placement *out)
{
	const struct knot *newest = &view->newest;
	uint64_t mask = counter_mask(knot_bits(newest));
	uint64_t start = newest->ticks - MIN(mask / 2, newest->ticks);

	if (mask != UINT64_MAX && query->epoch == newest->epoch) {
		if (*ticks > mask)
			return -ERANGE;
		if (knot_wrap_ns(newest) < SLOW_WRAP_NS)
			return -ENOTUNIQ;
		*ticks = start + ((*ticks - start) & mask);
	}
	return segment_find(view, query->epoch, *ticks, query->clock, query->predicted, out);
}

static void cut_line(struct line *line, uint64_t ticks, struct sought_stamp *stamp)
{
	sought_narrow(stamp, ticks - line->first_ticks,
		      line->first_ticks + line->tick_count - 1 - ticks);
	line->first_ticks = ticks - stamp->below;
	line->tick_count = stamp->below + stamp->above + 1;
}

int locate_ticks(struct view *view, const struct query *query, uint64_t ticks,
		 struct placement *out)
{
	struct sought_stamp stamp = { NULL, ticks, ticks, UINT64_MAX - ticks };
	struct line *line = &out->segment.line;
	uint64_t extended_ticks = ticks;
	int r = query->method == PLACE_IN_OWN_EPOCH ?
			find_in_own_epoch(view, query, &extended_ticks, out) :
			find_in_lone_epoch(view, query, ticks, out);

	if (r > 0)
		r = search(view, query, &stamp, &extended_ticks, out);
	if (r < 0)
		return r;

	stamp.above = MIN(stamp.above, counter_mask(out->bits) - ticks);
	cut_line(line, extended_ticks, &stamp);
	out->wrap_ticks = extended_ticks - ticks;
	line->origin_ticks -= out->wrap_ticks;
	line->first_ticks -= out->wrap_ticks;
	return 0;
}

int locate_stamp(struct view *view, const struct query *query, const struct stamp_matcher *matcher,
		 uint64_t *extended_ticks, struct placement *out)
{
	struct sought_stamp stamp = { matcher, 0, UINT64_MAX, UINT64_MAX };
	int r = search(view, query, &stamp, extended_ticks, out);

	if (r == 0)
		cut_line(&out->segment.line, *extended_ticks, &stamp);
	return r;
}
