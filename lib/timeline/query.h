/* A caller's query, checked and made explicit. */
#pragma once

#include "view.h"

#define QUERY_MAX_MOMENTS 4
/* How long a search of all epochs of a live device holds, unless it depends_on_clock. */
#define QUERY_KEPT_NS (INT64_C(1) << 30)
/*
 * Before the first knot and after the last, the counter is taken to have run steadily or restarted
 * from zero. It may also have been set to any value, so a near time further out is refused.
 */
#define MOST_BLIND_NS (60 * NS_PER_S)
/* A handle's epoch once its device's page has come to hold another history. */
#define EPOCH_GONE UINT32_MAX

/* A time on CLOCK_MONOTONIC of one boot, in the initial time namespace, and run on past its end. */
struct moment {
	int64_t ns;
	int64_t realtime_ns;
	uint64_t position; /* of a knot of that boot */
	uint32_t boot_tag;
	bool is_watched; /* it lies between two knots of a stretch */
	bool was_put_off; /* the clock was soon to show it, and was stepped back after that knot */
};

/* Three periods, of a second or more. */
static inline int64_t brief_gap_ns(const struct knot *knot)
{
	return MAX(3 * NS_PER_S, knot->lifetime_ms * NS_PER_MS * 3 / 10);
}

struct query {
	enum {
		PLACE_IN_OWN_EPOCH, /* the handle's, which is the present one */
		PLACE_UNIQUELY,
		PLACE_NEAR,
		PLACE_NEAR_NOW,
		PLACE_FOLLOWING, /* the next of a stream: at or after the near time, if it can be */
	} method;
	int clock;
	uint32_t epoch; /* 0 for any */
	uint32_t predicted;
	uint32_t is_predicting; /* the daemon is, so the time since the newest knot is watched */
	uint32_t depends_on_clock; /* its answers may change while the page does not */
	uint32_t is_in_unwatched_boot; /* the present is, if it is the moment */
	uint32_t is_skipped; /* a step passed over the near time */
	int64_t unrepeated_ns; /* near times from here on have just one moment */
	uint64_t near_position; /* of a knot beside such a time; otherwise 0 */
	/* The near time: several moments if the wall clock was stepped back over it. With no near
	 * time, the present if the counter is not being watched. */
	size_t moment_count;
	struct moment moments[QUERY_MAX_MOMENTS];
};

static inline bool query_has_near(const struct query *query)
{
	return query->method != PLACE_IN_OWN_EPOCH && query->method != PLACE_UNIQUELY;
}

/* @own_epoch is the handle's, or 0 where there is no handle. @asked may be NULL. */
int query_resolve(struct view *view, uint32_t own_epoch, const struct timesync_query *asked,
		  struct query *out);
/* Makes a resolved query follow on from extended ticks that were placed before. */
int query_follow(struct view *view, uint32_t epoch, uint64_t ticks, struct query *query);
