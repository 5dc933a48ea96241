/* Takes each burst in, and says how the device is doing and when to look again. */
#include "tracker.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "diagnosis.h"
#include "steady.h"
#include "step.h"
#include "unsteady.h"

#define NOMINAL_TOLERANCE 1e-3 /* ten times a cheap crystal's */

/* A knot's margins are 32 bits wide, and must hold a step beside the widest bracket. */
#define LONGEST_STEP_NS 1.5e9

static const char *const fault_texts[] = {
	[TRACKER_FAULT_COUNTS_DOWN] =
		"the counter counts down; invert it, by taking each value from the largest that it can show",
	[TRACKER_FAULT_FALSE_BRACKETS] =
		"the brackets cannot be true, as if they held only the time of arrival; read the clock before each request and again after its reply, and give the step of a counter that moves in steps",
	[TRACKER_FAULT_LONG_STEP] =
		"the counter's step is longer than 1.5 s; check its rate and step, or read a finer counter",
};

enum notice { NOTICE_UNSTEADY, NOTICE_ASLEEP, NOTICE_RATE, NOTICE_WANDER, NOTICE_STEP };

struct tracker {
	struct epoch epoch;
	struct step_finder step_finder;
	struct diagnosis diagnosis;
	struct timesync_reading newest; /* the first reading to show the newest value */
	int64_t newest_burst_ns;
	unsigned int told; /* a bit for each notice that has been given */
	char notice[TIMESYNC_TEXT_SIZE];
};

#define GIVE_NOTICE(...) (SET_TEXT(tracker->notice, __VA_ARGS__), out->notice = tracker->notice)

int tracker_new(const struct tracker_config *config, const struct knot *last, struct tracker **out)
{
	struct epoch *epoch;

	if (config->bits < 1 || config->bits > 64 || !(config->nominal_hz > 0))
		return -EINVAL;
	assert(config->mode != TRACKER_POLLED || config->period_ns > 0);
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	epoch = &(*out)->epoch;
	epoch->config = *config;
	epoch->shape.mask = counter_mask(config->bits);
	epoch->shape.lap_ticks = config->lap_ticks;
	epoch->shape.step_ticks = MAX(config->step_ticks, 1);
	epoch->fastest_ns = 1e9 / config->nominal_hz;
	epoch->steady_until_ns = INT64_MIN;
	allowance_configure(&epoch->allowance, config->wander_ppb);
	if (!last)
		return 0;
	epoch->maker.last = *last;
	if (last->boot_tag == config->boot_tag && last->bits == config->bits && last->raw_slope &&
	    !(last->flags & TIMESYNC_KNOT_VOID))
		epoch_resume(epoch, last);
	return 0;
}

void tracker_free(struct tracker *tracker)
{
	free(tracker);
}

void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config)
{
	struct epoch *epoch = &tracker->epoch;

	allowance_configure(&epoch->allowance, config->wander_ppb);
	epoch->config.wander_ppb = config->wander_ppb;
	epoch->config.min_period_ns = config->min_period_ns;
	epoch->config.period_ns = config->period_ns;
}

static double ns_per_tick(const struct epoch *epoch)
{
	return epoch->is_open && !epoch->is_unsteady ? rate_middle(epoch->line.bounds.rate) :
						       1e9 / epoch->config.nominal_hz;
}

static bool is_news(struct tracker *tracker, enum notice notice, bool holds)
{
	bool was_told = tracker->told & (1u << notice);

	tracker->told |= (unsigned int)holds << notice;
	return holds && !was_told;
}

static void give_notices(struct tracker *tracker, struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;
	double nominal_hz = epoch->config.nominal_hz,
	       hz = 1e9 / slope_to_double(epoch->maker.last.raw_slope);
	struct rate_range rate = epoch->line.bounds.rate;
	double off = MAX(rate.least * nominal_hz / 1e9, 1e9 / (rate.most * nominal_hz));

	if (epoch->is_unsteady || epoch_breaks_often(epoch)) {
		if (is_news(tracker, NOTICE_UNSTEADY, true))
			GIVE_NOTICE(
				"the counter %s, so a time is known only to lie between two resyncs, and only after the second; keep its clock running at one speed, use one that is always on, or resync more often",
				epoch->has_stood ? "stops at times" : "stops or changes speed");
		return;
	}
	if (is_news(tracker, NOTICE_ASLEEP, epoch->line.asleep > 0))
		GIVE_NOTICE(
			"the counter averages %.0f Hz, not %.0f Hz: either it stops or slows between resyncs, which bounds allow for, or that is its true rate; if so, give it as hz",
			hz, 1e9 / epoch->fastest_ns);
	else if (is_news(tracker, NOTICE_RATE,
			 epoch->line.is_warm && epoch->line.asleep == 0 &&
				 off > 1 + NOMINAL_TOLERANCE))
		GIVE_NOTICE(
			"the counter runs at %.0f Hz, not at its nominal %.0f Hz; using the measured rate",
			hz, nominal_hz);
	else if (is_news(tracker, NOTICE_WANDER,
			 epoch->line.asleep == 0 &&
				 epoch->allowance.wander > epoch->allowance.configured))
		GIVE_NOTICE(
			"the rate moved by more than the %" PRIu32
			" ppb a second allowed, so bounds are widened; if that is usual for this device, set wander_ppb=%.0f",
			epoch->config.wander_ppb, epoch->allowance.wander * 1e9);
	else if (is_news(tracker, NOTICE_STEP,
			 epoch->shape.step_is_assumed &&
				 tracker->step_finder.window.repeats >= SURE_MOVES &&
				 (double)epoch->shape.step_ticks > hz / 1000))
		GIVE_NOTICE(
			"the counter moves by the same round number each time, so bounds allow for a step of %.0f ms; give its step, or 2 if it has none",
			(double)epoch->shape.step_ticks / hz * 1000);
	/* Only the last notice stands in the device's status, so graver ones may come again. */
	if (out->notice)
		tracker->told &= ~(1u << NOTICE_UNSTEADY);
	if (out->notice && epoch->line.asleep == 0)
		tracker->told &= ~(1u << NOTICE_ASLEEP);
}

static bool is_stuck(struct tracker *tracker, const struct raw_burst *raw)
{
	struct epoch *epoch = &tracker->epoch;
	const struct timesync_reading *last = raw_burst_last(raw);
	double step_ns = (double)epoch->shape.step_ticks * ns_per_tick(epoch);

	if (last->ticks != tracker->newest.ticks || !tracker->newest.after_ns) {
		tracker->newest = *last;
		return false;
	}
	return last->ticks == raw->readings[0].ticks &&
	       (double)(last->before_ns - tracker->newest.after_ns) > 2 * step_ns;
}

/* A value that has been seen to stand fits the line again after each wrap's time. */
static bool still_stands(const struct epoch *epoch, const struct raw_burst *raw)
{
	uint64_t ticks = epoch->stand.ticks & epoch->shape.mask;

	return epoch->has_stand && raw->readings[0].ticks == ticks &&
	       raw_burst_last(raw)->ticks == ticks;
}

/* Only hindsight can widen the knot of a value that it then slept at for a whole period. */
static bool has_overslept(const struct epoch *epoch, const struct raw_burst *raw)
{
	const struct knot *last = &epoch->maker.last;

	return epoch->config.mode == TRACKER_LOGGED && epoch->is_open && epoch->line.asleep > 0 &&
	       raw_burst_last(raw)->ticks == (last->ticks & epoch->shape.mask);
}

/*
 * One that sleeps in step with the resyncs makes the same move each time, which passes for a step.
 * But a counter that merely steps is never more than one behind its rate.
 */
static bool beat_passes_for_step(const struct epoch *epoch, const struct raw_burst *raw)
{
	const struct timesync_reading *from, *to = raw_burst_last(raw);
	double step_ticks = (double)epoch->shape.step_ticks, moved;

	if (epoch->is_open || !epoch->held.count || epoch->config.step_ticks > 1 ||
	    step_ticks * epoch->fastest_ns <= STEP_LONGEST_USUAL_NS)
		return false;
	from = raw_burst_last(&epoch->held.bursts[epoch->held.count - 1]);
	moved = (double)((to->ticks - from->ticks) & epoch->shape.mask);
	return moved >= 2 * step_ticks &&
	       (moved + step_ticks) * epoch->fastest_ns * (1 + OSCILLATOR_TOLERANCE) <
		       (double)(to->before_ns - from->after_ns) &&
	       (double)(to->after_ns - from->before_ns) <
		       (double)counter_top(&epoch->shape) * epoch->fastest_ns;
}

/* Fails if the step is too long. */
static bool learn_step(struct tracker *tracker, const struct burst *burst,
		       const struct raw_burst *raw)
{
	struct epoch *epoch = &tracker->epoch;
	double tick_ns = held_rough_ns_per_tick(&epoch->held, raw, ns_per_tick(epoch));
	uint64_t known = epoch->shape.step_ticks;
	uint64_t found = step_finder_feed(&tracker->step_finder, burst->readings, burst->count,
					  epoch->shape.mask, tick_ns);

	epoch->shape.step_is_assumed = tracker->step_finder.is_assumed;
	if (epoch->config.first_step_ticks && !tracker->step_finder.windows_done) {
		found = epoch->config.first_step_ticks;
		epoch->shape.step_is_assumed = epoch->config.first_step_is_assumed;
	}
	epoch->shape.step_is_assumed &= epoch->config.step_ticks <= 1;
	/* Order needs no step, and a counter that sleeps may seem to have a long one. */
	if (epoch->is_unsteady && (double)found * tick_ns > LONGEST_STEP_NS)
		found = 1;
	if (epoch->config.step_ticks > 1)
		found = known;
	if ((double)found * tick_ns > LONGEST_STEP_NS)
		return false;
	/* A line that was only resumed has its step in the last knot's margins already. */
	if (found > known && epoch->is_open &&
	    epoch->line.bounds.last.latest_ns > epoch->line.bounds.began_ns)
		rate_bounds_loosen(
			&epoch->line.bounds,
			(int64_t)ceil((double)(found - known) * epoch->line.bounds.rate.most));
	epoch->shape.step_ticks = found;
	return true;
}

static void refuse_times(struct epoch *epoch, const struct burst *burst, struct tracker_result *out)
{
	int64_t since_ns = epoch->config.mode == TRACKER_POLLED ?
				   burst->before.monotonic_ns :
				   burst->after.monotonic_ns - LATEST_PUSH_NS;

	if (epoch->host_log.step_seen_ns > MAX(since_ns, 0)) {
		out->problem = "the host clock was stepped during the readings";
		out->awaits_confirmation = true;
		pace_disturb(&epoch->pace);
	} else {
		out->problem = "the readings took over two seconds each, or their times are false";
		out->state = TIMESYNC_STATE_FAILING;
	}
}

/* Returns false if the counter proves to keep to no line. */
static bool track_steady(struct tracker *tracker, const struct raw_burst *raw,
			 struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;
	bool is_explained;

	if (epoch->is_open && !still_stands(epoch, raw) && steady_follow(epoch, raw, out))
		return true;
	if (has_overslept(epoch, raw) || beat_passes_for_step(epoch, raw))
		return false;
	if (is_stuck(tracker, raw)) {
		unsteady_note_stand(epoch, raw);
		held_clear(&epoch->held);
		epoch->forecast_valid = false;
		out->problem = "the counter is not advancing";
		out->state = TIMESYNC_STATE_FAILING;
		return true;
	}
	is_explained = steady_hold_back(epoch, raw, out);
	return out->knot_count || !unsteady_note_rise(epoch, raw, !is_explained);
}

static void track(struct tracker *tracker, const struct burst *burst, const struct raw_burst *raw,
		  struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;

	first_spans_add(&epoch->first_spans, raw->readings, raw->count, &epoch->shape,
			epoch->config.nominal_hz);
	if (!epoch->is_unsteady) {
		if (!burst->is_unsteady && !epoch->lines_are_brief &&
		    track_steady(tracker, raw, out))
			return;
		*out = (struct tracker_result){ .turned_unsteady = true,
						.steady_until_ns = epoch->steady_until_ns };
		unsteady_begin(epoch);
	}
	if (burst->is_unsteady)
		epoch->recovery = (struct recovery_run){ 0 };
	unsteady_take(epoch, raw, burst->is_on_line, out);
}

static void take_readings(struct tracker *tracker, const struct burst *burst,
			  struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;
	struct raw_burst raw;
	int64_t taken_ns;

	if (!raw_burst_take(&epoch->host_log, burst, epoch->config.mode, epoch->shape.mask, &raw)) {
		refuse_times(epoch, burst, out);
		return;
	}
	/* Only in a log can time run backwards. Live, the pushes have crossed. */
	taken_ns = raw_burst_last(&raw)->after_ns;
	if (epoch->config.mode != TRACKER_LOGGED && taken_ns <= tracker->newest_burst_ns) {
		out->problem = "the readings are older than the ones before";
		return;
	}
	tracker->newest_burst_ns = taken_ns;

	if (burst->is_alone && unsteady_take_alone(epoch, &raw, out))
		return;
	if (learn_step(tracker, burst, &raw)) {
		struct order_rules rules = epoch_order_rules(epoch);

		out->fault = diagnose(&tracker->diagnosis, &raw, &rules, &epoch->config);
	} else {
		out->fault = TRACKER_FAULT_LONG_STEP;
	}
	if (out->fault == TRACKER_FAULT_NONE) {
		track(tracker, burst, &raw, out);
		return;
	}
	/* Order would take a later, higher value for the same run. */
	if (epoch->is_unsteady && tracker->diagnosis.falls)
		unsteady_note_restart(epoch, out);
	held_clear(&epoch->held);
	epoch->forecast_valid = false;
	out->problem = fault_texts[out->fault];
	out->state = TIMESYNC_STATE_FAILING;
}

static enum timesync_state calm_state(const struct epoch *epoch)
{
	if (epoch_is_suspect(epoch))
		return TIMESYNC_STATE_SUSPECT;
	if (epoch->is_open && epoch->is_unsteady)
		return epoch->has_newest ? TIMESYNC_STATE_SUSPECT : TIMESYNC_STATE_TRACKING;
	if (!epoch->is_open || epoch->held.count)
		return TIMESYNC_STATE_STARTING;
	return epoch->line.is_warm ? TIMESYNC_STATE_TRACKING : TIMESYNC_STATE_WARMING_UP;
}

static void watch_host(struct epoch *epoch, const struct burst *burst)
{
	int64_t watch_ns = pace_lifetime_ns(&epoch->pace, &epoch->config);

	/* A last knot from the future is from another boot, whatever its tag says. */
	if (epoch->pace.bursts == 1 && burst->after.raw_ns < epoch->maker.last.raw_ns) {
		epoch_close(epoch);
		epoch->host_log = (struct host_log){ 0 };
	}
	host_log_add(&epoch->host_log, &burst->before, watch_ns);
	host_log_add(&epoch->host_log, &burst->after, watch_ns);
}

static void report(struct tracker *tracker, struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;
	size_t held = epoch->is_unsteady ? 0 : held_readings(&epoch->held);

	if (out->knot_count)
		give_notices(tracker, out);
	/* Where only the device shows a slew, a resync without a knot may have missed one. */
	if (!out->knot_count && (!host_view_holds(&epoch->maker.last_host, &epoch->host_log) ||
				 host_log_raw_is_slewed(&epoch->host_log)))
		epoch->forecast_valid = false;
	if (out->state != TIMESYNC_STATE_FAILING)
		out->state = calm_state(epoch);
	if (epoch->config.mode == TRACKER_POLLED)
		out->next_period_ns =
			out->state == TIMESYNC_STATE_FAILING ?
				epoch->config.period_ns :
				pace_next_ns(&epoch->pace, &epoch->config, out->knot_count,
					     epoch->maker.rate_is_moving);
	assert(epoch->open_readings >= held && (out->knot_count || out->problem));
	out->rejected_readings = epoch->open_readings - held;
	epoch->open_readings = held;
	out->forecast_valid = epoch->forecast_valid;
	out->may_sleep = out->knot_count && !epoch->is_unsteady && epoch->line.asleep > 0;
	out->step_ticks = epoch->shape.step_is_assumed ? 1 : epoch->shape.step_ticks;
	out->wander_ppb = (uint32_t)lround(epoch->allowance.wander * 1e9);
}

void tracker_feed(struct tracker *tracker, const struct burst *burst, struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;

	assert(burst->count <= TIMESYNC_MAX_BURST);
	*out = (struct tracker_result){ 0 };
	epoch->open_readings += burst->count;
	pace_note_burst(&epoch->pace, &epoch->config, burst->after.raw_ns);
	if (epoch->config.mode != TRACKER_LOGGED)
		watch_host(epoch, burst);
	if (burst->restarted) {
		unsteady_note_restart(epoch, out);
		held_clear(&epoch->held);
	}

	if (burst->count) {
		take_readings(tracker, burst, out);
	} else {
		out->problem = "the device could not be read";
		out->state = TIMESYNC_STATE_FAILING;
	}
	report(tracker, out);
}

void tracker_finish(struct tracker *tracker, struct tracker_result *out)
{
	struct epoch *epoch = &tracker->epoch;

	*out = (struct tracker_result){
		.turned_unsteady = epoch_is_suspect(epoch) &&
				   (epoch->line.asleep > 0 || epoch_breaks_often(epoch)),
		.steady_until_ns = epoch->maker.last.raw_ns,
	};
	unsteady_finish(epoch, out);
}
