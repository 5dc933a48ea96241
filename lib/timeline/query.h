/* A caller's query, checked and made explicit. */
#pragma once

#include "view.h"

#define QUERY_MAX_MOMENTS 4

/* A time on a clock that never steps, in the initial time namespace. */
struct moment {
	int64_t ns;
	uint32_t boot_tag;
	int clock;
};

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
	/* The near time lies in a break so long that the counter may have wrapped unseen. */
	uint32_t is_in_long_gap;
	/* The oldest epoch that is kept, if the near time lies in history that is not; else 0. */
	uint32_t epoch_after_near;
	/* The near time: several moments if the wall clock was stepped back over it. */
	size_t moment_count;
	struct moment moments[QUERY_MAX_MOMENTS];
};

/* Neither structure has padding. */
static inline bool query_equals(const struct query *a, const struct query *b)
{
	return memcmp(a, b,
		      offsetof(struct query, moments) + a->moment_count * sizeof(*a->moments)) == 0;
}

/* @own_epoch is the handle's, or 0 where there is no handle. @asked may be NULL. */
int query_resolve(struct view *view, uint32_t own_epoch, const struct timesync_query *asked,
		  struct query *out);
