/* What is known of the present epoch, and the making of its knots. */
#pragma once

#include "allowance.h"
#include "first_spans.h"
#include "held_bursts.h"
#include "knot_maker.h"
#include "pace.h"

#define SILENCE_PERIODS 3 /* one late or lost burst is ordinary */

/* A run of knots whose rate stayed within the allowance. An epoch has one, or several, or none. */
struct line_state {
	struct rate_bounds bounds;
	size_t knots; /* SIZE_MAX if they can no longer be retracted */
	size_t trial_knots; /* that it proved false; until it has as many, they may do so to it */
	bool is_first; /* of its epoch */
	bool began_at_zero; /* as after a restart */
	bool follows_step; /* of a log's clock, so it was placed on the line before */
	bool is_warm;
	bool shows_own_rate; /* a burst has proved by itself that the counter runs this slowly */
	double asleep; /* otherwise, the share of the time for which it may stand still */
	double entry_tick_ns; /* the least that a tick took in the break before it, or 0 */
	double longest_nap_ns; /* that any of its bursts has shown */
	double unjudged_miss_ns; /* of bursts since the last knot that agreed with each other */
	double first_stand_ns; /* how long a stop may have gone on after its first burst */
};

/* How long a counter that is tracked by order has been back on a line. */
struct recovery_run {
	int64_t since_ns;
	unsigned int bursts;
	double wander;
	bool is_awake; /* the line is not that of a counter that sleeps in step with the resyncs */
	unsigned int awaited; /* bursts that hindsight puts on a line, and that have no knots yet */
};

struct epoch {
	struct tracker_config config;
	struct counter_shape shape;
	struct wander_allowance allowance;
	struct first_spans first_spans;
	struct host_log host_log;
	struct pace pace;
	struct held_bursts held;
	struct knot_maker maker;
	double fastest_ns; /* the shortest tick of any line, or the nominal one */

	bool is_open; /* it can still go on */
	bool forecast_valid;
	size_t open_readings; /* neither used nor counted as rejected yet */

	struct line_state line;
	bool only_doubtful; /* the last burst fitted the line, but is held back all the same */
	bool has_former;
	struct rate_bounds former; /* of the line before */
	struct rate_bounds unjudged; /* of the last bursts that agreed, but too soon to be judged */
	double recent_breaks; /* from line to line; they fade with time */
	bool lines_are_brief; /* so brief that looking for more is useless */
	int64_t steady_until_ns; /* the last knot of a line that held for long */

	bool is_unsteady; /* it keeps to no line, and is tracked by order */
	unsigned int rises; /* of the bursts that have fitted no line since the last knot */
	bool has_newest, has_stand, has_stood;
	bool was_at_zero; /* since the last value that it showed */
	struct order_point newest; /* of those bursts */
	struct order_run risen; /* those from which it rose to that */
	struct order_point
		stand; /* a value that still needs its knots, when the counter moves on */
	int64_t stand_lower_ns; /* before the knot below it: the counter was lower at this time, */
	uint64_t stand_stepped_ns; /* and the steps of the host clock added up to this */
	struct recovery_run recovery;
};

static inline int64_t epoch_usual_ns(const struct epoch *epoch)
{
	return pace_usual_ns(&epoch->pace, &epoch->config);
}

static inline bool epoch_is_suspect(const struct epoch *epoch)
{
	return epoch->is_open && epoch->held.count && !epoch->only_doubtful && !epoch->is_unsteady;
}

/* Whether lines break so often that no forecast can be trusted. */
bool epoch_breaks_often(const struct epoch *epoch);
/* How far the line's rate surely is from the nominal one, either way, as a fraction. */
double epoch_off_nominal(const struct epoch *epoch);
struct order_rules epoch_order_rules(const struct epoch *epoch);

/*
 * A counter that sleeps in step with the resyncs keeps to a line too, at a lower rate. So a rate
 * below a crystal's, or well below the fastest, is taken at its word only if both halves of a burst
 * show it.
 */
bool epoch_rules_out_sleep(const struct epoch *epoch, struct rate_range rate,
			   const struct vetted_burst *burst);

/* Takes up the epoch of a knot from earlier in this boot. */
void epoch_resume(struct epoch *epoch, const struct knot *last);
/* The next knot will have the next number. */
void epoch_close(struct epoch *epoch);

/*
 * Returns the extended ticks of @next if the counter only rose to it since the last knot, else 0.
 * On success it adds the knots of any value that the counter stood at on the way.
 */
uint64_t epoch_rise_to(struct epoch *epoch, const struct order_point *next,
		       struct tracker_result *out);

enum {
	KNOT_WAS_HELD = 1, /* a later one comes with it, so it predicts nothing */
	KNOT_ROSE_TO = 2, /* only order links it to the knot before */
};

/* The line's bounds have taken @burst already. */
void epoch_add_line_knot(struct epoch *epoch, const struct vetted_burst *burst, unsigned int how,
			 struct tracker_result *out);
/* Settles the value that an unsteady counter was last seen at, if no more readings will come. */
void epoch_add_last_knot(struct epoch *epoch, struct tracker_result *out);
/* Settles all that is below @point, whose ticks are extended. */
void epoch_add_order_knot(struct epoch *epoch, const struct order_point *point,
			  struct tracker_result *out);
