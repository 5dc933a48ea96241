#include "steady.h"

#include "continuity.h"

#define STEADY_KNOTS 16 /* twice the quick resyncs after a disturbance */
/* After a silence that ends this far from the forecast, what the filter knew only misleads it. */
#define LOST_TRACK_NS 1e6
/* Noise in the rate bends a segment half as far as it moves the end, so this is four times that. */
#define BOW_OVER_MISSES 2
#define MOST_ALLOWANCE 0.1 /* the most that can be configured */
/* How often a counter that restarted or paused in a silence may land on its old line by chance. */
#define MOST_WRAP_CHANCE 1e-4
/* Ending an epoch costs a daemon's clients their handles, so a crystal's miss in minutes passes. */
#define MOST_LIVE_WRAP_CHANCE (1.0 / 256)
#define USUAL_MISS_NS 2e6
#define USUAL_DRIFT 100e-6 /* of a crystal, over any time */
/* In a longer gap, too many false replies would pass for a restart. */
#define LEAST_GAPS_PER_WRAP 16
/* A pusher states no period, and silences that repeat would pass for one. */
#define PUSHED_SILENCE_NS (60 * NS_PER_S)
#define SHORTEST_BOOT_NS (5 * NS_PER_S) /* withdrawing less by mistake loses little */

static bool follows_silence(const struct epoch *epoch, const struct burst_interval *interval)
{
	const int64_t gap_ns = interval->latest_ns - epoch->line.bounds.last.latest_ns;

	return gap_ns > SILENCE_PERIODS * epoch_usual_ns(epoch) ||
	       (epoch->config.mode == TRACKER_PUSHED && gap_ns > PUSHED_SILENCE_NS);
}

static bool may_fit_by_chance(const struct epoch *epoch, const struct burst_interval *first,
			      bool is_within_allowance)
{
	double wrap_ns = (double)counter_top(&epoch->shape) * epoch->line.bounds.rate.least;
	double off_ns = knot_maker_miss_ns(&epoch->maker, first) +
			(double)(first->latest_ns - first->earliest_ns);

	/* A young counter that restarted early in a long silence ends up close to its old line. */
	if (follows_silence(epoch, first) &&
	    (double)first->ticks * epoch->line.bounds.rate.least <=
		    (double)(first->latest_ns - epoch->line.bounds.last.earliest_ns) *
			    (1 + USUAL_DRIFT))
		return true;
	if (epoch->config.mode != TRACKER_LOGGED && is_within_allowance &&
	    off_ns <= MIN(USUAL_MISS_NS, MOST_LIVE_WRAP_CHANCE * wrap_ns))
		return false;
	return follows_silence(epoch, first) && off_ns > MOST_WRAP_CHANCE * wrap_ns;
}

/* Across a step that ran a log's time back, the time that passed is only worked out. */
static bool is_across_logged_step(const struct epoch *epoch, const struct host_view *host)
{
	return epoch->config.mode == TRACKER_LOGGED &&
	       host->realtime_offset_ns != epoch->maker.last_host.realtime_offset_ns;
}

static bool returns_to(const struct epoch *epoch, const struct rate_bounds *past,
		       const struct burst_interval *interval)
{
	return continuity_returns_to(past, &epoch->line.bounds, epoch->allowance.wander,
				     epoch->shape.mask,
				     pace_lifetime_ns(&epoch->pace, &epoch->config), interval);
}

/* The least that a tick took from the line's end to @next; 0 unless the counter only rose. */
static double least_tick_in_break_ns(const struct epoch *epoch, const struct burst_interval *next)
{
	const struct burst_interval *last = &epoch->line.bounds.last;
	const struct order_rules rules = epoch_order_rules(epoch);
	const struct order_point from = { .ticks = last->ticks, .still_ns = last->earliest_ns };
	const struct order_point to = { .ticks = next->ticks, .after_ns = next->latest_ns };
	uint64_t ticks = order_rise(&rules, &from, &to);

	return ticks ? (double)(next->earliest_ns - last->latest_ns) / (double)ticks : 0;
}

/*
 * False replies gain time at one end of their line, so what loses time at both ends is sleep. A
 * line that sleeps lightly may also seem to gain, by one nap fewer.
 */
static bool only_lost_time(const struct epoch *epoch, const struct burst_interval *next)
{
	const struct line_state *line = &epoch->line;
	bool sleeps_lightly = line->asleep > 0 && line->asleep <= OSCILLATOR_TOLERANCE;
	double awake_ns = sleeps_lightly ? epoch->fastest_ns : rate_bounds_mean(&line->bounds).most;

	return MIN(line->entry_tick_ns, least_tick_in_break_ns(epoch, next)) > awake_ns;
}

/* Bursts between the two lines that never became knots were a former line too. */
static bool is_on_former(const struct epoch *epoch, const struct burst_interval *interval)
{
	int64_t unjudged_ns = epoch->unjudged.last.latest_ns;

	return returns_to(epoch, &epoch->former, interval) ||
	       (epoch->former.last.latest_ns < unjudged_ns &&
		unjudged_ns < epoch->line.bounds.began_ns &&
		returns_to(epoch, &epoch->unjudged, interval));
}

/* @next is the first burst after the line. By a later one, a slow counter has lost any gain. */
static bool is_back_on_former(const struct epoch *epoch, const struct burst_interval *next)
{
	const struct line_state *line = &epoch->line;

	return epoch->is_open && epoch->has_former && !line->follows_step &&
	       (!line->trial_knots || line->knots < line->trial_knots) &&
	       !only_lost_time(epoch, next) && is_on_former(epoch, next);
}

/* Whether the counter shows no more than it can have counted since the last knot. */
static bool is_just_past_zero(const struct epoch *epoch, const struct burst_interval *interval)
{
	const struct rate_bounds *bounds = &epoch->line.bounds;
	double most_ticks =
		(double)(interval->latest_ns - bounds->last.earliest_ns) / bounds->rate.least;

	return (double)counter_shown(&epoch->shape, interval->ticks) <= most_ticks &&
	       LEAST_GAPS_PER_WRAP * most_ticks <= (double)counter_top(&epoch->shape);
}

/* A line that lasted, and began and ended as restarts do, was a boot, wherever the next lands. */
static bool was_a_boot(const struct epoch *epoch, const struct burst_interval *next)
{
	const struct line_state *line = &epoch->line;

	return line->began_at_zero && is_just_past_zero(epoch, next) &&
	       line->bounds.last.latest_ns - line->bounds.began_ns > SHORTEST_BOOT_NS;
}

/* Whether an interval may fit only because a silence or a poorly known rate allows so much. */
static bool is_doubtful(const struct epoch *epoch, const struct burst_interval *interval,
			double miss_ns)
{
	const struct rate_bounds *bounds = &epoch->line.bounds;
	int64_t usual_ns = epoch_usual_ns(epoch);
	double doubt = bounds->rate.most / bounds->rate.least - 1;

	return may_fit_by_chance(epoch, interval, true) ||
	       miss_ns > (double)(bounds->last.latest_ns - bounds->last.earliest_ns) +
				 (doubt + 2 * wander_over(epoch->allowance.wander, usual_ns)) *
					 (double)usual_ns ||
	       (!epoch->line.is_warm && is_back_on_former(epoch, interval));
}

/* The result points to @known_rate. */
static struct expectation expect_line(const struct epoch *epoch, struct rate_range *known_rate)
{
	/* Not widened for a silence: that would let a false burst pass for a change of rate. */
	*known_rate = rate_widen(epoch->line.bounds.rate, epoch->allowance.wander);
	return (struct expectation){
		.shape = epoch->shape,
		.wander = epoch->allowance.wander,
		.nominal_ns_per_tick = 1e9 / epoch->config.nominal_hz,
		.known_rate = epoch->is_open ? known_rate : NULL,
	};
}

/* In time the allowance reaches any jump, so such a burst may fit the line and not be on it. */
static bool agrees_with_held(const struct epoch *epoch, const struct raw_burst *raw)
{
	struct held_bursts held = epoch->held;
	struct rate_range known_rate;
	struct expectation expected = expect_line(epoch, &known_rate);
	struct agreement agreement;

	return held_add(&held, raw, &expected) && held_agree(&held, &expected, &agreement);
}

static void follow_allowance(struct epoch *epoch, int64_t span_ns, double miss_ns)
{
	double off = epoch_off_nominal(epoch);
	bool is_crystal = off <= CRYSTAL_TOLERANCE || off > MOST_RC_ERROR;
	int64_t period_ns = epoch->config.mode == TRACKER_POLLED ? epoch->config.period_ns : 0;
	double needed = 0;

	/* While one rate fits all the brackets, it may be only the guess that missed. */
	if (epoch->line.is_warm &&
	    miss_ns > BOW_OVER_MISSES * wander_bow_ns(epoch->allowance.configured, span_ns) &&
	    !rate_bounds_run_straight(&epoch->line.bounds)) {
		/* A miss counts only to the edge of the brackets, which hide the rest of it. */
		struct burst_interval best = rate_bounds_narrowest(&epoch->line.bounds);

		needed = miss_ns / wander_bow_ns(1, span_ns) +
			 (double)(best.latest_ns - best.earliest_ns) /
				 wander_bow_ns(1, MAX(span_ns, period_ns));
	}
	allowance_follow(&epoch->allowance, span_ns, MIN(BOW_OVER_MISSES * needed, MOST_ALLOWANCE),
			 is_crystal && !host_log_raw_is_slewed(&epoch->host_log));
}

bool steady_follow(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	struct rate_bounds *bounds = &epoch->line.bounds;
	int64_t now_ns = raw_burst_last(raw)->after_ns;
	int64_t span_ns = now_ns - bounds->last.latest_ns;
	struct vetted_burst burst;
	struct burst_interval interval;
	double wander = epoch->allowance.wander, miss_ns;

	epoch->only_doubtful = false;
	if (is_across_logged_step(epoch, &raw->host) ||
	    !burst_vet(raw, &epoch->shape, rate_bounds_at(bounds, wander, now_ns), &burst))
		return false;
	interval = burst.interval;
	if (rate_bounds_has_passed(bounds, wander, epoch->shape.mask, &interval)) {
		epoch->open_readings -= burst.count;
		out->problem = "the readings show nothing later than the last knot";
		out->awaits_confirmation = true;
		return true;
	}
	if (!rate_bounds_place(bounds, wander, epoch->shape.mask, &interval))
		return false;
	miss_ns = knot_maker_miss_ns(&epoch->maker, &interval);
	epoch->only_doubtful = is_doubtful(epoch, &interval, miss_ns) ||
			       (epoch->held.count && agrees_with_held(epoch, raw));
	if (epoch->only_doubtful || !rate_bounds_advance(bounds, wander, &interval))
		return false;

	burst_renumber(&burst, interval.ticks);
	follow_allowance(epoch, MAX(span_ns, 1), miss_ns);
	epoch_add_line_knot(epoch, &burst, 0, out);
	epoch->open_readings -= burst.count;
	held_clear(&epoch->held);
	return true;
}

/* If the line goes on, the agreement is renumbered and joined to it. */
static enum continuity judge(const struct epoch *epoch, struct agreement *agreement)
{
	const struct line_state *line = &epoch->line;
	/* It had trouble holding a line at the start, and has not been steady for long. */
	bool is_noisy = epoch->held.has_bent && line->knots < STEADY_KNOTS;
	struct rate_range shared = rate_overlap(line->bounds.rate, agreement->bounds.rate);
	struct agreement joined = *agreement;
	enum continuity continuity;

	if (!epoch->is_open || is_across_logged_step(epoch, &agreement->bursts[0].host))
		return CONTINUITY_BROKE;
	if (is_back_on_former(epoch, &agreement->bursts[0].interval) &&
	    is_on_former(epoch, &agreement->bursts[agreement->count - 1].interval) &&
	    !was_a_boot(epoch, &agreement->bursts[0].interval))
		return CONTINUITY_WAS_FALSE;
	continuity = continuity_judge(&line->bounds, epoch->shape.mask, is_noisy, &joined);
	/* A silence leaves a wide segment whichever it was, so there is nothing to wait for. */
	if (continuity == CONTINUITY_TOO_SOON &&
	    follows_silence(epoch, &agreement->bursts[0].interval))
		return CONTINUITY_SLIPPED;
	/*
	 * No third burst ever bore out the two that began the epoch, and their rate was not this.
	 * If this one may be sleep, though, they may have come between two naps.
	 */
	if ((continuity == CONTINUITY_WANDERED || continuity == CONTINUITY_SLIPPED) &&
	    line->is_first && line->knots == 2 && shared.least > shared.most &&
	    epoch_rules_out_sleep(epoch, agreement->bounds.rate, &agreement->bursts[1]))
		return CONTINUITY_FALSE_START;
	if (continuity != CONTINUITY_CARRIES_ON && continuity != CONTINUITY_WANDERED)
		return continuity;
	if (may_fit_by_chance(epoch, &joined.bursts[0].interval,
			      continuity == CONTINUITY_CARRIES_ON))
		return CONTINUITY_BROKE;
	*agreement = joined;
	return continuity;
}

/* A burst that fits the line by itself, perhaps for being blurred, cannot bear out a break. */
static bool rests_on_first_burst(const struct epoch *epoch, const struct agreement *agreement)
{
	struct burst_interval first = agreement->bursts[0].interval;

	return epoch->is_open && epoch->only_doubtful &&
	       !rate_bounds_place(&epoch->line.bounds, epoch->allowance.wander, epoch->shape.mask,
				  &first);
}

/*
 * A counter that lost time may not have started again yet at a burst in which it did not move. The
 * allowance hides the rest of that stop, which is as long as the next burst leaves room for.
 */
static double longest_first_stand_ns(const struct epoch *epoch, const struct agreement *agreement)
{
	const struct vetted_burst *burst = agreement->bursts;
	const struct burst_interval *first = &burst[0].interval, *next = &burst[1].interval;
	const struct rate_bounds *former = &epoch->former;
	struct rate_range rate = rate_bounds_at(former, agreement->wander, next->latest_ns);
	int64_t span_ns = next->latest_ns - first->latest_ns;

	if (burst->readings[0].ticks != first->ticks ||
	    (double)((first->ticks - former->last.ticks) & epoch->shape.mask) *
			    rate_middle(former->rate) >=
		    (double)(first->latest_ns - former->last.earliest_ns))
		return 0;
	if (agreement->count == MOST_HELD)
		rate = rate_widen(interval_mean_rate(next, &burst[2].interval),
				  2 * wander_over(agreement->wander, span_ns));
	return MAX((double)span_ns - (double)(next->ticks - first->ticks) * rate.least, 0);
}

/* Returns KNOT_ROSE_TO if the epoch goes on, else 0. */
static unsigned int begin_line(struct epoch *epoch, struct agreement *agreement,
			       enum continuity continuity, struct tracker_result *out)
{
	const struct vetted_burst *first = &agreement->bursts[0];
	struct order_point next = { .ticks = first->interval.ticks,
				    .after_ns = first->interval.latest_ns,
				    .host = first->host };
	size_t former_knots = epoch->line.knots;
	bool is_at_zero = epoch->is_open && is_just_past_zero(epoch, &first->interval);
	bool follows_step = is_across_logged_step(epoch, &first->host);
	bool was_false = continuity == CONTINUITY_WAS_FALSE;
	/* Of two lines that have each proved the other false, the first may do so again at any
	 * time. */
	size_t trial_knots = was_false && !epoch->line.trial_knots ? former_knots : 0;
	double entry_tick_ns = least_tick_in_break_ns(epoch, &first->interval);
	uint64_t ticks;

	if (was_false || continuity == CONTINUITY_FALSE_START) {
		assert(epoch->line.knots != SIZE_MAX);
		out->retract_count = epoch->line.knots;
		epoch->held.needs_third |= continuity == CONTINUITY_FALSE_START;
		epoch_close(epoch);
	}
	epoch->has_former = epoch->is_open || was_false;
	epoch->former = epoch->line.bounds;
	epoch->fastest_ns = MIN(epoch->fastest_ns, agreement->bounds.rate.most);
	ticks = epoch_rise_to(epoch, &next, out);
	epoch->line = (struct line_state){ .trial_knots = trial_knots,
					   .is_first = !ticks,
					   .entry_tick_ns = ticks ? entry_tick_ns : 0,
					   .follows_step = follows_step,
					   .began_at_zero = is_at_zero };
	/* What ends an epoch as a restart may as well have been a stop across the wrap. */
	if (epoch->is_open)
		epoch->line.first_stand_ns = longest_first_stand_ns(epoch, agreement);
	if (!ticks) {
		epoch_close(epoch);
		return 0;
	}
	agreement_renumber(agreement, ticks - next.ticks);
	epoch->recent_breaks += !follows_step;
	epoch->lines_are_brief = epoch_breaks_often(epoch) && former_knots <= MOST_HELD;
	return KNOT_ROSE_TO;
}

/* Bursts that agree may be true though they never become knots, so the segment must cover them. */
static void note_unjudged(struct epoch *epoch, const struct agreement *agreement)
{
	struct line_state *line = &epoch->line;

	for (size_t i = 0; i < agreement->count; i++) {
		struct burst_interval interval = agreement->bursts[i].interval;

		if (rate_bounds_place(&line->bounds, 2 * MOST_WANDER, epoch->shape.mask, &interval))
			line->unjudged_miss_ns = MAX(line->unjudged_miss_ns,
						     knot_maker_miss_ns(&epoch->maker, &interval));
	}
}

static void take_agreement(struct epoch *epoch, struct agreement *agreement,
			   struct tracker_result *out)
{
	enum continuity continuity = judge(epoch, agreement);
	unsigned int how = 0;

	if (continuity == CONTINUITY_TOO_SOON) {
		note_unjudged(epoch, agreement);
		epoch->unjudged = agreement->bounds;
		held_wait(&epoch->held);
		return;
	}
	if ((continuity == CONTINUITY_SLIPPED || continuity == CONTINUITY_BROKE) &&
	    rests_on_first_burst(epoch, agreement)) {
		note_unjudged(epoch, agreement);
		held_keep_newest(&epoch->held);
		return;
	}
	if (continuity != CONTINUITY_CARRIES_ON && continuity != CONTINUITY_WANDERED)
		how = begin_line(epoch, agreement, continuity, out);
	if (continuity != CONTINUITY_CARRIES_ON ||
	    knot_maker_miss_ns(&epoch->maker, &agreement->bursts[0].interval) > LOST_TRACK_NS) {
		epoch->maker.filter.running = false;
		pace_disturb(&epoch->pace);
	}
	epoch->line.bounds = agreement->bounds;
	allowance_raise(&epoch->allowance, agreement->wander);
	for (size_t i = 0; i < agreement->count; i++) {
		epoch_add_line_knot(epoch, &agreement->bursts[i],
				    (i ? 0 : how) | (i + 1 < agreement->count ? KNOT_WAS_HELD : 0),
				    out);
		epoch->open_readings -= agreement->bursts[i].count;
	}
	held_clear(&epoch->held);
}

bool steady_hold_back(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	struct rate_range known_rate;
	struct expectation expected = expect_line(epoch, &known_rate);
	struct agreement agreement;
	bool is_held, agrees;

	if (!epoch->held.count)
		pace_disturb(&epoch->pace);
	epoch->forecast_valid = false;
	is_held = held_add(&epoch->held, raw, &expected);
	agrees = is_held && held_agree(&epoch->held, &expected, &agreement);
	if (agrees)
		take_agreement(epoch, &agreement, out);
	epoch->open_readings -= epoch->held.spare_readings;
	epoch->held.spare_readings = 0;
	if (!out->knot_count) {
		out->awaits_confirmation = true;
		out->problem = epoch_is_suspect(epoch) ? "the last readings break with the past" :
							 "waiting for bursts that agree";
	}
	return agrees || !is_held;
}
