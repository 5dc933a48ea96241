#include "epoch.h"

#include <math.h>

/* Three breaks in quick succession stop the forecasts, and two minutes' calm restores them. */
#define MOST_RECENT_BREAKS 2
#define BREAK_FADES_PERIODS 60
/* A wide counter in a log may have risen for this long while the clock was stepped back. */
#define LONGEST_UNSEEN_NS NS_PER_DAY
/* Nothing says how long a value stood before the first reading or after the last. This much fits.
 */
#define LONGEST_UNSEEN_STAND_NS (4 * NS_PER_S)

bool epoch_breaks_often(const struct epoch *epoch)
{
	return epoch->recent_breaks > MOST_RECENT_BREAKS;
}

double epoch_off_nominal(const struct epoch *epoch)
{
	struct rate_range rate = epoch->line.bounds.rate;
	double nominal_ns = 1e9 / epoch->config.nominal_hz;

	return MAX(rate.least / nominal_ns, nominal_ns / rate.most) - 1;
}

struct order_rules epoch_order_rules(const struct epoch *epoch)
{
	return (struct order_rules){ epoch->shape, epoch->fastest_ns, 0, true };
}

void epoch_resume(struct epoch *epoch, const struct knot *last)
{
	struct burst_interval interval = { last->ticks, last->raw_ns - last->early_ns,
					   last->raw_ns + last->late_ns };
	double ns_per_tick = slope_to_double(last->raw_slope);
	double spread = MIN(last->spread_ppb / 1e9, 0.5);

	/* Room for a slew of the raw clock would let a jump pass for a change of rate. */
	if (!last->host_spread_ppb && spread > ADJTIME_SLEW)
		spread -= ADJTIME_SLEW;
	rate_bounds_begin(
		&epoch->line.bounds, last->wander_ppb / 1e9, &interval,
		(struct rate_range){ ns_per_tick * (1 - spread), ns_per_tick * (1 + spread) });
	/* The rate was left open by this allowance, and a smaller one would narrow it falsely. */
	allowance_raise(&epoch->allowance, last->wander_ppb / 1e9);
	host_log_resume(&epoch->host_log, last);
	epoch->is_open = epoch->pace.is_resumed = true;
	epoch->stand_lower_ns = interval.earliest_ns;
	epoch->is_unsteady = last->spread_ppb == SPREAD_UNKNOWN_PPB;
	epoch->line.knots = SIZE_MAX;
	epoch->line.is_warm = !(last->flags & TIMESYNC_KNOT_WARMING_UP);
	epoch->fastest_ns = MIN(epoch->fastest_ns, ns_per_tick);
}

void epoch_close(struct epoch *epoch)
{
	epoch->is_open = epoch->forecast_valid = epoch->has_stand = false;
}

static struct knot_terms next_terms(const struct epoch *epoch)
{
	return (struct knot_terms){
		.host_log = &epoch->host_log,
		.mode = epoch->config.mode,
		.shape = epoch->shape,
		.rate = { epoch->fastest_ns, epoch->fastest_ns },
		.wander = epoch->allowance.wander,
		.heading = { .epoch = epoch->maker.last.epoch + !epoch->is_open,
			     .bits = (uint16_t)epoch->config.bits,
			     .boot_tag = epoch->config.boot_tag },
	};
}

static void give_out(struct epoch *epoch, struct tracker_result *out)
{
	assert(out->knot_count < TRACKER_MAX_KNOTS);
	out->knots[out->knot_count++] = epoch->maker.last;
	epoch->is_open = true;
	epoch->forecast_valid = epoch->maker.last.lifetime_ms > 0;
	epoch->rises = 0;
	host_log_forget_before(&epoch->host_log, epoch->maker.last.raw_ns);
}

static int64_t last_seen_lower_ns(const struct epoch *epoch, const struct order_point *point)
{
	const struct knot *last = &epoch->maker.last;

	if (last->epoch && last->boot_tag == epoch->config.boot_tag &&
	    last->raw_ns < point->after_ns)
		return order_point_of_knot(last).still_ns;
	return point->before_ns - LONGEST_UNSEEN_STAND_NS;
}

/* In a log, ticks beyond what the clock shows may as well be a step back of the clock. */
static double unseen_ns(const struct epoch *epoch, uint64_t ticks, int64_t earliest_ns,
			double ns_per_tick)
{
	const struct knot *last = &epoch->maker.last;

	return MAX((double)(ticks - last->ticks) * ns_per_tick -
			   (double)(earliest_ns - last->raw_ns - last->late_ns),
		   0);
}

/* The value itself may stay for long, so the knot is at the one below, which has surely passed. */
void epoch_add_order_knot(struct epoch *epoch, const struct order_point *point,
			  struct tracker_result *out)
{
	struct knot_terms terms = next_terms(epoch);
	struct burst_interval below = { point->ticks - 1, point->lower_ns, point->after_ns };

	if (epoch->is_open && below.ticks <= epoch->maker.last.ticks)
		return;
	if (point->lower_ns == INT64_MIN)
		below.earliest_ns = last_seen_lower_ns(epoch, point);
	epoch->stand_lower_ns = below.earliest_ns;
	epoch->stand_stepped_ns = epoch->maker.last_host.stepped_ns;
	terms.heading.flags = KNOT_ORDER_ONLY;
	/* A log's counter that has outrun its last line may have met a step back. */
	if (epoch->is_open && epoch->config.mode == TRACKER_LOGGED &&
	    epoch->line.bounds.anchors_taken)
		terms.extra_ns = unseen_ns(epoch, below.ticks, point->before_ns,
					   (1 + MOST_WANDER) * epoch->line.bounds.rate.most);
	knot_maker_add_point(&epoch->maker, &below,
			     point->before_ns + (point->after_ns - point->before_ns) / 2,
			     &point->host, &terms);
	give_out(epoch, out);
}

/* A knot for the value alone, whose segment spans every moment at which it may have been shown. */
static void add_stand_knot(struct epoch *epoch, const struct order_point *stand,
			   const struct order_point *next, struct tracker_result *out)
{
	struct knot_terms terms = next_terms(epoch);
	struct burst_interval own = { stand->ticks, stand->still_ns, stand->still_ns };
	double rest_ns = (1 + MOST_SLEW) * (double)(next->after_ns - stand->still_ns);
	int64_t longest_ns =
		MAX(stand->still_ns - epoch->stand_lower_ns, next->after_ns - stand->before_ns);

	if (stand->ticks <= epoch->maker.last.ticks)
		return;
	terms.extra_ns = (double)(next->host.stepped_ns - epoch->stand_stepped_ns);
	if (rest_ns <= LONGEST_SLEEP_MARGIN_NS) {
		terms.heading.flags = KNOT_ORDER_ONLY;
		terms.stand_ns = rest_ns;
	} else {
		/* Only a bow can hold that, and it reaches both ways from anywhere in the stand. */
		terms.extra_ns += (1 + MOST_SLEW) * (double)longest_ns;
	}
	knot_maker_add_point(&epoch->maker, &own, stand->still_ns, &stand->still_host, &terms);
	give_out(epoch, out);
}

void epoch_add_last_knot(struct epoch *epoch, struct tracker_result *out)
{
	struct order_point stand = epoch->stand;
	struct order_point end = { .after_ns = stand.still_ns + LONGEST_UNSEEN_STAND_NS,
				   .host = stand.still_host };

	if (!epoch->is_unsteady || !epoch->has_stand)
		return;
	add_stand_knot(epoch, &stand, &end, out);
}

static uint64_t rise(const struct epoch *epoch, const struct order_point *from,
		     const struct order_point *to)
{
	struct order_rules rules = epoch_order_rules(epoch);

	rules.is_unsteady = epoch->is_unsteady && to->after_ns - from->still_ns <=
							  SILENCE_PERIODS * epoch_usual_ns(epoch);
	if (epoch->config.mode == TRACKER_LOGGED && !epoch->is_unsteady)
		rules.unseen_ns = (double)(counter_top(&epoch->shape) == UINT64_MAX ?
						   LONGEST_UNSEEN_NS :
						   pace_lifetime_ns(&epoch->pace, &epoch->config));
	return order_rise(&rules, from, to);
}

static uint64_t rise_past_stand(struct epoch *epoch, const struct order_point *last,
				const struct order_point *next, struct tracker_result *out)
{
	struct order_point stand = epoch->stand;
	uint64_t to_stand = (stand.ticks - last->ticks) & epoch->shape.mask, onwards;
	/* The latest: a line that may sleep has margins that would pass for lost time. */
	int64_t knot_ns = epoch->maker.last.raw_ns + epoch->maker.last.late_ns;
	bool needs_own_knot = stand.has_stood || stand.lower_ns == INT64_MIN;

	if (to_stand > 1 && !rise(epoch, last, &stand))
		return 0;
	stand.ticks = last->ticks + to_stand;
	onwards = rise(epoch, &stand, next);
	/* If it has not lost the time for which it stood, it was the replies that stood still. */
	if (!onwards ||
	    (!epoch->is_unsteady &&
	     (double)(to_stand + onwards) * epoch->line.bounds.rate.least >
		     (double)(next->after_ns - knot_ns - (stand.still_ns - stand.after_ns))))
		return 0;
	epoch_add_order_knot(epoch, &stand, out);
	if (needs_own_knot)
		add_stand_knot(epoch, &stand, next, out);
	return stand.ticks + onwards;
}

uint64_t epoch_rise_to(struct epoch *epoch, const struct order_point *next,
		       struct tracker_result *out)
{
	struct order_point last = order_point_of_knot(&epoch->maker.last);
	uint64_t ticks;

	if (!epoch->is_open)
		return 0;
	ticks = epoch->has_stand ? rise_past_stand(epoch, &last, next, out) : 0;
	if (ticks || (epoch->has_stand && epoch->is_unsteady))
		return ticks;
	ticks = rise(epoch, &last, next);
	return ticks ? last.ticks + ticks : 0;
}

static bool runs_slowly(const struct epoch *epoch, const struct timesync_reading *first,
			const struct timesync_reading *last)
{
	double most_ticks = (double)(last->ticks - first->ticks + epoch->shape.step_ticks);

	return last->ticks > first->ticks &&
	       (double)(last->before_ns - first->after_ns) >
		       most_ticks * (1 + CRYSTAL_TOLERANCE) * epoch->fastest_ns;
}

/* One can hide between three readings in a row, but no device naps for under a microsecond. */
static double longest_hidden_nap_ns(const struct vetted_burst *burst)
{
	int64_t span_ns = burst->readings[burst->count - 1].after_ns - burst->readings[0].before_ns;

	return 2 * (double)span_ns / (double)burst->count - NS_PER_US;
}

/* The longest time for which the burst saw the counter stay at one value. */
static double longest_seen_nap_ns(const struct vetted_burst *burst)
{
	const struct timesync_reading *reached = burst->readings;
	int64_t longest_ns = 0;

	for (const struct timesync_reading *reading = reached + 1;
	     reading < burst->readings + burst->count; reading++) {
		reached = reading->ticks == reached->ticks ? reached : reading;
		longest_ns = MAX(longest_ns, reading->before_ns - reached->after_ns);
	}
	return (double)longest_ns;
}

static bool is_full_speed(const struct epoch *epoch, struct rate_range rate)
{
	double nominal_ns = 1e9 / epoch->config.nominal_hz;

	return rate.least <= (1 + CRYSTAL_TOLERANCE) * nominal_ns &&
	       (rate.least <= (1 + OSCILLATOR_TOLERANCE) * epoch->fastest_ns ||
		rate_middle(rate) >= (1 - OSCILLATOR_TOLERANCE) * nominal_ns);
}

bool epoch_rules_out_sleep(const struct epoch *epoch, struct rate_range rate,
			   const struct vetted_burst *burst)
{
	const struct timesync_reading *first = burst->readings, *middle = first + burst->count / 2;

	return is_full_speed(epoch, rate) || (runs_slowly(epoch, first, middle) &&
					      runs_slowly(epoch, middle, first + burst->count - 1));
}

/* It has lost no more than the line's mean shows, or the segment that ends at @interval. */
static double share_asleep(const struct epoch *epoch, const struct burst_interval *interval)
{
	const struct rate_bounds *bounds = &epoch->line.bounds;
	const struct knot *last = &epoch->maker.last;
	double tick_ns = rate_bounds_mean(bounds).most;

	if (epoch->line.knots)
		tick_ns = MAX(tick_ns, (double)(interval->latest_ns - last->raw_ns) /
					       (double)(interval->ticks - last->ticks));
	tick_ns = CLAMP(tick_ns, bounds->rate.least, bounds->rate.most);
	/* While it is awake it may be a fast crystal. */
	return 1 - (1 - CRYSTAL_TOLERANCE) * epoch->fastest_ns / tick_ns;
}

/* Wide brackets can make sleep pass for a crystal. What the two steps hide is in the margins. */
static double hidden_loss_ns(const struct epoch *epoch, const struct burst_interval *interval)
{
	const struct knot *last = &epoch->maker.last;
	double slowest_ns = (1 + CRYSTAL_TOLERANCE) * 1e9 / epoch->config.nominal_hz;
	double span_ns = (double)(interval->latest_ns - last->raw_ns + last->early_ns);
	uint64_t most_ticks = interval->ticks - last->ticks + 2 * epoch->shape.step_ticks;

	if (span_ns <= (double)most_ticks * slowest_ns ||
	    rate_bounds_mean(&epoch->line.bounds).most <= slowest_ns)
		return 0;
	return share_asleep(epoch, interval) * span_ns;
}

static void allow_for_sleep(struct epoch *epoch, const struct vetted_burst *burst,
			    struct knot_terms *terms)
{
	struct line_state *line = &epoch->line;
	struct rate_range rate = line->bounds.rate;
	double nap_ns, asleep;

	/* A large allowance leaves the rate open by as much as sleep has lowered it. */
	rate.least = CLAMP(rate_bounds_mean(&line->bounds).least, rate.least, rate.most);
	line->asleep = 0;
	if (is_full_speed(epoch, rate)) {
		if (line->knots)
			terms->least_bow_ns = hidden_loss_ns(epoch, &burst->interval);
		return;
	}
	line->longest_nap_ns = MAX(line->longest_nap_ns, longest_seen_nap_ns(burst));
	line->shows_own_rate |= epoch_rules_out_sleep(epoch, rate, burst);
	nap_ns = longest_hidden_nap_ns(burst) + line->longest_nap_ns +
		 (double)(epoch->shape.step_ticks - 1) * rate.most;
	asleep = share_asleep(epoch, &burst->interval);
	if (line->shows_own_rate && nap_ns < asleep * (double)epoch_usual_ns(epoch))
		terms->least_bow_ns = nap_ns;
	else
		terms->asleep = line->asleep = asleep;
}

/*
 * This widens the margins, but lets no more bursts pass for the line's. A log has had it from its
 * start, and an allowance that was given is trusted.
 */
static void allow_for_unseen_wander(const struct epoch *epoch, struct knot_terms *terms)
{
	const struct rate_bounds *bounds = &epoch->line.bounds;
	double wander = first_spans_judge(&epoch->first_spans).wander;

	if (wander <= terms->wander || epoch->config.mode == TRACKER_LOGGED ||
	    epoch->config.wander_ppb != TRACKER_DEFAULT_WANDER_PPB ||
	    epoch_off_nominal(epoch) > MOST_RC_ERROR)
		return;
	terms->wander = wander;
	terms->rate = rate_bounds_at(bounds, wander, bounds->last.earliest_ns);
}

static double unseen_before_line_ns(const struct epoch *epoch,
				    const struct burst_interval *interval)
{
	struct rate_range old =
		rate_bounds_at(&epoch->former, epoch->allowance.wander, interval->latest_ns);

	return unseen_ns(epoch, interval->ticks, interval->earliest_ns,
			 MAX(old.most, epoch->line.bounds.rate.most));
}

/* Two bursts begin a line at the former rate, and part of the break may lie between them. */
static double miss_at_former_rate_ns(const struct epoch *epoch,
				     const struct burst_interval *interval)
{
	const struct knot *last = &epoch->maker.last;

	return fabs((double)(interval->ticks - last->ticks) * rate_middle(epoch->former.rate) -
		    (double)(interval->earliest_ns - last->raw_ns) -
		    (double)(interval->latest_ns - interval->earliest_ns) / 2);
}

/* Where a slew shows as a change of rate, it may have set the rate of three bursts as well. */
static bool may_hold_part_of_break(const struct epoch *epoch, unsigned int how)
{
	size_t knots = epoch->line.knots;

	if (!epoch->has_former)
		return false;
	if (host_log_raw_is_slewed(&epoch->host_log))
		return knots > 0 && knots < MOST_HELD;
	return knots == 1 && !(how & KNOT_WAS_HELD);
}

static void note_line_knot(struct epoch *epoch, int64_t previous_ns)
{
	struct line_state *line = &epoch->line;
	int64_t now_ns = epoch->maker.last.raw_ns, usual_ns = epoch_usual_ns(epoch);
	double faded =
		(double)MAX(now_ns - previous_ns, 0) / (double)usual_ns / BREAK_FADES_PERIODS;

	line->knots += line->knots < SIZE_MAX;
	epoch->recent_breaks = CLAMP(epoch->recent_breaks - faded, 0, 2 * MOST_RECENT_BREAKS);
	if (now_ns - line->bounds.began_ns >= pace_steady_ns(&epoch->pace, &epoch->config))
		epoch->steady_until_ns = now_ns;
	epoch->fastest_ns = MIN(epoch->fastest_ns, line->bounds.rate.most);
	epoch->has_newest = epoch->has_stand = false;
	epoch->stand_lower_ns = order_point_of_knot(&epoch->maker.last).still_ns;
	epoch->stand_stepped_ns = epoch->maker.last_host.stepped_ns;
}

void epoch_add_line_knot(struct epoch *epoch, const struct vetted_burst *burst, unsigned int how,
			 struct tracker_result *out)
{
	struct line_state *line = &epoch->line;
	struct knot_terms terms = next_terms(epoch);
	int64_t previous_ns = epoch->maker.last.raw_ns;

	line->is_warm |= rate_bounds_is_mature(&line->bounds, epoch->allowance.wander);
	allow_for_sleep(epoch, burst, &terms);
	terms.rate = line->bounds.rate;
	allow_for_unseen_wander(epoch, &terms);
	terms.rate_known_ns = line->bounds.last.latest_ns;
	terms.usual_ns = epoch_usual_ns(epoch);
	if (!line->is_warm)
		terms.heading.flags = TIMESYNC_KNOT_WARMING_UP;
	if (may_hold_part_of_break(epoch, how))
		terms.least_bow_ns =
			MAX(terms.least_bow_ns, miss_at_former_rate_ns(epoch, &burst->interval));
	terms.extra_ns = line->unjudged_miss_ns;
	terms.stand_ns = line->first_stand_ns;
	line->unjudged_miss_ns = line->first_stand_ns = 0;
	if (how & KNOT_ROSE_TO) {
		terms.heading.flags |= KNOT_ORDER_ONLY;
		if (epoch->config.mode == TRACKER_LOGGED && epoch->has_former)
			terms.extra_ns = unseen_before_line_ns(epoch, &burst->interval);
	}
	if (!(how & KNOT_WAS_HELD) && !epoch_breaks_often(epoch))
		terms.heading.lifetime_ms =
			(uint32_t)(pace_lifetime_ns(&epoch->pace, &epoch->config) / NS_PER_MS);
	knot_maker_add(&epoch->maker, burst, &terms);
	give_out(epoch, out);
	note_line_knot(epoch, previous_ns);
}
