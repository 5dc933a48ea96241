#include "boots.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "lib/timeline/regions.h"

struct finder {
	const struct boot_search *search;
	struct stamp_seeker seeker;
	struct query query;
	double until_ns;
	uint64_t boot; /* of the region in hand */
	struct quanta_range no_place; /* stamps that fit none of the regions so far */
	struct boot_fit *fit;
};

static uint64_t boot_of(const struct region *region)
{
	if (region->kind != REGION_RESTART && region->kind != REGION_GONE)
		return boot_of_epoch(region->epoch->epoch);
	return region->from ? boot_of_epoch(region->from->epoch) + 1 :
			      boot_of_epoch(region->to->epoch) - 1;
}

static double ns_per_tick(const struct knot *knot)
{
	return slope_to_double(knot->raw_slope);
}

/* The latest that a point can be reached. An unseen boot began before the next epoch. */
static double point_ns(struct view *view, uint128_t point)
{
	uint64_t boot = point_boot(point);
	struct knot first, last;

	if (epochs_find_ends(view, (uint32_t)((boot + 1) / 2), &first, &last) != 0)
		return INFINITY;
	if (boot_is_unseen(boot))
		return (double)first.realtime_ns + (double)(uint64_t)point * ns_per_tick(&last);
	return (double)last.realtime_ns +
	       ((double)(uint64_t)point - (double)last.ticks) * ns_per_tick(&last);
}

/* An epoch's ticks count from its last zero before a reading. Any earlier wrap is as unseen as a
 * boot is. */
static bool may_be_earlier_wrap(const struct region *region, const struct stamp_scale *scale)
{
	return region->to && region->epoch->epoch == region->to->epoch && scale->counter_wrap &&
	       region->most_ticks >= stamp_ticks(scale, scale->counter_wrap);
}

/* The most ticks of a region that the search takes in; negative for none. */
static int128_t most_wanted(const struct finder *finder, const struct region *region,
			    const struct stamp_scale *scale)
{
	const struct boot_search *search = finder->search;
	const struct knot *start = region->kind == REGION_HEAD ? region->to : region->from;
	uint64_t boot = finder->boot, last_boot = point_boot(search->until);
	double ticks;

	if (!scale || (finder->query.epoch && boot != boot_of_epoch(finder->query.epoch)))
		return -1;
	if (search->misses_no_boot &&
	    (boot > last_boot + 2 ||
	     (region->kind == REGION_RESTART && !may_be_earlier_wrap(region, scale))))
		return -1;
	if (boot == last_boot && !boot_is_unseen(boot))
		return MIN(region->most_ticks, (uint64_t)search->until);
	if (boot <= last_boot)
		return region->most_ticks;
	if (!search->until_is_time || !start)
		return -1;
	ticks = (finder->until_ns - (double)start->realtime_ns) * region->epoch->nominal_hz / 1e9 +
		(boot_is_unseen(boot) ? 0 : (double)start->ticks);
	return (int128_t)CLAMP(ticks, -1, (double)region->most_ticks);
}

/* Whether the stamp's run goes on past the end of any boot that can have gone unread here. */
static bool outlasts(struct finder *finder, const struct region *region,
		     const struct stamp_scale *scale, int128_t ticks)
{
	struct boot_fit *fit = finder->fit;
	const int128_t *run_end = finder->search->run_end;
	bool is_longer = finder->search->outlasts_unread;
	double late_ticks;
	int128_t end;

	if (run_end && stamp_first_match(scale, *run_end * scale->per_quantum, 0, &end))
		is_longer = stamp_ticks(scale, end) > region->most_ticks;
	if (!is_longer || region->kind != REGION_RESTART || !region->to ||
	    point_boot(fit->first) != boot_of_epoch(region->to->epoch))
		return false;
	late_ticks = (double)MAX((int128_t)fit->place.ticks - region->to->ticks - ticks, 0);
	fit->unread.end_ticks = MAX(fit->unread.end_ticks,
				    fit->place.ticks + (uint64_t)(region->most_ticks - ticks) + 1);
	fit->unread.first_read_ticks = region->to->ticks;
	fit->unread.lead_ns = knot_gap_ns(region->from, region->to) + region->from->early_ns +
			      (int64_t)MIN(late_ticks * ns_per_tick(region->to), 0x1p61);
	return true;
}

static void take(struct finder *finder, const struct region *region,
		 const struct stamp_scale *scale, int128_t first, int128_t last)
{
	struct boot_fit *fit = finder->fit;
	int128_t parts = finder->seeker.quanta * scale->per_quantum;
	bool is_unseen = boot_is_unseen(finder->boot);
	uint128_t point = boot_point(finder->boot, stamp_ticks(scale, first));

	if (outlasts(finder, region, scale, (uint64_t)point))
		return;
	fit->last = MAX(fit->last, boot_point(finder->boot, stamp_ticks(scale, last)));
	if (point > fit->first)
		return;
	if (finder->boot != point_boot(fit->first))
		fit->unread = (struct unread_boot){ 0 };
	fit->first = point;
	fit->place = (struct stamp_place){
		.scale = *scale,
		.placement.segment.epoch = is_unseen ? 0 : region->epoch->epoch,
		.nominal_hz = region->epoch->nominal_hz,
		.parts = parts,
		.shift = first - parts,
		.ticks = (uint64_t)point,
		.margin_exponent = INT_MIN,
	};
}

static void try_region(struct finder *finder, const struct region *region)
{
	const struct stamp_scale *scale = stamp_scale_for(&finder->seeker, region->epoch);
	uint64_t wrap_ticks = finder->seeker.source->device_wrap_ticks;
	struct quanta_range *no_place = &finder->no_place;
	int128_t quanta = finder->seeker.quanta, least = region->least_ticks, most, first, top;

	if (finder->boot != boot_of(region) && !finder->fit->last)
		finder->fit->no_rival = *no_place;
	finder->boot = boot_of(region);
	most = most_wanted(finder, region, scale);
	if (finder->boot == point_boot(finder->search->from) && !boot_is_unseen(finder->boot))
		least = MAX(least, (uint64_t)finder->search->from);
	/* The last zero before an epoch's first reading may have been a reset. */
	if (region->kind == REGION_HEAD && wrap_ticks)
		least = MAX(least, region->to->ticks - region->to->ticks % wrap_ticks);
	if (least > most || finder->boot < point_boot(finder->search->from))
		return;

	top = most * scale->per_tick + (scale->per_tick - 1) / 2;
	if (scale->is_capped && scale->period && quanta * scale->per_quantum >= scale->counter_wrap)
		top = MIN(top, quanta * scale->per_quantum);
	if (stamp_first_match(scale, quanta * scale->per_quantum, least, &first) && first <= top) {
		take(finder, region, scale, first,
		     scale->period ? top - (top - first) % scale->period : first);
		return;
	}
	if (first > top)
		no_place->least =
			MAX(no_place->least, quanta - (first - top - 1) / scale->per_quantum);
	if (first <= top || scale->period)
		no_place->most = MIN(no_place->most, quanta + ((least - 1) * scale->per_tick +
							       scale->period - first) /
								      scale->per_quantum);
}

/* The newest epoch runs on, and if nobody is watching it, it may have restarted. */
static void extend_newest(struct finder *finder, struct region_walk *walk)
{
	const struct timeline *timeline = walk->view->timeline;
	const struct knot *last = &walk->piece.stretch.last;
	struct region *watched = &walk->regions[walk->count - 1];
	const struct stamp_scale *scale = stamp_scale_for(&finder->seeker, watched->epoch);
	const struct moment *now = finder->query.moments;
	int64_t silence_ns = 0;

	if (finder->query.moment_count && now->boot_tag == last->boot_tag && !timeline->is_one_job)
		silence_ns =
			(int64_t)CLAMP((int128_t)now->ns - last->monotonic_ns, 0, INT64_C(1) << 62);
	/* The result is kept for that long. */
	if (silence_ns && finder->query.depends_on_clock)
		silence_ns += QUERY_KEPT_NS;
	watched->most_ticks = MAX(MAX(last->ticks + segment_forecast_ticks(last),
				      knot_most_ticks_after(last, silence_ns)),
				  timeline->later.epoch_ticks);
	/* Else a stamp that may lie past the end would be left with only an earlier wrap. */
	if (finder->search->until_is_time && scale && scale->period)
		watched->most_ticks = UINT64_MAX;
	if (silence_ns)
		try_region(finder,
			   &(struct region){ REGION_RESTART, watched->epoch, 0,
					     knot_most_ticks_in(last, silence_ns), .from = last });
}

static void extend_oldest(struct finder *finder, const struct piece *oldest)
{
	const struct stamp_scale *scale = stamp_scale_for(&finder->seeker, &oldest->epoch);
	const struct knot *first = &oldest->first;
	uint64_t ticks = scale && scale->period ? segment_reach_ticks(first) :
						  knot_most_ticks_in(first, MOST_BLIND_NS);

	try_region(finder, &(struct region){ REGION_HEAD, &oldest->epoch,
					     first->ticks - MIN(ticks, first->ticks), first->ticks,
					     .to = first });
}

int boots_find(const struct stamp_source *source, int128_t quanta, const struct boot_search *search,
	       struct boot_fit *out)
{
	struct finder finder = { search, .no_place = ALL_QUANTA, .fit = out };
	uint64_t key = boots_key(source);
	struct region_walk walk;
	struct view view;
	int r = stamp_begin_search(source, quanta, (struct stamp_search){ 0 }, &view, &finder.query,
				   &finder.seeker);

	if (r < 0)
		return r;
	*out = (struct boot_fit){ .first = LAST_POINT, .key = key };
	if (search->until_is_time)
		finder.until_ns = point_ns(&view, search->until);
	regions_begin(&walk, &view, view.end, true);
	while ((r = regions_next(&walk)) > 0) {
		if (walk.is_newest)
			extend_newest(&finder, &walk);
		if (walk.is_oldest && walk.has_after)
			extend_oldest(&finder, &walk.after);
		for (size_t i = 0; i < walk.count; i++)
			try_region(&finder, &walk.regions[i]);
		if (finder.boot < point_boot(search->from))
			break;
	}
	/* The stamp may belong to the epoch that could not be searched. */
	if (r < 0 || finder.seeker.error == -ENOLINK)
		return r < 0 ? r : -ENOLINK;
	if (!out->last)
		out->no_rival = finder.no_place;
	return out->last ? 0 : finder.seeker.error ?: -ERANGE;
}
