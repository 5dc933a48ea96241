/*
 * Boils each burst down to one summary, and passes it through the models of the read path and of
 * the oscillator. docs/estimator.md explains the method.
 */
#include "filter.h"

#include <math.h>

#include "lib/base/util.h"

/* Until the rate is known this well, readings cannot be compared, and the hard limits must do. */
#define MOST_RATE_DOUBT 0.1
/* By so much a burst, the narrowest width of late is forgotten. */
#define FLOOR_CREEP 1.01
/* Of each edge, only this many of the tightest readings matter. */
#define MOST_RANKS (TIMESYNC_MAX_BURST * 5 / 16 + 1)

/* The smallest of some values, in rising order. */
struct ranking {
	size_t count;
	double ns[MOST_RANKS];
};

static void ranking_add(struct ranking *ranking, size_t capacity, double ns)
{
	size_t at;

	if (ranking->count < capacity)
		ranking->count++;
	else if (ns >= ranking->ns[capacity - 1])
		return;
	for (at = ranking->count - 1; at > 0 && ranking->ns[at - 1] > ns; at--)
		ranking->ns[at] = ranking->ns[at - 1];
	ranking->ns[at] = ns;
}

/* The very tightest is often a fluke of one leg, so take the second and third of sixteen. */
static double ranking_low_ns(const struct ranking *ranking, size_t readings)
{
	return (ranking->ns[readings / 16] + ranking->ns[readings / 8]) / 2;
}

/* Delay that comes from queueing may be all on one leg, and shows as scatter or as excess width. */
static double queueing_variance(double scatter, double width_ns, double floor_ns)
{
	double queued_share = scatter / (scatter + square(3 * floor_ns));

	return scatter * (square(0.05) + square(0.35) * queued_share) +
	       square(0.15 * fmax(width_ns - 1.8 * floor_ns, 0));
}

/* Moves every bracket to the burst's last tick. The phase is counted from burst->earliest_ns. */
static struct summary summarise(struct filter *filter, const struct filter_burst *burst,
				double ns_per_tick)
{
	size_t count = MIN(burst->count, TIMESYNC_MAX_BURST), ranks = count * 5 / 16 + 1;
	double step_ns = (double)burst->step_ticks * ns_per_tick;
	double span_ns = (double)(burst->ticks - burst->readings[0].ticks) * ns_per_tick;
	struct ranking early = { 0 }, late = { 0 }, widths = { 0 };
	struct summary seen;

	for (size_t i = 0; i < count; i++) {
		const struct timesync_reading *reading = &burst->readings[i];
		double since_ns = (double)(int64_t)(burst->ticks - reading->ticks) * ns_per_tick;

		ranking_add(&early, ranks,
			    (double)(burst->earliest_ns - reading->before_ns) - since_ns + step_ns);
		ranking_add(&late, ranks,
			    (double)(reading->after_ns - burst->earliest_ns) + since_ns);
		ranking_add(&widths, ranks, (double)(reading->after_ns - reading->before_ns));
	}
	seen.width_ns = fmax(ranking_low_ns(&widths, count), 1);
	filter->floor_ns = fmin(seen.width_ns, filter->floor_ns * FLOOR_CREEP);

	if (step_ns > seen.width_ns / 4) {
		/* The readings nearest to a step of the counter, on either side, see inside it. */
		seen.phase_ns = (late.ns[0] - early.ns[0]) / 2;
		seen.variance = square(late.ns[0] + early.ns[0] - widths.ns[0]) / 12 +
				queueing_variance(0, seen.width_ns, filter->floor_ns);
	} else {
		double scatter = square(early.ns[ranks - 1] - early.ns[0]) +
				 square(late.ns[ranks - 1] - late.ns[0]);

		seen.phase_ns = (ranking_low_ns(&late, count) - ranking_low_ns(&early, count)) / 2;
		seen.variance = square(step_ns) / 12 / (double)count +
				queueing_variance(scatter, seen.width_ns, filter->floor_ns);
	}
	/* The host's clock has whole nanoseconds. */
	seen.variance += square(span_ns * burst->rate_doubt / 4) + 1.0 / 12;
	return seen;
}

static double within_rate_limits(const struct filter *filter, const struct filter_burst *burst,
				 double rate_ppb)
{
	double ns_per_tick = filter->ns_per_tick * (1 + rate_ppb / NS_PER_S);
	double doubt = burst->ns_per_tick * burst->rate_doubt;

	return CLAMP(ns_per_tick, burst->ns_per_tick - doubt, burst->ns_per_tick + doubt);
}

static void start(struct filter *filter, const struct filter_burst *burst,
		  struct filter_estimate *out)
{
	double room_ns = (double)(burst->latest_ns - burst->earliest_ns);
	struct summary first;

	filter->floor_ns = INFINITY;
	first = summarise(filter, burst, burst->ns_per_tick);
	*out = (struct filter_estimate){
		.ns = burst->earliest_ns + llround(CLAMP(first.phase_ns, 0, room_ns)),
		.ns_per_tick = burst->ns_per_tick,
	};
	filter->running = burst->rate_doubt < MOST_RATE_DOUBT;
	if (!filter->running)
		return;

	filter->ticks = burst->ticks;
	filter->origin_ns = burst->earliest_ns;
	filter->ns_per_tick = burst->ns_per_tick;
	oscillator_start(&filter->oscillator, path_start(&filter->path, &first),
			 square(burst->rate_doubt * NS_PER_S));
	oscillator_shift(&filter->oscillator, (double[STATE_SIZE]){ first.phase_ns });
}

static struct motion advance(struct filter *filter, const struct filter_burst *burst)
{
	const double *mean = filter->oscillator.combined.mean;
	double elapsed_ns = (double)(burst->ticks - filter->ticks) * filter->ns_per_tick;
	double moved_ns = (double)(burst->earliest_ns - filter->origin_ns) - elapsed_ns;
	struct summary seen =
		summarise(filter, burst, within_rate_limits(filter, burst, mean[STATE_RATE_PPB]));
	struct motion motion = motion_over(elapsed_ns / NS_PER_S);
	double change[STATE_SIZE] = { 0 };
	struct measurement measurement;
	struct update_terms terms;

	/* The origin follows the bursts, so that phases stay small and exact. */
	filter->ticks = burst->ticks;
	filter->origin_ns = burst->earliest_ns;
	filter->path.previous.phase_ns -= moved_ns;
	oscillator_shift(&filter->oscillator, (double[STATE_SIZE]){ -moved_ns });

	path_measure(&filter->path, &seen, &measurement);
	oscillator_update(&filter->oscillator, &motion, &measurement, &terms);
	path_learn(&filter->path, &seen, &motion, &terms, change);
	oscillator_shift(&filter->oscillator, change);
	return motion;
}

/* Whether the drift is certain, and bends the phase between bursts by more than it is known to. */
static bool is_drifting(const struct hypothesis *state, const struct motion *motion)
{
	const double least_bend_ns = 10;
	double drift = state->mean[STATE_DRIFT_PPB_PER_S];

	return square(drift) >
		       4 * state->covariance[STATE_DRIFT_PPB_PER_S][STATE_DRIFT_PPB_PER_S] &&
	       square(drift * motion->phase_per_drift) >
		       state->covariance[STATE_PHASE_NS][STATE_PHASE_NS] + square(least_bend_ns);
}

void filter_update(struct filter *filter, const struct filter_burst *burst,
		   struct filter_estimate *out)
{
	const struct hypothesis *state = &filter->oscillator.combined;
	double room_ns = (double)(burst->latest_ns - burst->earliest_ns);
	double phase_ns, lead_ppb;
	struct motion motion;

	if (!filter->running || burst->ticks <= filter->ticks) {
		start(filter, burst, out);
		return;
	}
	motion = advance(filter, burst);
	phase_ns = state->mean[STATE_PHASE_NS] + path_usual_skew_ns(&filter->path);
	if (!isfinite(phase_ns) || !(state->weight > 0)) {
		/* The burst was beyond anything that a hypothesis could express. */
		start(filter, burst, out);
		return;
	}

	/* The line from here that fits a parabola best has its slope of 3/8 of the way along. */
	lead_ppb = state->mean[STATE_DRIFT_PPB_PER_S] * motion.rate_per_drift * 3 / 8;
	out->ns = burst->earliest_ns + llround(CLAMP(phase_ns, 0, room_ns));
	out->ns_per_tick =
		within_rate_limits(filter, burst, state->mean[STATE_RATE_PPB] + lead_ppb);
	out->rate_is_moving = is_drifting(state, &motion);
}
