#include "query.h"

#include <errno.h>

#include "moments.h"
#include "segment.h"

#define KNOWN_FLAGS (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW | TIMESYNC_ANY_EPOCH | TIMESYNC_PREDICTED)

static bool is_known_clock(int clock)
{
	return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC ||
	       clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME;
}

static int resolve_search(struct view *view, const struct timesync_query *asked, struct query *out)
{
	bool live = view_is_live(view);
	int64_t age_ns = live && !view->withheld ? view_newest_age_ns(view) : INT64_MAX;
	int64_t lifetime_ns = view->newest.lifetime_ms * NS_PER_MS;

	out->is_predicting = age_ns < lifetime_ns;
	out->depends_on_clock =
		live && (age_ns >= lifetime_ns - QUERY_KEPT_NS || page_says_absent(view->page));
	if (asked->flags & TIMESYNC_NEAR) {
		out->method = PLACE_NEAR;
		out->depends_on_clock = false;
		return moments_find(view, asked->near_ns, out);
	}
	if (asked->flags & TIMESYNC_NEAR_NOW) {
		out->method = PLACE_NEAR_NOW;
		out->depends_on_clock = true;
		if (!live)
			return moments_find(view, clock_ns(CLOCK_REALTIME), out);
	}
	return out->depends_on_clock ? moments_add_present(view, out) : 0;
}

int query_resolve(struct view *view, uint32_t own_epoch, const struct timesync_query *asked,
		  struct query *out)
{
	static const struct timesync_query defaults;
	bool live = view_is_live(view);

	if (!asked)
		asked = &defaults;
	if (!is_known_clock(asked->clock) || (asked->flags & ~KNOWN_FLAGS) || asked->reserved)
		return -EINVAL;
	if (!live && (view->page->info[0].missing_clocks >> asked->clock & 1))
		return -ENOTSUP;
	if (own_epoch == EPOCH_GONE && asked->epoch)
		return -EIDRM;
	memset(out, 0, offsetof(struct query, moments));
	out->method = PLACE_UNIQUELY;
	out->clock = asked->clock;
	out->epoch = asked->epoch;
	out->predicted = !!(asked->flags & TIMESYNC_PREDICTED);
	if (!live || !own_epoch || asked->epoch || (asked->flags & ~TIMESYNC_PREDICTED))
		return resolve_search(view, asked, out);
	out->method = PLACE_IN_OWN_EPOCH;
	out->epoch = own_epoch;
	return own_epoch == view_present_epoch(view) ? 0 : -EIDRM;
}

int query_follow(struct view *view, uint32_t epoch, uint64_t ticks, struct query *query)
{
	struct placement wall, steady;
	int r = segment_find(view, epoch, ticks, CLOCK_REALTIME, false, &wall);

	if (r == 0)
		r = segment_find(view, epoch, ticks, CLOCK_MONOTONIC, false, &steady);
	if (r != 0)
		return r;
	query->method = PLACE_FOLLOWING;
	query->moment_count = 1;
	query->unrepeated_ns = view_unrepeated_ns(view);
	query->near_position =
		ticks > view->newest.ticks && epoch == view->newest.epoch ? 0 : view->hint;
	query->moments[0] =
		(struct moment){ line_time_ns(&steady.segment.line, ticks) -
					 view_namespace_offset_ns(view, CLOCK_MONOTONIC),
				 line_time_ns(&wall.segment.line, ticks),
				 query->near_position ?: view->end - 1,
				 steady.boot_tag,
				 false,
				 false };
	return 0;
}
