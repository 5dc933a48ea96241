#include "place.h"

#include <errno.h>
#include <limits.h>

#include "lib/client/cached.h"
#include "lib/timeline/epochs.h"

/* A counter that takes longer than this to wrap has not done so before we saw it. */
#define SLOW_WRAP_S (3650.0 * 86400)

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

const struct stamp_scale *stamp_scale_for(struct stamp_seeker *seeker,
					  const struct epoch_record *epoch)
{
	const struct stamp_form *form = &seeker->source->form;
	struct stamp_counter counter = counter_of(seeker->source, epoch);
	struct stamp_scale *scale = &seeker->scale;

	if (!scale->per_tick || counter.nominal_hz != seeker->counter.nominal_hz ||
	    counter.wrap_ticks != seeker->counter.wrap_ticks) {
		seeker->counter = counter;
		seeker->scale_error = stamp_scale_make(form, &counter, scale);
		if (!seeker->scale_error &&
		    !stamp_is_possible(scale, seeker->quanta * scale->per_quantum))
			seeker->scale_error = -EDOM;
	}
	seeker->error = seeker->scale_error ?: seeker->error;
	return seeker->scale_error ? NULL : scale;
}

static bool first_match(const struct stamp_matcher *hook, const struct epoch_record *epoch,
			int128_t least, int128_t *match)
{
	const struct stamp_scale *scale = stamp_scale_for((struct stamp_seeker *)hook, epoch);
	int128_t parts;

	if (!scale ||
	    !stamp_first_match(scale,
			       ((const struct stamp_seeker *)hook)->quanta * scale->per_quantum,
			       least, &parts))
		return false;
	*match = stamp_ticks(scale, parts);
	return *match <= UINT64_MAX;
}

static int128_t period(const struct stamp_matcher *hook, const struct epoch_record *epoch)
{
	const struct stamp_scale *scale = stamp_scale_for((struct stamp_seeker *)hook, epoch);

	return scale ? stamp_ticks(scale, scale->period) : 0;
}

int stamp_begin_search(const struct stamp_source *source, int128_t quanta,
		       struct stamp_search search, struct view *view, struct query *query,
		       struct stamp_seeker *seeker)
{
	int r = timeline_open_view(source->device->timeline, view);

	*seeker = (struct stamp_seeker){ .hook = { .first_match = first_match,
						   .period = period,
						   .after_epoch = search.after_epoch },
					 .source = source,
					 .quanta = quanta };
	return r < 0 ? r :
		       resolve_for_device(source->device, view, search.query ?: &source->query,
					  query);
}

static uint64_t key_of(const struct stamp_source *source, const struct view *view)
{
	return view->revision + source->device->salt;
}

/* The cache holds an epoch's segments, and those cut to where the source's own query chose them. */
static inline struct cache_lookup lookup_in(const struct stamp_source *source, uint32_t epoch,
					    bool is_choice)
{
	struct cache_lookup lookup = lookup_salted(source->device, &source->query, FOR_TIMES);
	uint64_t salt = source->salt * (2 * (2 * (uint64_t)epoch + is_choice) + 1);

	lookup.salt += salt;
	lookup.key += salt;
	return lookup;
}

static void keep(const struct stamp_source *source, struct view *view, uint64_t ticks,
		 const struct placement *placement, bool is_choice)
{
	struct cache_lookup lookup = lookup_in(source, placement->segment.epoch, is_choice);

	lookup_follow_view(&lookup, source->device, view);
	cached_add(&lookup, view, ticks, placement);
}

/* NULL on a miss. The result lasts until the cache is next used. */
static inline const struct placement *recall(const struct stamp_source *source,
					     const struct stamp_place *place, int128_t ticks,
					     bool is_choice)
{
	struct cache_lookup lookup = lookup_in(source, stamp_epoch(place), is_choice);
	const struct cache_entry *entry;

	if (ticks != (uint64_t)ticks || !stamp_place_is_fresh(source, place))
		return NULL;
	entry = segment_cache_bucket(this_thread.cache, &lookup, (uint64_t)ticks);
	/* Shuffled stamps would wait for the bucket's lines in turn, and mispredict a branch. */
	for (size_t at = 64; at < 2 * sizeof(*entry); at += 64)
		__builtin_prefetch((const char *)entry + at);
	entry += !line_covers(&entry->placement.segment.line, (uint64_t)ticks);
	if (!cache_entry_serves(entry, &lookup, (uint64_t)ticks))
		entry = segment_cache_find(this_thread.cache, &lookup, (uint64_t)ticks);
	return entry ? &entry->placement : NULL;
}

/* The last zero before an epoch's first reading may have been a reset. */
static int check_lap(const struct stamp_source *source, struct view *view, uint32_t epoch,
		     uint64_t ticks)
{
	struct knot first, last;
	int r = epochs_find_ends(view, epoch, &first, &last);

	return r == 0 && ticks < first.ticks - first.ticks % source->device_wrap_ticks ? -ERANGE :
											 r;
}

bool stamp_epoch_shows_every_wrap(const struct stamp_source *source,
				  const struct stamp_place *place)
{
	const uint32_t epoch = stamp_epoch(place);
	struct knot first, before, unused;
	struct view view;

	return timeline_open_view(source->device->timeline, &view) == 0 &&
	       epochs_find_ends(&view, epoch, &first, &unused) == 0 && epoch > 1 &&
	       epochs_find_ends(&view, epoch - 1, &unused, &before) == 0 &&
	       knot_most_ticks_in(&first, knot_gap_ns(&before, &first)) <
		       first.ticks + stamp_ticks(&place->scale, place->scale.counter_wrap);
}

int stamp_locate(const struct stamp_source *source, int128_t quanta, struct stamp_search search,
		 struct stamp_place *out)
{
	struct epoch_record epoch;
	struct placement placement;
	struct stamp_seeker seeker;
	struct query query;
	struct view view;
	int128_t parts, extended;
	uint64_t ticks;
	int r = stamp_begin_search(source, quanta, search, &view, &query, &seeker);

	if (r < 0)
		return r;
	if (query.epoch && query.epoch <= search.after_epoch)
		return -ERANGE;
	r = locate_stamp(&view, &query, &seeker.hook, &ticks, &placement);
	/* The stamp may belong to the epoch that could not be searched. */
	if (seeker.error == -ENOLINK || (r < 0 && seeker.error))
		return seeker.error;
	if (r == 0 && source->device_wrap_ticks)
		r = check_lap(source, &view, placement.segment.epoch, ticks);
	if (r == 0)
		r = epochs_get(&view, placement.segment.epoch, &epoch);
	if (r != 0)
		return r;
	if (!stamp_scale_for(&seeker, &epoch))
		return seeker.error;
	parts = quanta * seeker.scale.per_quantum;
	if (!stamp_first_match(&seeker.scale, parts, ticks, &extended))
		return -ERANGE;
	if (!search.query && !search.after_epoch)
		keep(source, &view, ticks, &placement, true);
	*out = (struct stamp_place){ .scale = seeker.scale,
				     .placement = placement,
				     .key = key_of(source, &view),
				     .chosen_ns = placement.depends_on_clock ?
							  clock_ns(CLOCK_MONOTONIC_COARSE) :
							  0,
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
	struct stamp_seeker seeker;
	struct query query;
	struct view view;
	int r = stamp_begin_search(source, quanta, search, &view, &query, &seeker);

	return r < 0 ? r : locate_candidates(&view, &query, &seeker.hook, 0, out, capacity, count);
}

static bool get_newest_epoch(const struct stamp_source *source, struct epoch_record *out)
{
	struct view view;

	return timeline_open_view(source->device->timeline, &view) == 0 &&
	       epochs_get(&view, view.newest.epoch, out) == 0;
}

bool stamp_source_wraps(const struct stamp_source *source)
{
	struct epoch_record epoch;

	return source->form.wrap || source->form.bits % 64 ||
	       (get_newest_epoch(source, &epoch) && counter_of(source, &epoch).wrap_ticks);
}

bool stamp_without_place(const struct stamp_source *source, int128_t quanta,
			 struct stamp_place *out)
{
	struct stamp_seeker seeker = { .source = source, .quanta = quanta };
	struct epoch_record epoch;

	if (!get_newest_epoch(source, &epoch) || !stamp_scale_for(&seeker, &epoch))
		return false;
	*out = (struct stamp_place){ .scale = seeker.scale,
				     .nominal_hz = epoch.nominal_hz,
				     .parts = quanta * seeker.scale.per_quantum };
	return true;
}

static int find_segment(const struct stamp_source *source, struct view *view, uint32_t epoch,
			int128_t ticks, struct placement *out)
{
	bool predicted = source->query.flags & TIMESYNC_PREDICTED;
	int r = ticks == (uint64_t)ticks ? timeline_open_view(source->device->timeline, view) :
					   -ERANGE;

	if (r != 0)
		return r;
	r = segment_find(view, epoch, (uint64_t)ticks, source->query.clock, predicted, out);
	if (r == -ERANGE && !predicted)
		r = segment_reach_back(view, epoch, (uint64_t)ticks, source->query.clock, out);
	if (r == 0)
		keep(source, view, (uint64_t)ticks, out, false);
	return r;
}

static inline bool move_quickly(const struct stamp_source *source, struct stamp_place *place,
				int128_t ticks, bool is_choice)
{
	if (!stamp_place_covers(source, place, ticks)) {
		const struct placement *placement = recall(source, place, ticks, is_choice);

		if (!placement)
			return false;
		place->placement = *placement;
	}
	place->ticks = (uint64_t)ticks;
	return true;
}

int stamp_move(const struct stamp_source *source, struct stamp_place *place, int128_t ticks)
{
	struct placement placement;
	struct view view;
	int r;

	if (LIKELY(move_quickly(source, place, ticks, false)))
		return 0;
	r = find_segment(source, &view, stamp_epoch(place), ticks, &placement);
	if (r != 0)
		return r;
	place->placement = placement;
	place->key = key_of(source, &view);
	place->is_in_newest_epoch = stamp_epoch(place) == view.newest.epoch;
	place->ticks = (uint64_t)ticks;
	return 0;
}

bool stamp_move_as_before(const struct stamp_source *source, struct stamp_place *place,
			  int128_t ticks)
{
	return (!place->chosen_ns || place->chosen_ns == clock_ns(CLOCK_MONOTONIC_COARSE)) &&
	       move_quickly(source, place, ticks, true);
}

/* Takes in the bound of other ticks that the stamp may stand for. The counter may have slept on the
 * way there, so they go through the timeline. Where that ends, the rate is all that we have. */
__attribute__((noinline)) static void widen(const struct stamp_source *source,
					    const struct stamp_place *place, int128_t wanted_ticks,
					    struct timesync_time *time)
{
	uint64_t ticks = (uint64_t)CLAMP(wanted_ticks, 0, UINT64_MAX);
	const struct placement *known = line_covers(&place->placement.segment.line, ticks) ?
						&place->placement :
						recall(source, place, ticks, false);
	struct timesync_time other = *time;
	struct placement placement;
	struct view view;

	if (known || find_segment(source, &view, stamp_epoch(place), ticks, &placement) == 0) {
		segment_convert(&(known ?: &placement)->segment, ticks, &other);
	} else {
		double ns = (double)((int128_t)ticks - place->ticks) *
			    slope_to_double(place->placement.segment.line.slope) * 1.125;

		*(ns < 0 ? &other.earliest_ns : &other.latest_ns) +=
			(int64_t)CLAMP(ns, -0x1p60, 0x1p60);
		other.settled &= !place->is_in_newest_epoch;
	}
	/* Until a resync has passed those ticks, a pause may yet move them. */
	if (ticks > place->ticks)
		time->settled &= other.settled;
	time->earliest_ns = MIN(time->earliest_ns, other.earliest_ns);
	time->latest_ns = MAX(time->latest_ns, other.latest_ns);
}

void stamp_time(const struct stamp_source *source, struct stamp_place *place, int exponent,
		struct timesync_time *out)
{
	const struct segment *segment = &place->placement.segment;
	uint64_t least, most;

	if (UNLIKELY(exponent != place->margin_exponent)) {
		int128_t ticks =
			stamp_ticks(&place->scale, stamp_margin_quanta(&source->form, exponent) *
							   place->scale.per_quantum);

		place->margin_exponent = exponent;
		place->margin_ticks = (uint64_t)MIN(ticks, INT64_MAX);
	}
	segment_convert(segment, place->ticks, out);
	if (!place->margin_ticks)
		return;
	least = place->ticks - place->margin_ticks;
	most = place->ticks + place->margin_ticks;
	/* Mostly both ends lie on the same line, whose margins are the same all along. */
	if (LIKELY(segment->margins.growth_per_ns == 0 && least < most &&
		   line_covers(&segment->line, least) && line_covers(&segment->line, most))) {
		out->earliest_ns += line_time_ns(&segment->line, least) - out->ns;
		out->latest_ns += line_time_ns(&segment->line, most) - out->ns;
	} else {
		widen(source, place, (int128_t)place->ticks - place->margin_ticks, out);
		widen(source, place, (int128_t)place->ticks + place->margin_ticks, out);
	}
}
