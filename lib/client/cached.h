/* Placing ticks through the thread's cache, for single calls and batches alike. */
#pragma once

#include "device.h"
#include "thread_state.h"

static inline bool names_near_time(const struct timesync_query *query)
{
	return query && (query->flags & (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW));
}

/* Whether lookup_salted() is not enough. */
static inline bool needs_full_lookup(const struct timesync_query *query)
{
	return query && (query->flags & (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW | TIMESYNC_ANY_EPOCH));
}

/* Times fall into buckets of half a second. */
#define TIME_BUCKET_BITS 29

/* One query gives each of these its own answers. */
enum cache_use { FOR_TIMES, FOR_DURATIONS, FOR_TICKS };

/* Queries differ by 64 well-mixed bits, as handles do. NULL is the same as all zero. */
static inline uint64_t query_salt(const struct timesync_query *query)
{
	uint64_t words[2];

	if (!query)
		return 0;
	memcpy(words, query, sizeof(words));
	return words[0] * UINT64_C(0x9e3779b97f4a7c15) + words[1] * UINT64_C(0xd1342543de82ef95);
}

/* It leaves out the near time, and so reads no clock. */
static inline struct cache_lookup lookup_salted(const struct timesync_device *device,
						const struct timesync_query *query,
						enum cache_use use)
{
	uint64_t salt = device->salt + query_salt(query) + use * UINT64_C(0xaf251af3b0f025b5);
	const _Atomic uint64_t *revision =
		atomic_load_explicit(&device->revision, memory_order_relaxed);

	return (struct cache_lookup){
		.salt = salt,
		.key = salt + atomic_load_explicit(revision, memory_order_relaxed),
		.shift = use == FOR_TICKS ?
				 TIME_BUCKET_BITS - BUCKET_SIZE_BITS :
				 atomic_load_explicit(&device->cache_shift, memory_order_relaxed),
	};
}

static inline struct cache_lookup lookup_for(const struct timesync_device *device,
					     const struct timesync_query *query, enum cache_use use)
{
	struct cache_lookup lookup = lookup_salted(device, query, use);

	if (names_near_time(query)) {
		lookup.has_near = true;
		lookup.near_ns =
			query->flags & TIMESYNC_NEAR ? query->near_ns : clock_ns(CLOCK_MONOTONIC);
	} else if (needs_full_lookup(query) && device->timeline->source->is_live) {
		/* A daemon that was killed moves no revision, while the counter may restart unseen.
		 */
		uint64_t turn = (uint64_t)(clock_ns(CLOCK_MONOTONIC_COARSE) / QUERY_KEPT_NS) *
				UINT64_C(0xbf58476d1ce4e5b9);

		lookup.salt += turn;
		lookup.key += turn;
	}
	return lookup;
}

/* Steps of the wall clock must not count in a duration. */
static inline int duration_clock(const struct timesync_query *query)
{
	return query && query->clock != CLOCK_REALTIME ? query->clock : CLOCK_MONOTONIC;
}

/* Makes @lookup one for the timeline as @view saw it. */
void lookup_follow_view(struct cache_lookup *lookup, struct timesync_device *device,
			struct view *view);
/* Keeps what was found in @view, which @lookup follows, unless it may change with the clock. */
void cached_add(const struct cache_lookup *lookup, const struct view *view, uint64_t ticks,
		const struct placement *placement);
/* As locate_for_device(), and keeps the result. */
int cached_locate(struct timesync_device *device, uint64_t ticks,
		  const struct timesync_query *asked, enum cache_use use, struct view *view,
		  struct placement *out);
/* As timesync_to_ticks(), and keeps the line for cached_ticks_at(). */
int cached_locate_time(struct timesync_device *device, int64_t ns,
		       const struct timesync_query *asked, uint64_t *ticks);

/* The last value that converts to no later than @ns. The line gives that one or the next. */
static inline uint64_t cached_ticks_at(const struct cache_entry *entry, int64_t ns)
{
	const struct line *line = &entry->placement.segment.line;
	uint64_t elapsed_ns = (uint64_t)ns - line->origin_ticks;
	uint64_t count = slope_apply(line->slope, elapsed_ns + 1);

	count -= slope_apply(entry->forward_slope, count) > elapsed_ns;
	return ((uint64_t)line->origin_ns + count) & counter_mask(entry->placement.bits);
}
