/*
 * Single conversions. Each thread keeps the lines that it used last, and may use one again for as
 * long as the page's revision stays the same: threads share nothing that they write.
 */
#include <errno.h>

#include "device.h"
#include "lib/base/host_counter.h"
#include "lib/base/hot.h"

static FAST_THREAD_LOCAL struct cached_line {
	uint64_t key;
	struct line line;
} cached_lines[CACHE_WAYS];

static FAST_THREAD_LOCAL struct {
	uint64_t key;
	struct timesync_query query;
	struct segment segment;
} cached_segment;

static inline uint64_t present_key(const struct timesync_device *device)
{
	const _Atomic uint64_t *revision =
		atomic_load_explicit(&device->revision, memory_order_relaxed);

	return atomic_load_explicit(revision, memory_order_relaxed) + device->salt;
}

__attribute__((noinline)) static int to_realtime_uncached(struct timesync_device *device,
							  uint64_t ticks, int64_t *ns)
{
	struct placement placement;
	struct view view;
	int r = locate_for_device(device, ticks, NULL, &view, &placement);

	if (r < 0)
		return r;
	cached_lines[device->cache_way] =
		(struct cached_line){ view.revision + device->salt, placement.segment.line };
	*ns = line_time_ns(&placement.segment.line, ticks);
	return 0;
}

static inline int to_realtime(struct timesync_device *device, uint64_t ticks, int64_t *ns)
{
	const struct cached_line *cached = &cached_lines[device->cache_way];

	if (UNLIKELY(cached->key != present_key(device) || !line_covers(&cached->line, ticks)))
		return to_realtime_uncached(device, ticks, ns);
	*ns = line_time_ns(&cached->line, ticks);
	return 0;
}

HOT_FUNCTION int timesync_to_realtime(struct timesync_device *device, uint64_t ticks, int64_t *ns)
{
	return to_realtime(device, ticks, ns);
}

__attribute__((noinline)) static int convert_uncached(struct timesync_device *device,
						      uint64_t ticks,
						      const struct timesync_query *query,
						      struct timesync_time *out)
{
	struct placement placement;
	struct view view;
	int r = locate_for_device(device, ticks, query, &view, &placement);

	if (r < 0)
		return r;
	if (!placement.depends_on_clock) {
		cached_segment.key = view.revision + device->salt;
		cached_segment.query = *query;
		cached_segment.segment = placement.segment;
	}
	segment_convert(&placement.segment, ticks, out);
	return 0;
}

static const struct timesync_query default_query;

HOT_FUNCTION int timesync_convert(struct timesync_device *device, uint64_t ticks,
				  const struct timesync_query *query, struct timesync_time *out)
{
	if (!query)
		query = &default_query;
	if (UNLIKELY(cached_segment.key != present_key(device) ||
		     memcmp(&cached_segment.query, query, sizeof(*query)) != 0 ||
		     !line_covers(&cached_segment.segment.line, ticks)))
		return convert_uncached(device, ticks, query, out);
	segment_convert(&cached_segment.segment, ticks, out);
	return 0;
}

int timesync_to_ticks(struct timesync_device *device, int64_t ns,
		      const struct timesync_query *query, uint64_t *ticks)
{
	struct query request;
	struct view view;
	int r = timeline_open_view(device->timeline, &view);

	if (r == 0)
		r = query_resolve(&view, device->epoch, query, &request);
	return r != 0 ? r : locate_time(&view, &request, ns, ticks, NULL);
}

int timesync_duration(struct timesync_device *device, uint64_t start_ticks, uint64_t end_ticks,
		      const struct timesync_query *query, struct timesync_time *out)
{
	struct query steady;
	struct timesync_time start, end;
	struct placement placement;
	struct view view;
	uint64_t mask;
	int r;

	r = timeline_open_view(device->timeline, &view);
	if (r == 0)
		r = query_resolve(&view, device->epoch, query, &steady);
	if (r != 0)
		return r;
	if (steady.clock == CLOCK_REALTIME)
		steady.clock = CLOCK_MONOTONIC;
	r = locate_ticks(&view, &steady, start_ticks, &placement);
	if (r < 0)
		return r;
	segment_convert(&placement.segment, start_ticks, &start);

	mask = counter_mask(placement.bits);
	if (end_ticks > mask)
		return -ERANGE;
	if (mask == UINT64_MAX && end_ticks < start_ticks)
		return -EINVAL;
	end_ticks = start_ticks + placement.wrap_ticks + ((end_ticks - start_ticks) & mask);
	r = segment_find(&view, start.epoch, end_ticks, steady.clock, steady.predicted, &placement);
	if (r < 0)
		return r;
	segment_convert(&placement.segment, end_ticks, &end);

	*out = (struct timesync_time){
		.ns = MAX(end.ns - start.ns, 0),
		.earliest_ns = MAX(end.earliest_ns - start.latest_ns, 0),
		.latest_ns = MAX(end.latest_ns - start.earliest_ns, 0),
		.epoch = start.epoch,
		.settled = start.settled && end.settled,
		.warming_up = start.warming_up || end.warming_up,
	};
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
