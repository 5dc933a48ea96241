/* Streams: each value is placed from the one before it, and time never runs backwards. */
#include <errno.h>

#include "device.h"

/* may_alias, as it lives in the caller's array of words. */
struct __attribute__((may_alias)) cursor {
	bool started;
	uint64_t key; /* the handle and revision that @placement holds for */
	struct timesync_query query;
	struct placement placement;
	uint64_t last_ticks; /* extended */
	uint32_t furthest_epoch; /* the furthest value so far, and the time that it was given */
	uint64_t furthest_ticks;
	int64_t furthest_steady_ns;
};

static_assert(sizeof(struct cursor) <= sizeof(struct timesync_cursor), "it must fit the caller's");

static bool is_following(const struct cursor *cursor, const struct timesync_query *query)
{
	return cursor->started && (query->flags & TIMESYNC_NEAR) &&
	       memcmp(query, &cursor->query, sizeof(*query)) == 0;
}

static int follow(struct timesync_device *device, const struct cursor *cursor, uint64_t ticks,
		  struct view *view, struct placement *out)
{
	struct timesync_query query = cursor->query;
	struct query request;
	int r = timeline_open_view(device->timeline, view);

	query.flags = (query.flags & TIMESYNC_PREDICTED) | TIMESYNC_ANY_EPOCH;
	if (r == 0)
		r = resolve_for_device(device, view, &query, &request);
	if (r == 0)
		r = query_follow(view, cursor->placement.segment.epoch, cursor->last_ticks,
				 &request);
	return r != 0 ? r : locate_ticks(view, &request, ticks, out);
}

static int place_next(struct timesync_device *device, struct cursor *cursor, uint64_t ticks,
		      const struct timesync_query *query)
{
	struct placement placement;
	struct view view;
	int r;

	if (cursor->started && cursor->key == *device->revision + device->salt &&
	    !cursor->placement.depends_on_clock &&
	    memcmp(query, &cursor->query, sizeof(*query)) == 0 &&
	    line_covers(&cursor->placement.segment.line, ticks) &&
	    ticks + cursor->placement.wrap_ticks >= cursor->furthest_ticks)
		return 0;

	r = is_following(cursor, query) ?
		    follow(device, cursor, ticks, &view, &placement) :
		    locate_for_device(device, ticks, query, &view, &placement);
	if (r < 0)
		return r;
	cursor->started = true;
	cursor->key = view.revision + device->salt;
	cursor->query = *query;
	cursor->placement = placement;
	return 0;
}

int timesync_convert_next(struct timesync_device *device, struct timesync_cursor *opaque,
			  uint64_t ticks, const struct timesync_query *query,
			  struct timesync_time *out)
{
	static const struct timesync_query defaults;
	struct cursor *cursor = (struct cursor *)opaque;
	int r = place_next(device, cursor, ticks, query ? query : &defaults);
	uint64_t extended_ticks;
	int64_t steady_ns, own_steady_ns;

	if (r < 0)
		return r;
	segment_convert(&cursor->placement.segment, ticks, out);
	extended_ticks = cursor->last_ticks = ticks + cursor->placement.wrap_ticks;
	/* Order is kept on the steady clock, so that a real step of the wall clock still shows. */
	steady_ns = own_steady_ns = out->ns - cursor->placement.steady_offset_ns;

	if (out->epoch == cursor->furthest_epoch) {
		if (extended_ticks >= cursor->furthest_ticks)
			steady_ns = MAX(steady_ns, cursor->furthest_steady_ns);
		if (extended_ticks <= cursor->furthest_ticks)
			steady_ns = MIN(steady_ns, cursor->furthest_steady_ns);
	}
	if (out->epoch != cursor->furthest_epoch || extended_ticks > cursor->furthest_ticks) {
		cursor->furthest_epoch = out->epoch;
		cursor->furthest_ticks = extended_ticks;
		cursor->furthest_steady_ns = steady_ns;
	}
	if (steady_ns != own_steady_ns) {
		out->ns = steady_ns + cursor->placement.steady_offset_ns;
		out->earliest_ns = MIN(out->earliest_ns, out->ns);
		out->latest_ns = MAX(out->latest_ns, out->ns);
		out->settled = false;
	}
	return 0;
}
