/*
 * Single conversions. Each tries the first entry of its bucket in the thread's cache and leaves all
 * else to another function, so that it needs no stack frame.
 */
#include <errno.h>

#include "cached.h"
#include "lib/base/host_counter.h"

#define OUT_OF_LINE __attribute__((noinline))

OUT_OF_LINE static int convert_uncached(struct timesync_device *device, uint64_t ticks,
					const struct timesync_query *query,
					struct timesync_time *out)
{
	struct placement placement;
	struct view view;
	int r = cached_locate(device, ticks, query, FOR_TIMES, &view, &placement);

	if (r == 0)
		segment_convert(&placement.segment, ticks, out);
	return r;
}

OUT_OF_LINE static int to_realtime_uncached(struct timesync_device *device, uint64_t ticks,
					    int64_t *ns)
{
	struct timesync_time time;
	int r = convert_uncached(device, ticks, NULL, &time);

	if (r == 0)
		*ns = time.ns;
	return r;
}

OUT_OF_LINE static int to_realtime_further(struct timesync_device *device, uint64_t ticks,
					   int64_t *ns, struct cache_entry *bucket)
{
	const struct cache_lookup lookup = lookup_for(device, NULL, FOR_TIMES);
	const struct cache_entry *entry =
		segment_cache_find_further(this_thread.cache, &lookup, bucket, ticks);

	if (!entry)
		return to_realtime_uncached(device, ticks, ns);
	*ns = line_time_ns(&entry->placement.segment.line, ticks);
	if (segment_cache_should_promote(this_thread.cache))
		segment_cache_promote(bucket, entry);
	return 0;
}

static inline int to_realtime(struct timesync_device *device, uint64_t ticks, int64_t *ns)
{
	const struct cache_lookup lookup = lookup_for(device, NULL, FOR_TIMES);
	struct cache_entry *bucket = segment_cache_bucket(this_thread.cache, &lookup, ticks);

	if (UNLIKELY(!cache_entry_serves(bucket, &lookup, ticks)))
		return to_realtime_further(device, ticks, ns, bucket);
	*ns = line_time_ns(&bucket->placement.segment.line, ticks);
	return 0;
}

HOT_FUNCTION int timesync_to_realtime(struct timesync_device *device, uint64_t ticks, int64_t *ns)
{
	return to_realtime(device, ticks, ns);
}

OUT_OF_LINE static int convert_cached(struct timesync_device *device, uint64_t ticks,
				      const struct timesync_query *query, struct timesync_time *out)
{
	const struct cache_lookup lookup = lookup_for(device, query, FOR_TIMES);
	const struct cache_entry *found = segment_cache_find(this_thread.cache, &lookup, ticks);

	if (!found)
		return convert_uncached(device, ticks, query, out);
	segment_convert(&found->placement.segment, ticks, out);
	return 0;
}

HOT_FUNCTION int timesync_convert(struct timesync_device *device, uint64_t ticks,
				  const struct timesync_query *query, struct timesync_time *out)
{
	struct cache_lookup lookup;
	const struct cache_entry *entry;

	if (UNLIKELY(needs_full_lookup(query)))
		return convert_cached(device, ticks, query, out);
	lookup = lookup_salted(device, query, FOR_TIMES);
	entry = segment_cache_bucket(this_thread.cache, &lookup, ticks);
	if (UNLIKELY(!cache_entry_serves(entry, &lookup, ticks)))
		return convert_cached(device, ticks, query, out);
	segment_convert(&entry->placement.segment, ticks, out);
	return 0;
}

HOT_FUNCTION int timesync_to_ticks(struct timesync_device *device, int64_t ns,
				   const struct timesync_query *query, uint64_t *ticks)
{
	const struct cache_lookup lookup = lookup_for(device, query, FOR_TICKS);
	const struct cache_entry *entry =
		segment_cache_find(this_thread.cache, &lookup, (uint64_t)ns);

	if (UNLIKELY(!entry))
		return cached_locate_time(device, ns, query, ticks);
	*ticks = cached_ticks_at(entry, ns);
	return 0;
}

static inline void subtract_times(const struct timesync_time *start,
				  const struct timesync_time *end, struct timesync_time *out)
{
	out->ns = MAX(end->ns - start->ns, 0);
	out->earliest_ns = MAX(end->earliest_ns - start->latest_ns, 0);
	out->latest_ns = MAX(end->latest_ns - start->earliest_ns, 0);
	out->epoch = start->epoch;
	out->settled = start->settled & end->settled;
	out->warming_up = start->warming_up | end->warming_up;
}

OUT_OF_LINE static int duration_uncached(struct timesync_device *device, uint64_t start_ticks,
					 uint64_t end_ticks, const struct timesync_query *query,
					 struct timesync_time *out)
{
	struct timesync_time start, end;
	struct placement placement;
	struct view view, other_view;
	uint64_t mask, extended_ticks;
	int r = cached_locate(device, start_ticks, query, FOR_DURATIONS, &view, &placement);

	if (r < 0)
		return r;
	segment_convert(&placement.segment, start_ticks, &start);

	mask = counter_mask(placement.bits);
	if (end_ticks > mask)
		return -ERANGE;
	if (mask == UINT64_MAX && end_ticks < start_ticks)
		return -EINVAL;
	extended_ticks = start_ticks + placement.wrap_ticks + ((end_ticks - start_ticks) & mask);
	/* Only so that the next such call finds both ends. */
	if (end_ticks > start_ticks && !line_covers(&placement.segment.line, end_ticks))
		cached_locate(device, end_ticks, query, FOR_DURATIONS, &other_view, &placement);
	r = segment_find(&view, start.epoch, extended_ticks, duration_clock(query),
			 query && (query->flags & TIMESYNC_PREDICTED), &placement);
	if (r < 0)
		return r;
	segment_convert(&placement.segment, extended_ticks, &end);
	subtract_times(&start, &end, out);
	return 0;
}

OUT_OF_LINE static int duration_cached(struct timesync_device *device, uint64_t start_ticks,
				       uint64_t end_ticks, const struct timesync_query *query,
				       struct timesync_time *out)
{
	const struct cache_lookup lookup = lookup_for(device, query, FOR_DURATIONS);
	const struct cache_entry *found =
		segment_cache_find(this_thread.cache, &lookup, start_ticks);
	struct timesync_time start, end;
	uint64_t wrap_ticks;

	if (UNLIKELY(!found || end_ticks < start_ticks))
		return duration_uncached(device, start_ticks, end_ticks, query, out);
	segment_convert(&found->placement.segment, start_ticks, &start);
	if (UNLIKELY(!line_covers(&found->placement.segment.line, end_ticks))) {
		/* The start places the end, so its own place serves only if it is the same. */
		wrap_ticks = found->placement.wrap_ticks;
		found = segment_cache_find(this_thread.cache, &lookup, end_ticks);
		if (!found || found->placement.wrap_ticks != wrap_ticks ||
		    found->placement.segment.epoch != start.epoch)
			return duration_uncached(device, start_ticks, end_ticks, query, out);
	}
	segment_convert(&found->placement.segment, end_ticks, &end);
	subtract_times(&start, &end, out);
	return 0;
}

HOT_FUNCTION int timesync_duration(struct timesync_device *device, uint64_t start_ticks,
				   uint64_t end_ticks, const struct timesync_query *query,
				   struct timesync_time *out)
{
	const struct cache_lookup lookup = lookup_salted(device, query, FOR_DURATIONS);
	const struct cache_entry *entry =
		segment_cache_bucket(this_thread.cache, &lookup, start_ticks);
	const struct segment *segment = &entry->placement.segment;
	struct timesync_time start, end;

	if (UNLIKELY(needs_full_lookup(query) || !cache_entry_serves(entry, &lookup, start_ticks) ||
		     end_ticks < start_ticks || !line_covers(&segment->line, end_ticks)))
		return duration_cached(device, start_ticks, end_ticks, query, out);
	segment_convert(segment, start_ticks, &start);
	segment_convert(segment, end_ticks, &end);
	subtract_times(&start, &end, out);
	return 0;
}

static inline int host_ticks(const struct timesync_device *host, uint64_t *ticks)
{
	if (LIKELY(host->host_counter == HOST_COUNTER_NATIVE))
		*ticks = host_counter_read();
	else if (host->host_counter == HOST_COUNTER_RAW_CLOCK)
		*ticks = (uint64_t)(clock_ns(CLOCK_MONOTONIC_RAW) -
				    host->timeline->ts->source.time_offsets.monotonic_ns);
	else
		return -ENOTSUP;
	return 0;
}

int timesync_host_ticks(struct timesync_device *host, uint64_t *ticks)
{
	return host_ticks(host, ticks);
}

int timesync_host_time(struct timesync_device *host, int64_t *ns)
{
	uint64_t ticks;
	int r = host_ticks(host, &ticks);

	return r < 0 ? r : to_realtime(host, ticks, ns);
}
