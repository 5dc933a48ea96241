/* Finds one stamp's place by the timeline's rule, and its time and bound from there. */
#pragma once

#include "scale.h"
#include "lib/client/handle.h"
#include "lib/timeline/locate.h"

/* What holds for all the stamps of one input. */
struct stamp_source {
	struct timesync_device *device;
	uint64_t salt; /* keeps its entries in the thread's cache apart from all others */
	struct stamp_form form;
	struct timesync_query query;
	uint64_t device_wrap_ticks; /* of a counter that `fit` has unwrapped */
	unsigned int hardware_bits; /* where the device has more, stamps may have only these */
};

/* Where a stamp was placed, and what makes the next one quick. */
struct stamp_place {
	struct stamp_scale scale;
	struct placement placement; /* in extended ticks */
	uint64_t key; /* of the timeline as the placement saw it */
	int64_t chosen_ns; /* CLOCK_MONOTONIC_COARSE, if the choice depends on the present; else 0
			    */
	bool is_in_newest_epoch;
	double nominal_hz;
	int128_t parts; /* of the stamp as it was written */
	int128_t shift; /* added to them, it gives the extended count */
	uint64_t ticks;
	int margin_exponent; /* of the stamp that @margin_ticks was worked out for */
	uint64_t margin_ticks;
};

/* All zero is the source's own query. */
struct stamp_search {
	const struct timesync_query *query;
	uint32_t after_epoch;
};

/* One stamp, as it is looked for in each epoch. */
struct stamp_seeker {
	struct stamp_matcher hook;
	const struct stamp_source *source;
	int128_t quanta;
	int error; /* of an epoch that the form does not suit */
	struct stamp_counter counter; /* what @scale was made for, as epochs seldom differ */
	struct stamp_scale scale;
	int scale_error;
};

int stamp_begin_search(const struct stamp_source *source, int128_t quanta,
		       struct stamp_search search, struct view *view, struct query *query,
		       struct stamp_seeker *seeker);
/* NULL if the stamp cannot be from this epoch. */
const struct stamp_scale *stamp_scale_for(struct stamp_seeker *seeker,
					  const struct epoch_record *epoch);

int stamp_locate(const struct stamp_source *source, int128_t quanta, struct stamp_search search,
		 struct stamp_place *out);
int stamp_list_candidates(const struct stamp_source *source, int128_t quanta,
			  struct stamp_search search, struct timesync_candidate *out,
			  size_t capacity, size_t *count);

/* Whether the gap before the place's epoch is too short for a wrap that its ticks leave out. */
bool stamp_epoch_shows_every_wrap(const struct stamp_source *source,
				  const struct stamp_place *place);

/* Whether stamps repeat in the newest epoch. */
bool stamp_source_wraps(const struct stamp_source *source);

/* Fills in only what measures steps from a stamp, as the newest epoch would have it. */
bool stamp_without_place(const struct stamp_source *source, int128_t quanta,
			 struct stamp_place *out);

static inline uint32_t stamp_epoch(const struct stamp_place *place)
{
	return place->placement.segment.epoch;
}

/* Between two epochs' readings. */
static inline bool stamp_is_in_gap(const struct stamp_place *place)
{
	const struct segment *segment = &place->placement.segment;

	return !segment->settled && !margins_are_forecast(&segment->margins);
}

static inline bool stamp_place_is_fresh(const struct stamp_source *source,
					const struct stamp_place *place)
{
	return place->key == *source->device->revision + source->device->salt;
}

static inline bool stamp_place_covers(const struct stamp_source *source,
				      const struct stamp_place *place, int128_t ticks)
{
	return ticks == (uint64_t)ticks &&
	       line_covers(&place->placement.segment.line, (uint64_t)ticks) &&
	       stamp_place_is_fresh(source, place);
}

/* Moves a place to other ticks of its epoch, on the query's clock. It is unchanged on failure. */
int stamp_move(const struct stamp_source *source, struct stamp_place *place, int128_t ticks);

/* Moves it only if a search has found that such ticks get the same choice. */
bool stamp_move_as_before(const struct stamp_source *source, struct stamp_place *place,
			  int128_t ticks);

/* The time of a place, for a stamp whose last digit has this exponent. */
void stamp_time(const struct stamp_source *source, struct stamp_place *place, int exponent,
		struct timesync_time *out);
