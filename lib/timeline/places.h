/* Lists the places that fit a stamp, newest first, each with its distance from the near time. */
#pragma once

#include "match.h"
#include "query.h"
#include "regions.h"

struct place {
	const struct region *region; /* valid until the next place is asked for */
	uint64_t ticks; /* extended; the first of several */
	uint64_t count; /* of the wraps that fit, where no near time picks one */
	bool has_line; /* segment_find() is the judge of its time; otherwise it has none */
	bool may_reach_back; /* if that gives it no time, segment_reach_back() may */
	/* These only with a near time. */
	double offset_ns; /* from the near time, on the side where it lies */
	double exact_ns; /* the most that its size can be; the offset is the least */
	double period_ns; /* after which its stamp repeats */
	double unwatched_ns; /* with @may_reach_back: from the near time to the epoch's first knot
			      */
	bool is_beside_near; /* in the piece that the near time is in, or leads on from */
};

struct place_search {
	struct view *view;
	const struct query *query;
	const struct moment *near; /* NULL if there is no near time */
	struct sought_stamp *stamp;
	uint64_t end; /* as for regions_begin(); 0 for the whole view */
	/* Called for each place. */
	void (*take)(struct place_search *search, const struct place *place);
	/* Whether to leave out all that is older, and so at least this far from any near time. May
	 * be NULL. */
	bool (*has_enough)(struct place_search *search, double distance_ns);

	/* While it runs. */
	const struct region_walk *walk;
	int128_t near_ns; /* on CLOCK_MONOTONIC of the walk's first piece */

	/* Results. */
	double end_offset_ns; /* from the near time to the last knot that was looked at */
	double slack_ns; /* how far the stamp, and the near time, may each move to no effect */
	uint32_t epoch_after_near; /* the first whose gap began after the near time, or 0 */
	double before_history_ns; /* how far the near time lies before the oldest knot, or 0 */
	bool is_near_after_history; /* only a time that was given */
	bool believes_forecast; /* a restart fits, and will count once the forecast has run out */
	double slowest_ns_per_tick;
	double fastest_hz; /* nominal; only with a matcher */
	double shortest_period_ns; /* of the regions that were tried; infinite if none repeats */
	double restart_ns; /* how near a restart since the newest knot could come to the near time
			    */
};

int places_find(struct place_search *search);
