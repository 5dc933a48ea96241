#include "cached.h"

/* An inverse slope is a tick too steep over twice this, so it errs by under a tick within it. */
#define INVERSE_REACH_NS (UINT64_C(1) << 43)

void lookup_follow_view(struct cache_lookup *lookup, struct timesync_device *device,
			struct view *view)
{
	/* Any shift is correct, so threads may race. It changes only when all is retired anyway. */
	if (atomic_load_explicit(&device->cache_shift_end, memory_order_relaxed) != view->end) {
		atomic_store_explicit(&device->cache_shift, segment_cache_shift(view),
				      memory_order_relaxed);
		atomic_store_explicit(&device->cache_shift_end, view->end, memory_order_relaxed);
	}
	lookup->shift = atomic_load_explicit(&device->cache_shift, memory_order_relaxed);
	lookup->key = lookup->salt + view->revision;
}

static void keep(const struct cache_lookup *lookup, uint64_t ticks, struct cache_entry *entry)
{
	struct placement *placement = &entry->placement;

	if (placement->near_from_ns >= placement->near_to_ns ||
	    lookup->near_ns < placement->near_from_ns || lookup->near_ns > placement->near_to_ns)
		placement->near_from_ns = placement->near_to_ns = lookup->near_ns;
	if (this_thread.cache != &segment_cache_none || thread_watch_exit())
		segment_cache_add(&this_thread.cache, lookup, ticks, entry);
}

void cached_add(const struct cache_lookup *lookup, const struct view *view, uint64_t ticks,
		const struct placement *placement)
{
	/* The window of near times says for how long the present may move on. */
	if (!placement->depends_on_clock ||
	    (lookup->has_near && placement->is_near_now && view_is_live(view)))
		keep(lookup, ticks, &(struct cache_entry){ lookup->key, *placement, 0 });
}

static int open_query(struct timesync_device *device, const struct timesync_query *asked,
		      struct view *view, struct query *query)
{
	int r = timeline_open_view(device->timeline, view);

	return r != 0 ? r : resolve_for_device(device, view, asked, query);
}

int cached_locate(struct timesync_device *device, uint64_t ticks,
		  const struct timesync_query *asked, enum cache_use use, struct view *view,
		  struct placement *out)
{
	struct cache_lookup lookup = lookup_for(device, asked, use);
	struct query query;
	int r = open_query(device, asked, view, &query);

	if (r != 0)
		return r;
	if (use == FOR_DURATIONS)
		query.clock = duration_clock(asked);
	r = locate_ticks(view, &query, ticks, out);
	if (r != 0)
		return r;
	lookup_follow_view(&lookup, device, view);
	cached_add(&lookup, view, ticks, out);
	return 0;
}

int cached_locate_time(struct timesync_device *device, int64_t ns,
		       const struct timesync_query *asked, uint64_t *ticks)
{
	struct cache_lookup lookup = lookup_for(device, asked, FOR_TICKS);
	struct inverse found = { .ns_count = 0 };
	const struct line *line = &found.placement.segment.line;
	struct cache_entry entry;
	struct query query;
	struct view view;
	int r = open_query(device, asked, &view, &query);

	if (r == 0)
		r = locate_time(&view, &query, ns, ticks, &found);
	if (r != 0 || query.depends_on_clock || !found.ns_count ||
	    found.first_ns < line->origin_ns ||
	    (uint64_t)(found.first_ns - line->origin_ns) + found.ns_count > INVERSE_REACH_NS)
		return r;
	lookup.key = lookup.salt + view.revision;
	entry = (struct cache_entry){
		.key = lookup.key,
		.placement.segment.line = { (uint64_t)found.first_ns, found.ns_count,
					    (uint64_t)line->origin_ns, (int64_t)line->origin_ticks,
					    slope_from_ratio(slope_ticks_in(line->slope,
									    2 * INVERSE_REACH_NS) +
								     1,
							     2 * INVERSE_REACH_NS) },
		.placement.bits = found.placement.bits,
		.forward_slope = line->slope,
	};
	keep(&lookup, (uint64_t)ns, &entry);
	return 0;
}
