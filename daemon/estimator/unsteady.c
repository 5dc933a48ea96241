#include "unsteady.h"

/* A noisy oscillator has been given its line by the sixth burst. */
#define MOST_RISES 6
/* Two are enough if it stood still before each, seems to sleep, or often breaks its line. */
#define RISES_WITH_CAUSE 4
/* Sleep that is nearly in step with the resyncs also gives a slow line, but not for this long. */
#define SLOW_LINE_BURSTS (4 * STEADY_PERIODS)

static void stay(struct order_point *point, const struct order_point *again)
{
	point->still_ns = again->still_ns;
	point->still_host = again->still_host;
	point->has_stood = true;
}

static bool shows_again(const struct epoch *epoch, const struct order_point *point,
			const struct order_point *again)
{
	return (point->ticks & epoch->shape.mask) == again->ticks &&
	       again->still_ns > point->still_ns;
}

void unsteady_note_stand(struct epoch *epoch, const struct raw_burst *raw)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point point;

	if (!epoch->has_newest || !order_read(raw, &rules, &point) ||
	    !shows_again(epoch, &epoch->newest, &point))
		return;
	stay(&epoch->newest, &point);
	epoch->stand = epoch->newest;
	epoch->has_stand = true;
}

bool unsteady_note_rise(struct epoch *epoch, const struct raw_burst *raw, bool counts)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point point;

	if (!order_read(raw, &rules, &point) ||
	    (epoch->has_newest && shows_again(epoch, &epoch->newest, &point)))
		return false;
	if (!epoch->has_newest || !order_rise(&rules, &epoch->newest, &point))
		epoch->rises = 0;
	else if (counts)
		epoch->rises += epoch->newest.has_stood || epoch->line.asleep > 0 ||
						epoch_breaks_often(epoch) ?
					RISES_WITH_CAUSE :
					1;
	if (epoch->rises > MOST_RISES) {
		epoch->has_stood |= epoch->newest.has_stood;
		return true;
	}
	epoch->newest = point;
	epoch->has_newest = true;
	return false;
}

void unsteady_begin(struct epoch *epoch)
{
	epoch->is_unsteady = true;
	epoch->forecast_valid = epoch->has_former = epoch->has_stand = epoch->lines_are_brief =
		false;
	epoch->recovery = (struct recovery_run){ 0 };
	held_clear(&epoch->held);
}

/* Whether every three bursts in a row have lain on a line for long enough. */
static bool has_recovered(struct epoch *epoch, const struct raw_burst *raw, struct agreement *out)
{
	struct recovery_run *run = &epoch->recovery;
	int64_t now_ns = raw_burst_last(raw)->after_ns;
	struct expectation expected = { epoch->shape, epoch->allowance.wander,
					1e9 / epoch->config.nominal_hz, NULL };
	bool is_held = held_add(&epoch->held, raw, &expected);

	epoch->held.spare_readings = 0;
	if (!is_held || epoch->held.count < MOST_HELD)
		return false;
	run->wander = MAX(run->wander, held_wander_needed(&epoch->held, &expected, out));
	if (run->wander > MAX(MOST_WANDER, expected.wander)) {
		*run = (struct recovery_run){ 0 };
		return false;
	}
	if (!run->bursts++)
		run->since_ns = now_ns;
	return run->bursts >= STEADY_PERIODS &&
	       now_ns - run->since_ns >= pace_steady_ns(&epoch->pace, &epoch->config) &&
	       (run->bursts >= SLOW_LINE_BURSTS ||
		epoch_rules_out_sleep(epoch, out->bounds.rate, &out->bursts[MOST_HELD - 1])) &&
	       agreement_line_up(out, run->wander > expected.wander ? WANDER_MARGIN * run->wander :
								      expected.wander);
}

static bool return_to_line(struct epoch *epoch, struct agreement *agreement,
			   struct tracker_result *out)
{
	struct vetted_burst *last = &agreement->bursts[agreement->count - 1];
	struct order_point next = { .ticks = last->interval.ticks,
				    .after_ns = last->interval.latest_ns,
				    .host = last->host };
	uint64_t ticks = epoch_rise_to(epoch, &next, out);

	if (!ticks)
		return false;
	agreement_renumber(agreement, ticks - next.ticks);
	epoch->is_unsteady = epoch->maker.filter.running = false;
	epoch->line = (struct line_state){ .bounds = agreement->bounds, .knots = SIZE_MAX };
	allowance_raise(&epoch->allowance, agreement->wander);
	epoch_add_line_knot(epoch, last, KNOT_ROSE_TO, out);
	held_clear(&epoch->held);
	return true;
}

static void accept(struct epoch *epoch, struct order_point point, uint64_t ticks,
		   struct tracker_result *out)
{
	point.ticks = ticks;
	epoch_add_order_knot(epoch, &point, out);
	epoch->stand = point;
	epoch->has_stand = true;
	epoch->has_newest = false;
}

/* A value that breaks with the last knot begins an epoch, if the next one rises from it. */
static bool place(struct epoch *epoch, const struct order_point *point, struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point last = order_point_of_knot(&epoch->maker.last);
	bool bears_out = epoch->has_newest && order_rise(&rules, &epoch->newest, point);
	/* After a restart it may soon pass its old value, or seem to. */
	bool has_restarted = bears_out && order_fits_restart(&rules, &last, &epoch->newest) &&
			     !order_rise(&rules, &last, &epoch->newest);
	uint64_t ticks = has_restarted ? 0 : epoch_rise_to(epoch, point, out);

	if (!ticks && bears_out) {
		epoch_close(epoch);
		epoch->newest.lower_ns = INT64_MIN;
		accept(epoch, epoch->newest, epoch->newest.ticks, out);
		ticks = epoch_rise_to(epoch, point, out);
	}
	if (ticks) {
		accept(epoch, *point, ticks, out);
	} else if (epoch->has_newest && shows_again(epoch, &epoch->newest, point)) {
		stay(&epoch->newest, point);
	} else {
		epoch->newest = *point;
		epoch->has_newest = true;
	}
	return ticks;
}

void unsteady_take(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct agreement agreement;
	struct order_point point;

	if (!order_read(raw, &rules, &point)) {
		out->problem = "the readings are blank, or contradict each other";
		out->state = TIMESYNC_STATE_FAILING;
		return;
	}
	epoch->open_readings -= raw->count;
	if (epoch->has_stand && shows_again(epoch, &epoch->stand, &point)) {
		stay(&epoch->stand, &point);
		epoch->has_stood = true;
		epoch->recovery = (struct recovery_run){ 0 };
		out->problem = "the counter is standing still";
	} else if (has_recovered(epoch, raw, &agreement) &&
		   return_to_line(epoch, &agreement, out)) {
		return;
	} else if (!place(epoch, &point, out)) {
		out->problem = "the last readings break with the past";
		out->awaits_confirmation = true;
	} else if (!out->knot_count) {
		out->problem = "the readings show nothing later than the last knot";
	}
}
