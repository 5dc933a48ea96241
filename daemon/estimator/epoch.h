/* Decides what each burst means: the next knot, something to hold back, or a new epoch. */
#pragma once

#include "allowance.h"
#include "held_bursts.h"
#include "knot_maker.h"
#include "pace.h"

struct epoch {
	struct tracker_config config;
	struct counter_shape shape;
	struct wander_allowance allowance;
	struct host_log host_log;
	struct pace pace;
	struct held_bursts held;
	struct knot_maker maker;

	bool is_open; /* it can still go on */
	bool only_doubtful; /* the last burst fitted it, but is held back all the same */
	bool warm;
	bool forecast_valid;
	struct rate_bounds bounds;
	size_t knots; /* SIZE_MAX if it began before this tracker did */
	bool has_former;
	struct rate_bounds former; /* of the epoch before */
	uint64_t stuck_ticks; /* a value that the counter has stood at since the last knot, or 0 */
	size_t open_readings; /* neither used nor counted as rejected yet */
};

static inline bool epoch_is_suspect(const struct epoch *epoch)
{
	return epoch->is_open && epoch->held.count && !epoch->only_doubtful;
}

/* Takes up the epoch of a knot from earlier in this boot. */
void epoch_resume(struct epoch *epoch, const struct knot *last);
/* Returns false unless the burst is plainly the epoch's next. */
bool epoch_follow(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out);
/* For any other burst. Knots come once enough such bursts agree. */
void epoch_hold_back(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out);
