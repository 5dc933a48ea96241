/* Places stamps that are in time order, where the step from the one before leaves a question. */
#pragma once

#include "step.h"

/* @step is NULL for the first stamp. */
int in_order_place(struct timesync_stamps *stamps, int128_t quanta, const struct step *step);

/* Whether only the near time keeps the last stamp out of a later boot, up to a point. */
bool in_order_fits_later_boot(const struct timesync_stamps *stamps, uint128_t until);

static inline void limit_to_half_wrap(struct boot_search *search, const struct stamp_place *last,
				      const struct step *step, uint128_t point)
{
	search->until =
		point_after(point, stamp_ticks(&last->scale, step->wrap ?: last->scale.period) / 2);
	search->until_is_time = true;
}
