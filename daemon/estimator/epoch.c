#include "epoch.h"

#include "continuity.h"
#include "lib/base/util.h"

#define SILENCE_PERIODS 3 /* one late or lost burst is ordinary */
#define STEADY_KNOTS 16 /* twice the quick resyncs after a disturbance */
/* After a silence that ends this far from the forecast, what the filter knew only misleads it. */
#define LOST_TRACK_NS 1e6

void epoch_resume(struct epoch *epoch, const struct knot *last)
{
	struct burst_interval interval = { last->ticks, last->raw_ns - last->early_ns,
					   last->raw_ns + last->late_ns };
	double ns_per_tick = slope_to_double(last->raw_slope);
	double spread = MIN(last->spread_ppb / 1e9, 0.5);

	rate_bounds_begin(
		&epoch->bounds, last->wander_ppb / 1e9, &interval,
		(struct rate_range){ ns_per_tick * (1 - spread), ns_per_tick * (1 + spread) });
	host_log_resume(&epoch->host_log, last);
	epoch->is_open = true;
	epoch->knots = SIZE_MAX;
	epoch->warm = !(last->flags & TIMESYNC_KNOT_WARMING_UP);
}

static bool has_only_paused(const struct epoch *epoch, uint32_t number, uint64_t ticks)
{
	const struct knot *last = &epoch->maker.last;

	return last->epoch && last->epoch != number && last->boot_tag == epoch->config.boot_tag &&
	       epoch->stuck_ticks >= MAX(last->ticks, 1) && epoch->stuck_ticks <= ticks;
}

/* @epoch->bounds has taken the burst already. One that was held back predicts nothing. */
static void publish(struct epoch *epoch, const struct vetted_burst *burst, uint32_t number,
		    bool was_held, struct tracker_result *out)
{
	struct knot_terms terms = {
		.host_log = &epoch->host_log,
		.rate = epoch->bounds.rate,
		.wander = epoch->allowance.wander,
		.mode = epoch->config.mode,
		.shape = epoch->shape,
		.rate_known_ns = epoch->bounds.last.latest_ns,
		.heading = { .epoch = number,
			     .bits = (uint16_t)epoch->config.bits,
			     .boot_tag = epoch->config.boot_tag },
	};

	epoch->warm |= rate_bounds_is_mature(&epoch->bounds, epoch->allowance.wander);
	if (!epoch->warm)
		terms.heading.flags = TIMESYNC_KNOT_WARMING_UP;
	if (has_only_paused(epoch, number, burst->interval.ticks))
		terms.heading.flags |= KNOT_AFTER_PAUSE;
	epoch->stuck_ticks = 0;
	if (!was_held)
		terms.heading.lifetime_ms =
			(uint32_t)(pace_lifetime_ns(&epoch->pace, &epoch->config) / NS_PER_MS);
	assert(out->knot_count < TRACKER_MAX_KNOTS && epoch->open_readings >= burst->count);
	knot_maker_add(&epoch->maker, burst, &terms);
	epoch->open_readings -= burst->count;
	out->knots[out->knot_count++] = epoch->maker.last;
	epoch->knots += epoch->knots < SIZE_MAX;
	if (was_held)
		return;

	host_log_forget_before(&epoch->host_log, epoch->maker.last.raw_ns);
	held_clear(&epoch->held);
	epoch->forecast_valid = true;
}

/* Whether an interval may fit only because a silence has widened the tolerance. */
static bool is_doubtful(const struct epoch *epoch, int64_t silence_ns, double miss_ns)
{
	const struct rate_bounds *bounds = &epoch->bounds;
	int64_t usual_ns = pace_usual_ns(&epoch->pace, &epoch->config);
	double doubt = bounds->rate.most / bounds->rate.least - 1;

	return silence_ns > SILENCE_PERIODS * usual_ns ||
	       miss_ns > (double)(bounds->last.latest_ns - bounds->last.earliest_ns) +
				 (doubt + 2 * wander_over(epoch->allowance.wander, usual_ns)) *
					 (double)usual_ns;
}

bool epoch_follow(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	struct rate_bounds *bounds = &epoch->bounds;
	int64_t now_ns = raw_burst_last(raw)->after_ns;
	int64_t silence_ns = now_ns - bounds->last.latest_ns;
	struct vetted_burst burst;
	struct burst_interval interval;
	double wander = epoch->allowance.wander, miss_ns;

	epoch->only_doubtful = false;
	if (!burst_vet(raw, &epoch->shape, rate_bounds_at(bounds, wander, now_ns), &burst))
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
	epoch->only_doubtful = is_doubtful(epoch, silence_ns, miss_ns);
	if (epoch->only_doubtful || !rate_bounds_advance(bounds, wander, &interval))
		return false;

	burst_renumber(&burst, interval.ticks);
	publish(epoch, &burst, epoch->maker.last.epoch, false, out);
	allowance_relax(&epoch->allowance, silence_ns, miss_ns);
	return true;
}

static void begin_epoch(struct epoch *epoch, const struct agreement *agreement,
			enum continuity continuity, struct tracker_result *out)
{
	/* No third burst ever bore those two out. */
	bool false_start = continuity != CONTINUITY_BROKE && epoch->knots == 2;

	if (false_start ||
	    (epoch->is_open && epoch->has_former &&
	     continuity_returns_to(&epoch->former, &epoch->bounds, epoch->shape.mask, agreement))) {
		out->retract_count = epoch->knots;
		out->notice = "the last epoch's readings proved false, and it is withdrawn";
	}
	epoch->held.needs_third |= false_start;
	epoch->has_former = epoch->is_open && !out->retract_count;
	epoch->former = epoch->bounds;
	epoch->is_open = true;
	epoch->knots = 0;
	epoch->warm = false;
}

static void take_agreement(struct epoch *epoch, struct agreement *agreement,
			   struct tracker_result *out)
{
	enum continuity continuity = CONTINUITY_BROKE;
	uint32_t number = epoch->maker.last.epoch;
	struct agreement joined = *agreement;
	/* It had trouble holding a line at the start, and has not been steady for long. */
	bool is_unsteady = epoch->held.has_bent && epoch->knots < STEADY_KNOTS;

	if (epoch->is_open)
		continuity =
			continuity_judge(&epoch->bounds, epoch->shape.mask, is_unsteady, &joined);
	if (continuity == CONTINUITY_TOO_SOON) {
		held_wait(&epoch->held);
		return;
	}
	if (continuity == CONTINUITY_CARRIES_ON ||
	    (continuity == CONTINUITY_WANDERED && epoch->knots > 2)) {
		agreement = &joined;
	} else {
		begin_epoch(epoch, agreement, continuity, out);
		number++;
	}
	if (continuity != CONTINUITY_CARRIES_ON ||
	    knot_maker_miss_ns(&epoch->maker, &agreement->bursts[0].interval) > LOST_TRACK_NS) {
		epoch->maker.filter.running = false;
		pace_disturb(&epoch->pace);
	}
	epoch->bounds = agreement->bounds;
	allowance_raise(&epoch->allowance, agreement->wander);
	for (size_t i = 0; i < agreement->count; i++)
		publish(epoch, &agreement->bursts[i], number, i + 1 < agreement->count, out);
}

void epoch_hold_back(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	/* Not widened for a silence: that would let a false burst pass for a change of rate. */
	struct rate_range known_rate = rate_widen(epoch->bounds.rate, epoch->allowance.wander);
	struct expectation expected = {
		.shape = epoch->shape,
		.wander = epoch->allowance.wander,
		.nominal_ns_per_tick = 1e9 / epoch->config.nominal_hz,
		.known_rate = epoch->is_open ? &known_rate : NULL,
	};
	struct agreement agreement;

	if (!epoch->held.count)
		pace_disturb(&epoch->pace);
	epoch->forecast_valid = false;
	if (held_offer(&epoch->held, raw, &expected, &agreement))
		take_agreement(epoch, &agreement, out);
	epoch->open_readings -= epoch->held.spare_readings;
	epoch->held.spare_readings = 0;
	if (out->knot_count)
		return;
	out->awaits_confirmation = true;
	out->problem = epoch_is_suspect(epoch) ? "the last readings break with the past" :
						 "waiting for bursts that agree";
}
