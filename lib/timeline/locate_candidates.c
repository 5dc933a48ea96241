/* Lists the places that a stamp fits, so that whoever is refused can pick one. */
#include "locate.h"

#include "places.h"

struct listing {
	struct place_search search;
	struct timesync_candidate *out;
	size_t capacity;
	size_t count;
	struct timesync_candidate last;
};

static void add(struct listing *listing, struct timesync_candidate candidate)
{
	struct timesync_candidate *last = &listing->last;

	/* An epoch has a piece for each step of the host's clock, but is one candidate. */
	if (listing->count && candidate.kind == TIMESYNC_CANDIDATE_WATCHED &&
	    last->kind == candidate.kind && last->epoch == candidate.epoch) {
		last->count += candidate.count;
		last->first_ns = candidate.first_ns;
	} else {
		*last = candidate;
		listing->count++;
	}
	if (listing->count <= listing->capacity)
		listing->out[listing->count - 1] = *last;
}

/* From the region's own line where the ticks have no answer. */
static int64_t time_of(struct view *view, const struct region *region, uint64_t ticks,
		       bool *has_answer)
{
	bool is_aged_out = region->from->flags & KNOT_FILLER;
	const struct knot *knot =
		ticks < region->from->ticks && !is_aged_out ? region->from : region->to;
	double distance_ns =
		((double)ticks - (double)knot->ticks) * slope_to_double(knot->raw_slope);
	struct placement placement;

	/* Of history that has aged out, only the times of its two ends are left. */
	if (is_aged_out)
		distance_ns = ((double)region->from->realtime_ns - (double)knot->realtime_ns) *
			      (double)(knot->ticks - ticks) /
			      (double)(knot->ticks - region->least_ticks);
	if (segment_find(view, region->epoch->epoch, ticks, CLOCK_REALTIME, false, &placement) < 0)
		return knot->realtime_ns + (int64_t)CLAMP(distance_ns, -0x1p61, 0x1p61);
	*has_answer = true;
	return line_time_ns(&placement.segment.line, ticks);
}

static void take(struct place_search *search, const struct place *place)
{
	const struct region *region = place->region;
	struct timesync_candidate candidate = {
		.kind = region->kind == REGION_GONE ? TIMESYNC_CANDIDATE_GONE :
						      TIMESYNC_CANDIDATE_UNWATCHED,
		.epoch = place->has_line ? region->epoch->epoch : 0,
		.count = place->count,
		.first_ns = region->from ? region->from->realtime_ns : INT64_MIN,
		.last_ns = region->to ? region->to->realtime_ns : INT64_MAX,
	};

	if (region->kind == REGION_WATCHED && region->from && region->to) {
		uint64_t period = (uint64_t)sought_period(search->stamp, region->epoch);
		bool has_answer = false;

		candidate.first_ns = time_of(search->view, region, place->ticks, &has_answer);
		candidate.last_ns =
			time_of(search->view, region, place->ticks + (place->count - 1) * period,
				&has_answer);
		if (has_answer ||
		    (place->count > 2 && region->stretch->last.ticks >= place->ticks &&
		     region->to == &region->stretch->last))
			candidate.kind = TIMESYNC_CANDIDATE_WATCHED;
		else if (place->ticks <= region->stretch->last.ticks)
			candidate.kind = TIMESYNC_CANDIDATE_GONE;
	}
	add((struct listing *)search, candidate);
}

/* What only the near time brings into question: the time before the first knot or after the last,
 * and the depths of a gap. */
static void take_beside_near(struct place_search *search, const struct place *place)
{
	struct listing *listing = (struct listing *)search;
	const struct region *region = place->region;

	if (region->kind != REGION_RESTART || place->exact_ns > 1)
		return;
	for (size_t i = 0; i < MIN(listing->count, listing->capacity); i++)
		if (listing->out[i].kind == TIMESYNC_CANDIDATE_UNWATCHED &&
		    listing->out[i].first_ns ==
			    (region->from ? region->from->realtime_ns : INT64_MIN))
			return;
	take(search, place);
}

int locate_candidates(struct view *view, const struct query *query,
		      const struct stamp_matcher *matcher, uint64_t ticks,
		      struct timesync_candidate *out, size_t capacity, size_t *count)
{
	struct sought_stamp stamp = { matcher, ticks, 0, 0 };
	struct query anywhere = *query;
	struct listing listing = { { view, &anywhere, NULL, &stamp, 0, take, .has_enough = NULL },
				   out,
				   capacity,
				   .count = 0 };
	int r;

	if (query_has_near(query))
		anywhere.moment_count = 0;
	r = places_find(&listing.search);
	listing.search.query = query;
	listing.search.take = take_beside_near;
	listing.search.near = query->moments;
	if (r == 0 && query_has_near(query) && query->moment_count)
		r = places_find(&listing.search);
	if (r == 0)
		*count = listing.count;
	return r;
}
