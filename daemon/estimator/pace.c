#include "pace.h"

#include "lib/base/util.h"

/* The page holds a fixed number of knots, and must reach back an hour. */
#define KNOTS_PER_PERIOD 1.5
#define MOST_EXCESS_KNOTS 24 /* the quick resyncs after three disturbances */
#define LIFETIME_PERIODS 10 /* outlasts a stall or a restart of the daemon */

void pace_note_burst(struct pace *pace, const struct tracker_config *config, int64_t raw_ns)
{
	int64_t interval_ns = pace->bursts ? MAX(raw_ns - pace->last_burst_ns, 0) : 0;

	pace->intervals_ns[pace->bursts++ % PACE_INTERVALS] = interval_ns;
	pace->last_burst_ns = raw_ns;
	if (pace->bursts == 1)
		pace_disturb(pace);
	if (config->mode == TRACKER_POLLED)
		pace->excess_knots -=
			KNOTS_PER_PERIOD * (double)interval_ns / (double)config->period_ns;
	pace->excess_knots = MAX(pace->excess_knots, 0);
}

void pace_disturb(struct pace *pace)
{
	pace->disturbed_ns = pace->last_burst_ns;
}

int64_t pace_next_ns(struct pace *pace, const struct tracker_config *config, size_t new_knots,
		     bool rate_is_moving)
{
	int64_t least_ns =
		MIN(MAX(config->min_period_ns, TRACKER_MIN_PERIOD_NS), config->period_ns);
	int64_t next_ns = MIN(pace->last_burst_ns - pace->disturbed_ns, config->period_ns);

	if (rate_is_moving)
		next_ns = MIN(next_ns, config->period_ns / 2);
	/* Knots that clients ask for count too, but leave no lasting debt. */
	pace->excess_knots = MIN(pace->excess_knots + (double)new_knots, 2 * MOST_EXCESS_KNOTS);
	if (new_knots && pace->excess_knots > MOST_EXCESS_KNOTS)
		next_ns = MAX(next_ns, (int64_t)((double)(config->period_ns * (int64_t)new_knots) /
						 KNOTS_PER_PERIOD));
	return CLAMP(next_ns, least_ns, config->period_ns);
}

/* The second longest of late, so that neither one silence nor a run of quick bursts counts. */
static int64_t observed_ns(const struct pace *pace)
{
	int64_t longest_ns = 0, second_ns = 0;

	for (size_t i = 0; i < PACE_INTERVALS; i++) {
		second_ns = MAX(second_ns, MIN(longest_ns, pace->intervals_ns[i]));
		longest_ns = MAX(longest_ns, pace->intervals_ns[i]);
	}
	return pace->bursts > 2 || pace->is_resumed ? second_ns : longest_ns;
}

int64_t pace_usual_ns(const struct pace *pace, const struct tracker_config *config)
{
	int64_t usual_ns = config->mode == TRACKER_POLLED ? config->period_ns : observed_ns(pace);

	return CLAMP(usual_ns, NS_PER_S, NS_PER_DAY);
}

int64_t pace_steady_ns(const struct pace *pace, const struct tracker_config *config)
{
	int64_t usual_ns = pace_usual_ns(pace, config);

	if (config->mode == TRACKER_LOGGED)
		usual_ns = CLAMP(observed_ns(pace), NS_PER_S / 10, usual_ns);
	return STEADY_PERIODS * usual_ns;
}

int64_t pace_lifetime_ns(const struct pace *pace, const struct tracker_config *config)
{
	return LIFETIME_PERIODS * pace_usual_ns(pace, config);
}
