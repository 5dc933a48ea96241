/*
 * Places the stamps of a log by when their lines reached the host. A stamp may be from any place
 * that is not after its arrival, not long before it, and not in a boot before that of the line
 * above. Its bound holds all of them, and its time is that of the one nearest to the arrival.
 */
#include "by_arrival.h"

#include <math.h>

#include "step.h"
#include "lib/timeline/regions.h"

/* A boot that nobody saw gives the time only if no known place is about as near. */
#define UNSEEN_DISTANCE_NS 1e8

struct arrived_search {
	const struct timesync_stamps *stamps;
	const struct stamp_arrival *arrival;
	struct stamp_seeker seeker;
	struct view view;
	uint64_t least_boot;
	bool is_below_last; /* the stamp steps back from the one above */

	size_t count;
	bool has_gap; /* between two epochs, during the arrival */
	double distance_ns; /* of the best place; infinite while none can give the time */
	struct timesync_time time;
	int64_t earliest_ns, latest_ns;
	uint64_t first_boot;
	struct stamp_place first;
	uint64_t room_ticks; /* from there to the end of the arrival */
};

static uint64_t boot_of_region(const struct region *region)
{
	return region->kind == REGION_RESTART ? boot_of_epoch(region->from->epoch) + 1 :
						boot_of_epoch(region->epoch->epoch);
}

/* The earliest that a line can have been printed. */
static int64_t oldest_ns(const struct stamp_arrival *arrival, const struct stamp_place *place)
{
	double delay_ns = place->scale.period ? parts_ns(place, place->scale.period) / 4 : INFINITY;

	return arrival->from_ns - (int64_t)MIN(delay_ns, (double)STAMP_MAX_DELAY_NS);
}

static void take(struct arrived_search *search, uint64_t boot, const struct stamp_place *place,
		 const struct timesync_time *time, double distance_ns)
{
	search->earliest_ns = MIN(search->earliest_ns, time->earliest_ns);
	search->latest_ns = MAX(search->latest_ns, time->latest_ns);
	if (distance_ns < search->distance_ns) {
		search->distance_ns = distance_ns;
		search->time = *time;
	}
	if (!search->count++ ||
	    boot_point(boot, place->ticks) < boot_point(search->first_boot, search->first.ticks)) {
		search->first_boot = boot;
		search->first = *place;
	}
}

/* Where no line gives a time, the stamp may be from any moment of the region. */
static void take_untimed(struct arrived_search *search, const struct region *region,
			 const struct stamp_place *place)
{
	const struct stamp_arrival *arrival = search->arrival;
	const struct knot *from = region->from, *to = region->to;
	int clock = search->stamps->source.query.clock;
	int64_t earliest_ns = MAX(oldest_ns(arrival, place), from->realtime_ns - from->early_ns);
	int64_t latest_ns = MIN(arrival->to_ns, to ? to->realtime_ns + to->late_ns : INT64_MAX);
	int64_t ns = CLAMP(arrival->from_ns, earliest_ns, latest_ns);
	int64_t shift_ns = knot_time_ns(to ?: from, clock) - (to ?: from)->realtime_ns +
			   view_namespace_offset_ns(&search->view, clock);
	double distance_ns =
		ns > arrival->from_ns ? STAMP_MAX_DELAY_NS : (double)(arrival->from_ns - ns);

	if (earliest_ns > latest_ns)
		return;
	/* Past the history or where it is lost, the caller must hear why there is no time. */
	if (!to || region->kind == REGION_WATCHED)
		distance_ns = INFINITY;
	take(search, boot_of_region(region), place,
	     &(struct timesync_time){ .ns = ns + shift_ns,
				      .earliest_ns = earliest_ns + shift_ns,
				      .latest_ns = latest_ns + shift_ns },
	     distance_ns + UNSEEN_DISTANCE_NS);
}

static void try_place(struct arrived_search *search, const struct region *region,
		      struct stamp_place place, int exponent)
{
	const struct stamp_source *source = &search->stamps->source;
	const struct stamp_arrival *arrival = search->arrival;
	const struct knot *last = region->to;
	struct stamp_source wall = *source;
	struct stamp_place on_wall = place;
	struct timesync_time wall_time, time;
	int r;

	wall.query.clock = CLOCK_REALTIME;
	r = region->stretch ? stamp_move(&wall, &on_wall, place.ticks) : -ENODATA;
	if (r == 0)
		r = stamp_move(source, &place, place.ticks);
	if (r != 0) {
		if (region->kind == REGION_WATCHED && place.ticks > last->ticks &&
		    place.ticks <= knot_most_ticks_after(last, arrival->to_ns - last->realtime_ns))
			take_untimed(search,
				     &(struct region){ REGION_TAIL, region->epoch, .from = last },
				     &place);
		else if (region->from && (region->kind != REGION_WATCHED || r == -ENODATA))
			take_untimed(search, region, &place);
		return;
	}
	stamp_time(&wall, &on_wall, exponent, &wall_time);
	if (wall_time.earliest_ns > arrival->to_ns ||
	    wall_time.latest_ns < oldest_ns(arrival, &place))
		return;
	stamp_time(source, &place, exponent, &time);
	search->room_ticks = (uint64_t)CLAMP(((double)arrival->to_ns - (double)wall_time.ns) *
						     place.nominal_hz / 1e9,
					     0, 0x1p60);
	take(search, boot_of_region(region), &place, &time,
	     fabs((double)wall_time.ns - (double)arrival->from_ns));
}

static bool find_match(struct stamp_place *place, int128_t least_ticks, int128_t most_ticks)
{
	int128_t parts;

	if (!stamp_first_match(&place->scale, place->parts, MAX(least_ticks, 0), &parts) ||
	    stamp_ticks(&place->scale, parts) > most_ticks)
		return false;
	place->shift = parts - place->parts;
	place->ticks = (uint64_t)stamp_ticks(&place->scale, parts);
	return true;
}

/* Of the matches of a stamp that repeats, the first and the last in time are enough. */
static int try_wraps(struct arrived_search *search, const struct region *region,
		     struct stamp_place place, int128_t least, int128_t most, int exponent)
{
	int128_t period = stamp_ticks(&place.scale, place.scale.period);
	struct ticks_at from, to;
	int r = segment_ticks_at(&search->view, region->stretch, CLOCK_REALTIME, search->arrival->from_ns, &from) ?:
			segment_ticks_at(&search->view, region->stretch, CLOCK_REALTIME,
					 search->arrival->to_ns, &to);

	if (r != 0)
		return r;
	most = MIN(most, to.ticks + period / 2);
	for (least = MAX(least, from.ticks - period / 2); find_match(&place, least, most);
	     least = MAX((int128_t)place.ticks + 1,
			 place.ticks < from.ticks ? 0 : to.ticks - period))
		try_place(search, region, place, exponent);
	return 0;
}

static int try_region(struct arrived_search *search, const struct region *region, int exponent)
{
	const struct timesync_stamps *stamps = search->stamps;
	const struct stamp_arrival *arrival = search->arrival;
	const struct stamp_scale *scale = stamp_scale_for(&search->seeker, region->epoch);
	const struct knot *from = region->from;
	uint64_t boot = boot_of_region(region), only_epoch = stamps->source.query.epoch;
	int128_t least = region->least_ticks, most = region->most_ticks;
	struct stamp_place place;

	if (!scale || boot < search->least_boot ||
	    (only_epoch && boot != boot_of_epoch((uint32_t)only_epoch)))
		return 0;
	place = (struct stamp_place){
		.scale = *scale,
		.placement.segment.epoch = boot_is_unseen(boot) ? 0 : region->epoch->epoch,
		.nominal_hz = region->epoch->nominal_hz,
		.parts = search->seeker.quanta * scale->per_quantum,
		.margin_exponent = INT_MIN,
	};
	if (region->kind != REGION_WATCHED && from) {
		int64_t ran_ns = arrival->to_ns - from->realtime_ns + from->early_ns;

		if (ran_ns < 0 || (region->to && region->to->realtime_ns + region->to->late_ns <
							 oldest_ns(arrival, &place)))
			return 0;
		most = MIN(most, least + knot_most_ticks_in(from, ran_ns));
		search->has_gap |= region->to && region->to->realtime_ns > arrival->from_ns;
	}
	if (search->is_below_last && boot == stamps->boot && !boot_is_unseen(boot))
		least = MAX(least, (int128_t)stamps->last.ticks);
	if (scale->period && region->stretch)
		return try_wraps(search, region, place, least, most, exponent);
	if (find_match(&place, least, most))
		try_place(search, region, place, exponent);
	return 0;
}

/* The newest epoch runs on or has restarted, and the oldest began before its first reading. */
static void add_open_ends(struct region_walk *walk)
{
	const struct piece *piece = walk->is_newest ? &walk->piece : &walk->after;
	const struct knot *first = &piece->first;

	if (walk->is_newest) {
		walk->regions[walk->count - 1].most_ticks = UINT64_MAX;
		walk->regions[walk->count++] =
			(struct region){ REGION_RESTART, &piece->epoch, 0, UINT64_MAX,
					 .from = &piece->stretch.last };
	} else if (walk->is_oldest && walk->has_after && first->ticks) {
		walk->regions[walk->count++] = (struct region){
			REGION_HEAD,	  &piece->epoch, first->ticks - segment_reach_ticks(first),
			first->ticks - 1, .to = first,	 .stretch = &piece->stretch
		};
	}
}

/* Text and readings share the daemon's link, so no line of a boot comes after a reading of the
 * next. Only its notes give an arrival a length. */
static bool ends_earlier_boots(const struct stamp_arrival *arrival, const struct region *region)
{
	return arrival->to_ns > arrival->from_ns && region->kind == REGION_HEAD &&
	       !region->least_ticks && region->to->realtime_ns <= arrival->from_ns;
}

static int walk_back(struct arrived_search *search, const struct query *query, int exponent)
{
	const struct stamp_arrival *arrival = search->arrival;
	struct view *view = &search->view;
	struct region_walk walk;
	struct knot knot;
	uint64_t end = query->near_position + 2;
	int r;

	if (!query->near_position || end >= view->end || view_get(view, end - 1, &knot) != 0 ||
	    (knot.flags & TIMESYNC_KNOT_VOID))
		end = view->end;
	regions_begin(&walk, view, end, true);
	while ((r = regions_next(&walk)) > 0) {
		add_open_ends(&walk);
		for (const struct region *at = walk.regions; at < walk.regions + walk.count; at++) {
			r = at->kind == REGION_GONE ? 0 : try_region(search, at, exponent);
			if (r != 0)
				return r;
			if (ends_earlier_boots(arrival, at))
				search->least_boot = MAX(search->least_boot, boot_of_region(at));
		}
		/* A clock that was set back shows an old time in a later piece too. */
		if (walk.is_oldest || boot_of_epoch(walk.piece.epoch.epoch) < search->least_boot ||
		    (walk.piece.first.realtime_ns < arrival->from_ns - STAMP_MAX_DELAY_NS &&
		     (search->count || arrival->from_ns >= query->unrepeated_ns)))
			return 0;
	}
	return r;
}

static struct timesync_query query_near(const struct timesync_stamps *stamps, int64_t near_ns)
{
	struct timesync_query query = stamps->source.query;

	query.clock = CLOCK_REALTIME;
	query.flags = (query.flags & TIMESYNC_PREDICTED) | TIMESYNC_NEAR;
	query.near_ns = near_ns;
	return query;
}

/* @step is from the line above, or NULL if the two may be in any order. */
static int find_places(const struct timesync_stamps *stamps, int128_t quanta, int exponent,
		       const struct stamp_arrival *arrival, const struct step *step,
		       struct arrived_search *search)
{
	struct timesync_query near = query_near(stamps, arrival->to_ns);
	struct query query;
	int r;

	*search = (struct arrived_search){ stamps,
					   arrival,
					   .least_boot = step ? stamps->boot : 0,
					   .is_below_last = step && step->falls,
					   .distance_ns = INFINITY,
					   .earliest_ns = INT64_MAX,
					   .latest_ns = INT64_MIN };
	r = stamp_begin_search(&stamps->source, quanta, (struct stamp_search){ &near, 0 },
			       &search->view, &query, &search->seeker);
	return r != 0 ? r : walk_back(search, &query, exponent);
}

/* The nearest place of all shows what is wrong with a stamp that has none. */
static int explain_refusal(struct timesync_stamps *stamps, int128_t quanta, int exponent,
			   const struct stamp_arrival *arrival)
{
	struct stamp_source wall = stamps->source;
	struct timesync_time time;
	struct stamp_place place;
	int r;

	wall.query = query_near(stamps, arrival->from_ns);
	r = stamp_locate(&wall, quanta, (struct stamp_search){ &wall.query, 0 }, &place);
	if (r != 0)
		return r;
	stamp_time(&wall, &place, exponent, &time);
	if (time.earliest_ns > arrival->to_ns)
		return refuse(stamps, DOUBT_TOO_LATE);
	return time.latest_ns < oldest_ns(arrival, &place) ? refuse(stamps, DOUBT_TOO_EARLY) :
							     -ERANGE;
}

static int place_by_arrival(struct timesync_stamps *stamps, int128_t quanta, int exponent,
			    const struct stamp_arrival *arrival, const struct step *step,
			    struct timesync_time *out)
{
	struct arrived_search search;
	int r = find_places(stamps, quanta, exponent, arrival, step, &search);

	/* No reset explains its step back, so it is out of order. */
	if (r == 0 && !search.count)
		r = find_places(stamps, quanta, exponent, arrival, NULL, &search);
	if (r != 0 || search.seeker.error == -ENOLINK)
		return r ?: -ENOLINK;
	if (isinf(search.distance_ns)) {
		r = explain_refusal(stamps, quanta, exponent, arrival);
		return r == -EILSEQ && search.count ? -ERANGE : r;
	}
	*out = search.time;
	out->earliest_ns = search.earliest_ns;
	out->latest_ns = search.latest_ns;
	out->settled &= search.count == 1;
	stamps->last = search.first;
	stamps->boot = search.first_boot;
	stamps->latest = 0;
	stamps->is_sure = search.count == 1 && search.time.epoch;
	stamps->most_arrived_ticks =
		stamps->is_sure && !search.has_gap ? search.first.ticks + search.room_ticks : 0;
	return 0;
}

/* A stamp that rises from one with a single place has no other either. */
static bool follows_on(struct timesync_stamps *stamps, const struct step *step)
{
	struct stamp_place *last = &stamps->last;

	return stamps->most_arrived_ticks && !step->falls && step->is_possible &&
	       stamp_ticks(&last->scale, last->parts + last->shift + step->length) <=
		       stamps->most_arrived_ticks &&
	       take_step(stamps, step, last) == 0;
}

void stamps_note_boot(struct timesync_stamps *stamps, int64_t booted_ns)
{
	struct view view;
	struct knot knot;
	uint64_t position;

	if (timeline_open_view(stamps->source.device->timeline, &view) == 0 &&
	    view.end > view.oldest && booted_ns >= view_unrepeated_ns(&view) &&
	    view_search(&view, view.oldest, view.end - 1, CLOCK_REALTIME, EPOCH_ANY,
			(uint64_t)booted_ns, &position) == 0 &&
	    position > view.oldest && view_get(&view, position - 1, &knot) == 0 &&
	    !(knot.flags & KNOT_FILLER))
		stamps->boot = MAX(stamps->boot, boot_of_epoch(knot.epoch) + 1);
}

int stamps_convert_arrived(struct timesync_stamps *stamps, struct decimal stamp,
			   const struct stamp_arrival *arrival, struct timesync_time *out)
{
	struct step step = { 0 };
	int128_t quanta;
	int r = read_stamp(stamps, stamp, &quanta);

	if (r != 0)
		return r;
	if (stamps->last.scale.per_tick)
		step = measure_step(&stamps->last, quanta, false);
	if (!follows_on(stamps, &step))
		return place_by_arrival(stamps, quanta, stamp.exponent, arrival, &step, out);
	stamp_time(&stamps->source, &stamps->last, stamp.exponent, out);
	return 0;
}
