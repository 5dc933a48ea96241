#include "place.h"

#include <errno.h>
#include <limits.h>

#include "lib/client/handle.h"
#include "lib/timeline/epochs.h"

/* A counter that takes longer than this to wrap has not done so before we saw it. */
#define SLOW_WRAP_S (3650.0 * 86400)

struct matcher {
	struct stamp_matcher hook;
	const struct stamp_source *source;
	int128_t quanta;
	int error; /* of an epoch that the form does not suit */
	struct stamp_counter counter; /* what @scale was made for, as epochs seldom differ */
	struct stamp_scale scale;
	int scale_error;
};

static struct stamp_counter counter_of(const struct stamp_source *source,
				       const struct epoch_record *epoch)
{
	struct stamp_counter counter = { epoch->nominal_hz, source->device_wrap_ticks, false };
	unsigned int bits = CLAMP(epoch->bits, 1u, 64u);

	if (source->hardware_bits && !source->form.wrap && !source->form.bits)
		bits = MIN(bits, source->hardware_bits);
	if (!counter.wrap_ticks && bits < 64 &&
	    (double)counter_mask(bits) < SLOW_WRAP_S * epoch->nominal_hz) {
		counter.wrap_ticks = (int128_t)1 << bits;
		counter.counts_from_zero = true;
	}
	return counter;
}

/* NULL if the stamp cannot be from this epoch. */
static const struct stamp_scale *scale_for(const struct stamp_matcher *hook,
					   const struct epoch_record *epoch)
{
	struct matcher *matcher = (struct matcher *)hook;
	const struct stamp_form *form = &matcher->source->form;
	struct stamp_counter counter = counter_of(matcher->source, epoch);
	struct stamp_scale *scale = &matcher->scale;

	if (!scale->per_tick || counter.nominal_hz != matcher->counter.nominal_hz ||
	    counter.wrap_ticks != matcher->counter.wrap_ticks) {
		matcher->counter = counter;
		matcher->scale_error = stamp_scale_make(form, &counter, scale);
		if (!matcher->scale_error &&
		    !stamp_is_possible(scale, matcher->quanta * scale->per_quantum))
			matcher->scale_error = -EDOM;
	}
	matcher->error = matcher->scale_error ?: matcher->error;
	return matcher->scale_error ? NULL : scale;
}

static bool first_match(const struct stamp_matcher *hook, const struct epoch_record *epoch,
			int128_t least, int128_t *match)
{
	const struct stamp_scale *scale = scale_for(hook, epoch);
	int128_t parts;

	if (!scale ||
	    !stamp_first_match(scale, ((const struct matcher *)hook)->quanta * scale->per_quantum,
			       least, &parts))
		return false;
	*match = stamp_ticks(scale, parts);
	return *match <= UINT64_MAX;
}

static int128_t period(const struct stamp_matcher *hook, const struct epoch_record *epoch)
{
	const struct stamp_scale *scale = scale_for(hook, epoch);

	return scale ? stamp_ticks(scale, scale->period) : 0;
}

static int begin_search(const struct stamp_source *source, int128_t quanta,
			struct stamp_search search, struct view *view, struct query *query,
			struct matcher *matcher)
{
	int r = timeline_open_view(source->timeline, view);

	*matcher = (struct matcher){ .hook = { .first_match = first_match,
					       .period = period,
					       .after_epoch = search.after_epoch,
					       .wants_first = search.wants_first,
					       .reaches_back = true },
				     .source = source,
				     .quanta = quanta };
	return r < 0 ? r :
		       query_resolve(view, source->own_epoch, search.query ?: &source->query,
				     query);
}

static uint64_t key_of(const struct view *view)
{
	return view->revision + (uintptr_t)view->page;
}

int stamp_locate(const struct stamp_source *source, int128_t quanta, struct stamp_search search,
		 struct stamp_place *out)
{
	struct epoch_record epoch;
	struct placement placement;
	struct matcher matcher;
	struct query query;
	struct view view;
	int128_t parts, extended;
	uint64_t ticks;
	int r = begin_search(source, quanta, search, &view, &query, &matcher);

	if (r < 0)
		return r;
	r = locate_stamp(&view, &query, &matcher.hook, &ticks, &placement);
	/* The stamp may belong to the epoch that could not be searched. */
	if (matcher.error == -ENOLINK || (r < 0 && matcher.error))
		return matcher.error;
	if (r == 0)
		r = epochs_get(&view, placement.segment.epoch, &epoch);
	if (r != 0)
		return r;
	if (!scale_for(&matcher.hook, &epoch))
		return matcher.error;
	parts = quanta * matcher.scale.per_quantum;
	if (!stamp_first_match(&matcher.scale, parts, ticks, &extended))
		return -ERANGE;
	*out = (struct stamp_place){ .scale = matcher.scale,
				     .placement = placement,
				     .key = placement.depends_on_clock ? 0 : key_of(&view),
				     .is_in_newest_epoch = epoch.epoch == view.newest.epoch,
				     .nominal_hz = epoch.nominal_hz,
				     .parts = parts,
				     .shift = extended - parts,
				     .ticks = ticks,
				     .margin_exponent = INT_MIN };
	return 0;
}

int stamp_list_candidates(const struct stamp_source *source, int128_t quanta,
			  struct stamp_search search, struct timesync_candidate *out,
			  size_t capacity, size_t *count)
{
	struct matcher matcher;
	struct query query;
	struct view view;
	int r = begin_search(source, quanta, search, &view, &query, &matcher);

	return r < 0 ? r : locate_candidates(&view, &query, &matcher.hook, 0, out, capacity, count);
}

bool stamp_source_wraps(const struct stamp_source *source)
{
	struct epoch_record epoch;
	struct view view;

	if (source->form.wrap || source->form.bits % 64)
		return true;
	return timeline_open_view(source->timeline, &view) == 0 &&
	       epochs_get(&view, view.newest.epoch, &epoch) == 0 &&
	       counter_of(source, &epoch).wrap_ticks;
}

static int find_segment(const struct stamp_source *source, struct view *view, uint32_t epoch,
			int128_t ticks, struct placement *out)
{
	bool predicted = source->query.flags & TIMESYNC_PREDICTED;
	int r = ticks == (uint64_t)ticks ? timeline_open_view(source->timeline, view) : -ERANGE;

	if (r != 0)
		return r;
	r = segment_find(view, epoch, (uint64_t)ticks, source->query.clock, predicted, out);
	if (r == -ERANGE && !predicted)
		return segment_reach_back(view, epoch, (uint64_t)ticks, source->query.clock, out);
	return r;
}

int stamp_move(const struct stamp_source *source, struct stamp_place *place, int128_t ticks)
{
	struct placement placement;
	struct view view;

	if (!stamp_place_covers(source, place, ticks)) {
		int r = find_segment(source, &view, stamp_epoch(place), ticks, &placement);

		if (r != 0)
			return r;
		place->placement = placement;
		place->key = key_of(&view);
		place->is_in_newest_epoch = stamp_epoch(place) == view.newest.epoch;
	}
	place->ticks = (uint64_t)ticks;
	return 0;
}

/* Takes in the bound of other ticks that the stamp may stand for. The counter may have slept on the
 * way there, so they go through the timeline. Where that ends, the rate is all that we have. */
static void widen(const struct stamp_source *source, const struct stamp_place *place,
		  int128_t ticks, struct timesync_time *time)
{
	const struct segment *segment = &place->placement.segment;
	struct timesync_time other = *time;
	struct placement placement;
	struct view view;

	ticks = CLAMP(ticks, 0, UINT64_MAX);
	if (LIKELY(line_covers(&segment->line, (uint64_t)ticks))) {
		segment_convert(segment, (uint64_t)ticks, &other);
	} else if (find_segment(source, &view, segment->epoch, ticks, &placement) == 0) {
		segment_convert(&placement.segment, (uint64_t)ticks, &other);
	} else {
		double ns = (double)(ticks - place->ticks) * slope_to_double(segment->line.slope) *
			    1.125;

		*(ns < 0 ? &other.earliest_ns : &other.latest_ns) +=
			(int64_t)CLAMP(ns, -0x1p60, 0x1p60);
	}
	time->earliest_ns = MIN(time->earliest_ns, other.earliest_ns);
	time->latest_ns = MAX(time->latest_ns, other.latest_ns);
}

void stamp_time(const struct stamp_source *source, struct stamp_place *place, int exponent,
		struct timesync_time *out)
{
	if (UNLIKELY(exponent != place->margin_exponent)) {
		int128_t ticks =
			stamp_ticks(&place->scale, stamp_margin_quanta(&source->form, exponent) *
							   place->scale.per_quantum);

		place->margin_exponent = exponent;
		place->margin_ticks = (uint64_t)MIN(ticks, UINT64_MAX);
	}
	segment_convert(&place->placement.segment, place->ticks, out);
	if (place->margin_ticks) {
		widen(source, place, (int128_t)place->ticks - place->margin_ticks, out);
		widen(source, place, (int128_t)place->ticks + place->margin_ticks, out);
	}
}
