/*
 * The rule of placement: which epoch, and which wrap of the counter, a stamp belongs to.
 * docs/library.md states it. places.h lists the places, and this picks one or refuses.
 */
#pragma once

#include "match.h"
#include "query.h"
#include "segment.h"

/* The segment is in the caller's own tick values, and covers only those that place the same way. */
int locate_ticks(struct view *view, const struct query *query, uint64_t ticks,
		 struct placement *out);

/* The same for any other stamp. Its segment is in extended ticks, as is @extended_ticks. */
int locate_stamp(struct view *view, const struct query *query, const struct stamp_matcher *matcher,
		 uint64_t *extended_ticks, struct placement *out);

/* As timesync_list_candidates(), for @matcher or, if that is NULL, for @ticks. */
int locate_candidates(struct view *view, const struct query *query,
		      const struct stamp_matcher *matcher, uint64_t ticks,
		      struct timesync_candidate *out, size_t capacity, size_t *count);

/* The line that locate_time() inverted, in extended ticks, and the times that it would invert so:
 * to the last tick of its arithmetic that converts to no later. */
struct inverse {
	struct placement placement;
	int64_t first_ns;
	uint64_t ns_count;
};

/* The reverse: the counter's value at a time on the query's clock. @inverse may be NULL. */
int locate_time(struct view *view, const struct query *query, int64_t ns, uint64_t *ticks,
		struct inverse *inverse);
