#include "knot_maker.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/util.h"

/* Times are cut to whole nanoseconds here and again in a conversion. */
#define ROUNDING_NS 2
/* What NTP clients do to the rate in calm running. More shows in the readings. */
#define UNSEEN_STEERING 20e-6
#define MISS_ROOM 1.5 /* a miss is measured to the interval's edge, so it is only the least */

static uint32_t round_up_32(double value)
{
	return (uint32_t)CLAMP(ceil(value), 0, UINT32_MAX);
}

static uint64_t round_up_64(double value)
{
	return (uint64_t)MIN(ceil(value), 0x1p60);
}

double knot_maker_miss_ns(const struct knot_maker *maker, const struct burst_interval *interval)
{
	const struct knot *last = &maker->last;
	double foretold_ns =
		(double)(interval->ticks - last->ticks) * slope_to_double(last->raw_slope);
	double too_soon_ns = (double)(interval->earliest_ns - last->raw_ns) - foretold_ns;
	double too_late_ns = foretold_ns - (double)(interval->latest_ns - last->raw_ns);

	return MAX(MAX(too_soon_ns, too_late_ns), 0);
}

static struct filter_estimate estimate(struct knot_maker *maker, const struct vetted_burst *burst,
				       const struct knot_terms *terms)
{
	struct filter_burst input = {
		.readings = burst->readings,
		.count = burst->count,
		.step_ticks = terms->shape.step_is_assumed ? 1 : terms->shape.step_ticks,
		.ticks = burst->interval.ticks,
		.earliest_ns = burst->interval.earliest_ns,
		.latest_ns = burst->interval.latest_ns,
		.ns_per_tick = rate_middle(terms->rate),
		.rate_doubt =
			(terms->rate.most - terms->rate.least) / (2 * rate_middle(terms->rate)),
	};
	struct filter_estimate guess;

	filter_update(&maker->filter, &input, &guess);
	guess.ns = CLAMP(guess.ns, input.earliest_ns, input.latest_ns);
	guess.ns_per_tick = CLAMP(guess.ns_per_tick, terms->rate.least, terms->rate.most);
	return guess;
}

static void set_times(struct knot *knot, const struct knot *previous, int64_t raw_ns,
		      const struct burst_interval *interval, const struct host_view *host,
		      double step_ns)
{
	/* The margins serve every clock, and a slewed one may run faster than the raw one. */
	double stretch = 1 + MAX(host->slew, 0);
	double early_ns, late_ns, raised_ns;

	knot->ticks = interval->ticks;
	knot->raw_ns = previous ? MAX(raw_ns, previous->raw_ns + 1) : raw_ns;
	knot->monotonic_ns = host_view_monotonic_ns(host, knot->raw_ns);
	raised_ns = previous ? (double)MAX(previous->monotonic_ns + 1 - knot->monotonic_ns, 0) : 0;
	knot->monotonic_ns += (int64_t)raised_ns;
	knot->realtime_ns = knot->monotonic_ns + host->realtime_offset_ns;
	knot->boottime_ns = knot->monotonic_ns + host->boottime_offset_ns;

	early_ns = (double)(knot->raw_ns - interval->earliest_ns);
	late_ns = (double)MAX(interval->latest_ns - knot->raw_ns, 0) + step_ns;
	knot->early_ns = round_up_32(early_ns * stretch + raised_ns + ROUNDING_NS);
	knot->late_ns = round_up_32(late_ns * stretch + step_ns * host->spread + ROUNDING_NS);
}

static void set_forecast(struct knot *knot, double ns_per_tick, const struct host_view *host,
			 const struct knot_terms *terms)
{
	double doubt = MAX(terms->rate.most - ns_per_tick, ns_per_tick - terms->rate.least);
	double spread = doubt / ns_per_tick;
	double spread_at_expiry = spread + terms->wander * knot->lifetime_ms / 2e3;
	/* Age is counted on the clock that is asked for, which may run slow. */
	double slew = (fabs(host->slew) + host->spread) * 2;

	knot->raw_slope = slope_from_double(ns_per_tick);
	knot->monotonic_slope = slope_from_double(ns_per_tick * (1 + host->slew));
	knot->spread_ppb = round_up_32(spread * 1e9);
	knot->wander_ppb = round_up_32(terms->wander * 1e9 - 1e-3);
	knot->host_spread_ppb = round_up_32(
		(host->spread / (1 + MIN(host->slew, 0)) + slew * spread_at_expiry) * 1e9);
}

/* The knots show only the sum of the steps between them, and steps can cancel. */
static double undone_steps_ns(const struct knot_maker *maker, const struct knot *knot,
			      const struct host_view *host)
{
	double stepped_ns = (double)(host->stepped_ns - maker->last_host.stepped_ns);

	return MAX(stepped_ns - fabs((double)knot_step_ns(&maker->last, knot)), 0) / 2;
}

/* A reader that does not know the flag still gets a true bound from the bow. */
static void set_order_bows(struct knot *knot, const struct knot_maker *maker,
			   const struct host_view *host, const struct knot_terms *terms)
{
	const struct knot *previous = &maker->last;
	double span_ns = (double)MAX(knot->raw_ns - previous->raw_ns,
				     knot->monotonic_ns - previous->monotonic_ns);
	double undone_ns = undone_steps_ns(maker, knot, host);

	if (knot->flags & KNOT_ORDER_ONLY) {
		knot->bow_ns = round_up_64(span_ns);
		knot->host_bow_ns = round_up_64(terms->extra_ns + undone_ns);
	} else {
		knot->bow_ns = round_up_64(terms->extra_ns);
		knot->host_bow_ns = round_up_64(undone_ns);
	}
}

/*
 * A brief slew that only the device shows is like a jump, as large as the rate leaves room for. If
 * it began in the segment before, it has passed for a new rate there.
 */
static double hidden_slew_ns(const struct knot *knot, const struct knot_maker *maker,
			     const struct knot_terms *terms)
{
	double ticks = (double)(knot->ticks - maker->last.ticks);
	double span_ns = (double)(knot->raw_ns - maker->last.raw_ns);

	if (!host_log_raw_is_slewed(terms->host_log))
		return 0;
	return MAX(MAX(span_ns - ticks * terms->rate.least, ticks * terms->rate.most - span_ns),
		   maker->last_pull * span_ns);
}

static void set_bows(struct knot *knot, struct knot_maker *maker, const struct vetted_burst *burst,
		     const struct knot_terms *terms)
{
	const struct knot *previous = &maker->last;
	int64_t span_ns = knot->raw_ns + knot->late_ns - previous->raw_ns + previous->early_ns;
	struct burst_interval guess = { knot->ticks, knot->raw_ns, knot->raw_ns };
	double steering = host_log_raw_is_slewed(terms->host_log) ? UNSEEN_STEERING : 0;
	double wander_ns =
		MAX(wander_bow_ns(terms->wander + steering, span_ns), terms->least_bow_ns);
	/*
	 * The miss covers a rate that jumped by more than was allowed, if it did so just once. A
	 * jump that stays inside wide brackets is no miss, but it pulls the guess off the truth
	 * before it.
	 */
	double pull_ns = knot_maker_miss_ns(maker, &guess);
	double jump_ns = pull_ns + MAX(pull_ns, hidden_slew_ns(knot, maker, terms));
	double bow_ns = MAX(wander_ns + knot_maker_miss_ns(maker, &burst->interval), jump_ns) +
			terms->extra_ns;
	double margin_ns = bow_ns + MAX(MAX(knot->early_ns, knot->late_ns),
					MAX(previous->early_ns, previous->late_ns));
	double mean_slew = (double)(knot->monotonic_ns - previous->monotonic_ns) /
				   (double)(knot->raw_ns - previous->raw_ns) -
			   1;

	maker->last_pull = pull_ns / (double)span_ns;
	knot->bow_ns = round_up_64(bow_ns);
	knot->host_bow_ns = round_up_64(host_log_bow_ns(terms->host_log, previous, knot) +
					MAX(mean_slew, 0) * margin_ns +
					undone_steps_ns(maker, knot, &burst->host));
}

/* Without hindsight, only the segments before can count, and only a shift that they prove. */
static void allow_for_recent_rates(struct knot *knot, struct knot_maker *maker)
{
	struct line_segment own;

	if (!line_segment_of(&maker->last, knot, &own))
		return;
	line_segment_widen(knot, &own,
			   line_segment_shift_ns(&own, maker->recent,
						 MIN(maker->segments, RATE_NEIGHBOURS), 1));
	maker->recent[maker->segments++ % RATE_NEIGHBOURS] = own;
}

/* It may stand still for its whole share of a segment at once, anywhere in it. */
static void allow_for_sleep(struct knot *knot, const struct knot *previous,
			    const struct knot_terms *terms)
{
	double span_ns = previous ? (double)(knot->raw_ns - previous->raw_ns) : 0;
	double sleep_ns = terms->asleep * (double)terms->usual_ns;

	if (sleep_ns > LONGEST_SLEEP_MARGIN_NS) {
		sleep_ns = LONGEST_SLEEP_MARGIN_NS;
		knot->lifetime_ms = 0;
	}
	knot->early_ns = round_up_32(knot->early_ns + sleep_ns);
	knot->late_ns = round_up_32(knot->late_ns + sleep_ns);
	knot->bow_ns += round_up_64(MAX(terms->asleep * span_ns - sleep_ns, 0));
}

/* Where the raw clock is slewed like the others, it needs the same room. */
static void share_host_margins(struct knot *knot)
{
	knot->spread_ppb = round_up_32((double)knot->spread_ppb + knot->host_spread_ppb);
	knot->host_spread_ppb = 0;
	if (knot->flags & KNOT_ORDER_ONLY)
		return;
	knot->bow_ns += knot->host_bow_ns;
	knot->host_bow_ns = 0;
}

/*
 * A burst that missed its forecast, though within the allowance, shows either a change of rate or a
 * slightly false reply. Only the next burst can tell, so the knot's own forecast covers both.
 */
static void allow_for_miss(struct knot *knot, const struct knot *previous, double miss_ns)
{
	double span_ns = (double)(knot->raw_ns - previous->raw_ns);
	double foretold_ns =
		(double)(knot->ticks - previous->ticks) * slope_to_double(previous->raw_slope);
	uint32_t *margin_ns = foretold_ns < span_ns ? &knot->early_ns : &knot->late_ns;

	*margin_ns = round_up_32(*margin_ns + MISS_ROOM * miss_ns);
	knot->spread_ppb = round_up_32(knot->spread_ppb + MISS_ROOM * miss_ns / span_ns * 1e9);
}

/* So that a log is covered from its first reading. Its one clock moves all four times. */
static void move_to_first_reading(struct knot *knot, const struct vetted_burst *burst,
				  const struct knot_terms *terms)
{
	const struct timesync_reading *first = burst->readings;
	uint64_t ticks = MIN(knot->ticks - first->ticks, knot->ticks);
	int64_t ns = (int64_t)slope_apply(knot->raw_slope, ticks);
	double age_s = (double)(terms->rate_known_ns - first->before_ns) / 1e9;
	double doubt_ns = (double)ns * (knot->spread_ppb / 1e9 + terms->wander * (age_s + 1));

	if (!ticks)
		return;
	knot->ticks -= ticks;
	knot->realtime_ns -= ns;
	knot->boottime_ns = knot->monotonic_ns = knot->raw_ns -= ns;
	knot->early_ns = round_up_32(knot->early_ns + doubt_ns + ROUNDING_NS);
	knot->late_ns = round_up_32(knot->late_ns + doubt_ns + ROUNDING_NS);
}

static void finish(struct knot_maker *maker, struct knot *knot, const struct knot *previous,
		   const struct host_view *host)
{
	assert(!previous ||
	       (knot->ticks > previous->ticks && knot->monotonic_ns > previous->monotonic_ns));
	knot_link(knot, previous);
	if (!previous || (knot->flags & KNOT_ORDER_ONLY)) {
		maker->last_pull = 0;
		maker->segments = 0;
	}
	maker->last = *knot;
	maker->last_host = *host;
}

void knot_maker_add(struct knot_maker *maker, const struct vetted_burst *burst,
		    const struct knot_terms *terms)
{
	struct knot knot = terms->heading;
	const struct knot *previous = knot.epoch == maker->last.epoch ? &maker->last : NULL;
	struct filter_estimate guess = estimate(maker, burst, terms);

	set_times(&knot, previous, guess.ns, &burst->interval, &burst->host,
		  (double)terms->shape.step_ticks * terms->rate.most + terms->stand_ns);
	knot.bracket_ns = round_up_32((double)burst->bracket_ns);
	set_forecast(&knot, guess.ns_per_tick, &burst->host, terms);
	if (knot.flags & KNOT_ORDER_ONLY) {
		assert(previous);
		set_order_bows(&knot, maker, &burst->host, terms);
	} else if (previous) {
		/* One that was held back has been borne out already. */
		if (knot.lifetime_ms)
			allow_for_miss(&knot, previous,
				       knot_maker_miss_ns(maker, &burst->interval));
		set_bows(&knot, maker, burst, terms);
		if (terms->mode != TRACKER_LOGGED)
			allow_for_recent_rates(&knot, maker);
	} else if (terms->mode == TRACKER_LOGGED) {
		move_to_first_reading(&knot, burst, terms);
	}
	/* No bow arrives with a line's first knot, but its value may have lasted for a nap too. */
	if (!previous || knot.flags & KNOT_ORDER_ONLY) {
		knot.early_ns = round_up_32(knot.early_ns + MAX(terms->least_bow_ns, 0));
		knot.late_ns = round_up_32(knot.late_ns + MAX(terms->least_bow_ns, 0));
	}
	if (terms->asleep > 0)
		allow_for_sleep(&knot, previous, terms);
	if (host_log_raw_is_slewed(terms->host_log))
		share_host_margins(&knot);
	maker->rate_is_moving = guess.rate_is_moving;
	finish(maker, &knot, previous, &burst->host);
}

void knot_maker_add_point(struct knot_maker *maker, const struct burst_interval *interval,
			  int64_t raw_ns, const struct host_view *host,
			  const struct knot_terms *terms)
{
	struct knot knot = terms->heading;
	const struct knot *previous = knot.epoch == maker->last.epoch ? &maker->last : NULL;

	set_times(&knot, previous, raw_ns, interval, host, terms->stand_ns);
	knot.bracket_ns = round_up_32(2 * (double)(interval->latest_ns - raw_ns));
	set_forecast(&knot, terms->rate.least, host, terms);
	knot.spread_ppb = SPREAD_UNKNOWN_PPB;
	if (previous)
		set_order_bows(&knot, maker, host, terms);
	else
		knot.flags &= (uint16_t)~KNOT_ORDER_ONLY;
	maker->rate_is_moving = false;
	finish(maker, &knot, previous, host);
}
