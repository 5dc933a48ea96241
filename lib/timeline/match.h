/* Finds a stamp among a range of extended ticks, and tracks which other stamps would fare alike. */
#pragma once

#include "lib/format/epoch.h"

/* For a stamp that is not simply the counter's value, and so means other ticks in each epoch. Only
 * such a stamp reaches back: see segment_reach_back(). */
struct stamp_matcher {
	/* The first extended ticks from @least up that it can stand for; false if there are none.
	 */
	bool (*first_match)(const struct stamp_matcher *matcher, const struct epoch_record *epoch,
			    int128_t least, int128_t *match);
	/* Ticks from one match to the next, rounded; 0 if it does not repeat. */
	int128_t (*period)(const struct stamp_matcher *matcher, const struct epoch_record *epoch);
	uint32_t after_epoch; /* 0, or only places later than that epoch compete */
};

struct sought_stamp {
	const struct stamp_matcher *matcher; /* NULL for the counter's own value, @ticks */
	uint64_t ticks;
	uint64_t below; /* stamps this many ticks below and above have matched in the same way */
	uint64_t above;
};

static inline void sought_narrow(struct sought_stamp *stamp, int128_t below, int128_t above)
{
	stamp->below = (uint64_t)CLAMP(below, 0, stamp->below);
	stamp->above = (uint64_t)CLAMP(above, 0, stamp->above);
}

static inline int128_t sought_period(const struct sought_stamp *stamp,
				     const struct epoch_record *epoch)
{
	if (stamp->matcher)
		return stamp->matcher->period(stamp->matcher, epoch);
	return epoch->bits < 64 ? (int128_t)1 << epoch->bits : 0;
}

static inline bool sought_first_match(struct sought_stamp *stamp, const struct epoch_record *epoch,
				      int128_t least, int128_t *match)
{
	uint64_t mask = counter_mask(epoch->bits);

	if (stamp->matcher) {
		if (stamp->matcher->first_match(stamp->matcher, epoch, least, match))
			return true;
		sought_narrow(stamp, 0, 0);
		return false;
	}
	if (stamp->ticks > mask) {
		sought_narrow(stamp, stamp->ticks - mask - 1, UINT64_MAX);
		return false;
	}
	*match = least + ((stamp->ticks - (uint64_t)least) & mask);
	return true;
}

/* Whether it matches from @least to @most, and first where. */
static inline bool sought_match(struct sought_stamp *stamp, const struct epoch_record *epoch,
				int128_t least, int128_t most, int128_t *match)
{
	int128_t period = sought_period(stamp, epoch);
	int128_t before_next;

	if (least > most || !sought_first_match(stamp, epoch, period ? least : 0, match))
		return false;
	if (*match < least) {
		sought_narrow(stamp, UINT64_MAX, least - *match - 1);
		return false;
	}
	before_next = period ? least + period - *match - 1 : UINT64_MAX;
	if (*match > most) {
		sought_narrow(stamp, *match - most - 1, before_next);
		return false;
	}
	sought_narrow(stamp, *match - least, MIN(most - *match, before_next));
	if (period && *match + period > most)
		sought_narrow(stamp, *match + period - most - 1, UINT64_MAX);
	return true;
}
