/* Places stamps that are in time order, where the step from the one before leaves a question. */
#pragma once

#include "step.h"

/* @step is NULL for the first stamp. */
int in_order_place(struct timesync_stamps *stamps, int128_t quanta, const struct step *step);

/* Whether only the near time keeps the last stamp out of a later boot, up to a point. */
bool in_order_fits_later_boot(const struct timesync_stamps *stamps, uint128_t until);

/* A near time promises a stamp in each half of a wrap, and a stream one in each 7/8. */
static inline void limit_to_next_stamp(struct boot_search *search,
				       const struct timesync_stamps *stamps,
				       const struct step *step, uint128_t point)
{
	const struct stamp_scale *scale = &stamps->last.scale;
	int128_t wrap = stamp_ticks(scale, step->wrap ?: scale->period);
	int128_t silence = stamps->is_stream ? wrap - wrap / 8 : wrap / 2;

	search->until = point_after(point, stamps->follows_stray ? wrap : silence);
	search->until_is_time = true;
}
