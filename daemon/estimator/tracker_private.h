/* What tracker.c shares with epoch.c. */
#pragma once

#include "allowance.h"
#include "held_bursts.h"
#include "knot_maker.h"
#include "pace.h"
#include "step.h"

struct tracker {
	struct tracker_config config;
	struct counter_shape shape;
	struct allowance allowance;
	struct host_log host_log;
	struct step_finder step_finder;
	struct pace pace;
	struct candidate candidate;
	struct knot_maker maker;

	bool on_course; /* the present epoch can still go on */
	bool only_doubtful; /* the last burst fitted it, but is held back all the same */
	bool warm;
	bool forecast_valid;
	struct course course;
	size_t epoch_knots; /* SIZE_MAX if it began before this tracker did */
	bool has_former;
	struct course former; /* of the epoch before */

	struct timesync_reading newest; /* the first reading to show the newest value */
	int64_t newest_burst_ns;
	uint64_t stuck_ticks; /* a value that the counter has stood at since the last knot, or 0 */
	size_t open_readings; /* neither used nor counted as rejected yet */
	bool told_of_rate;
	bool told_of_wander;
	char notice[TIMESYNC_TEXT_SIZE];
};

#define GIVE_NOTICE(tracker, out, ...) \
	(SET_TEXT((tracker)->notice, __VA_ARGS__), (out)->notice = (tracker)->notice)

static inline bool tracker_is_suspicious(const struct tracker *tracker)
{
	return tracker->on_course && tracker->candidate.count && !tracker->only_doubtful;
}

/* Takes up the epoch of a knot from earlier in this boot. */
void epoch_resume(struct tracker *tracker, const struct knot *last);
/* Returns false unless the burst is plainly the present epoch's next. */
bool epoch_follow(struct tracker *tracker, const struct sighting *sighting,
		  struct tracker_result *out);
/* For any other burst. Knots come once enough such bursts agree. */
void epoch_hold_back(struct tracker *tracker, const struct sighting *sighting,
		     struct tracker_result *out);
