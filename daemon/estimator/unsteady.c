#include "unsteady.h"

/* Two are enough if it stood still before each, seems to sleep, or often breaks its line. */
#define RISES_WITH_CAUSE 4
/* Sleep that is nearly in step with the resyncs also gives a slow line, but not for this long. */
#define SLOW_LINE_BURSTS (4 * STEADY_PERIODS)
/* A counter that sleeps or changes speed seldom keeps to a line for this long. */
#define CALM_BURSTS (STEADY_PERIODS / 4)

_Static_assert(ORDER_RUN_POINTS > UNSTEADY_MOST_RISES, "the first, and one for each rise");
_Static_assert(TRACKER_MAX_KNOTS >= 2 * (ORDER_RUN_POINTS + 2), "and the two newest");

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

static void begin_run(struct epoch *epoch, const struct order_point *point)
{
	epoch->newest = *point;
	epoch->has_newest = true;
	epoch->risen.count = epoch->rises = 0;
}

bool unsteady_note_rise(struct epoch *epoch, const struct raw_burst *raw, bool counts)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point point;

	if (!order_read(raw, &rules, &point) ||
	    (epoch->has_newest && shows_again(epoch, &epoch->newest, &point)))
		return false;
	if (!epoch->has_newest || !order_rise(&rules, &epoch->newest, &point)) {
		begin_run(epoch, &point);
		return false;
	}
	if (counts)
		epoch->rises += epoch->newest.has_stood || epoch->line.asleep > 0 ||
						epoch_breaks_often(epoch) ?
					RISES_WITH_CAUSE :
					1;
	if (epoch->rises > UNSTEADY_MOST_RISES) {
		epoch->has_stood |= epoch->newest.has_stood;
		return true;
	}
	if (counts || !epoch->risen.count) {
		assert(epoch->risen.count < ORDER_RUN_POINTS);
		epoch->risen.points[epoch->risen.count++] = epoch->newest;
	}
	epoch->newest = point;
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

static struct expectation expect_any_rate(const struct epoch *epoch)
{
	return (struct expectation){ epoch->shape, epoch->allowance.wander,
				     1e9 / epoch->config.nominal_hz, NULL };
}

/* Whether every three bursts in a row have lain on a line for long enough. */
static bool has_recovered(struct epoch *epoch, const struct raw_burst *raw, struct agreement *out)
{
	struct recovery_run *run = &epoch->recovery;
	int64_t now_ns = raw_burst_last(raw)->after_ns;
	struct expectation expected = expect_any_rate(epoch);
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
	run->is_awake = epoch_rules_out_sleep(epoch, out->bounds.rate, &out->bursts[MOST_HELD - 1]);
	return run->bursts >= STEADY_PERIODS &&
	       now_ns - run->since_ns >= pace_steady_ns(&epoch->pace, &epoch->config) &&
	       (run->bursts >= SLOW_LINE_BURSTS || run->is_awake) &&
	       agreement_line_up(out, run->wander > expected.wander ? WANDER_MARGIN * run->wander :
								      expected.wander);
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

/* The bursts that rose to the newest were held back only for want of a line. */
static void begin_epoch_with_run(struct epoch *epoch, struct tracker_result *out)
{
	epoch_close(epoch);
	for (size_t i = 0; i <= epoch->risen.count; i++) {
		struct order_point point =
			i < epoch->risen.count ? epoch->risen.points[i] : epoch->newest;
		uint64_t ticks = epoch_rise_to(epoch, &point, out);

		if (!ticks) {
			epoch_close(epoch);
			point.lower_ns = INT64_MIN;
		}
		accept(epoch, point, ticks ? ticks : point.ticks, out);
	}
}

static bool bears_out_newest(const struct epoch *epoch, const struct order_point *point)
{
	struct order_rules rules = epoch_order_rules(epoch);

	return epoch->has_newest && order_rise(&rules, &epoch->newest, point);
}

/* After a restart it may soon be at its old value, or past it. */
static bool has_restarted(const struct epoch *epoch, const struct order_point *point)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point last =
		epoch->has_stand ? epoch->stand : order_point_of_knot(&epoch->maker.last);

	return bears_out_newest(epoch, point) &&
	       order_fits_restart(&rules, &last, &epoch->newest) &&
	       !order_rise(&rules, &last, &epoch->newest);
}

/*
 * Returns the extended ticks of @point, or 0. A value that broke with the last knot begins an
 * epoch, if @point rises from it.
 */
static uint64_t rise_to(struct epoch *epoch, const struct order_point *point,
			struct tracker_result *out)
{
	uint64_t ticks = has_restarted(epoch, point) ? 0 : epoch_rise_to(epoch, point, out);

	if (ticks || !bears_out_newest(epoch, point))
		return ticks;
	begin_epoch_with_run(epoch, out);
	return epoch_rise_to(epoch, point, out);
}

/* If they were @awaited, all the bursts become knots, even of a new epoch. Else the last does. */
static bool return_to_line(struct epoch *epoch, struct agreement *agreement, bool awaited,
			   struct tracker_result *out)
{
	size_t count = awaited ? agreement->count : 1;
	struct vetted_burst *first = &agreement->bursts[agreement->count - count];
	struct order_point next = { .ticks = first->interval.ticks,
				    .after_ns = first->interval.latest_ns,
				    .host = first->host };
	uint64_t ticks = awaited ? rise_to(epoch, &next, out) : epoch_rise_to(epoch, &next, out);

	if (!ticks && !awaited)
		return false;
	if (ticks)
		agreement_renumber(agreement, ticks - next.ticks);
	else
		epoch_close(epoch);
	epoch->is_unsteady = epoch->maker.filter.running = false;
	epoch->line = (struct line_state){ .bounds = agreement->bounds, .knots = SIZE_MAX };
	allowance_raise(&epoch->allowance, agreement->wander);
	for (size_t i = 0; i < count; i++)
		epoch_add_line_knot(epoch, &first[i],
				    (ticks && !i ? KNOT_ROSE_TO : 0) |
					    (i + 1 < count ? KNOT_WAS_HELD : 0),
				    out);
	held_clear(&epoch->held);
	return true;
}

/* Returns false if the bursts lie on no line after all. */
static bool await_line(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out)
{
	struct expectation expected = expect_any_rate(epoch);
	struct agreement agreement;

	if (!epoch->recovery.awaited++)
		held_clear(&epoch->held);
	held_add(&epoch->held, raw, &expected);
	epoch->held.spare_readings = 0;
	if (epoch->recovery.awaited < MOST_HELD) {
		out->problem = "waiting for bursts that agree";
		return true;
	}
	if (epoch->held.count == MOST_HELD &&
	    held_wander_needed(&epoch->held, &expected, &agreement) == expected.wander)
		return return_to_line(epoch, &agreement, true, out);
	held_clear(&epoch->held);
	return false;
}

static bool place(struct epoch *epoch, const struct order_point *point, struct tracker_result *out)
{
	uint64_t ticks = rise_to(epoch, point, out);

	if (ticks) {
		accept(epoch, *point, ticks, out);
	} else if (epoch->has_newest && shows_again(epoch, &epoch->newest, point)) {
		stay(&epoch->newest, point);
	} else {
		begin_run(epoch, point);
	}
	return ticks;
}

/* No burst will bear the newest out, but left out of a log, its values would pass for others. */
static void keep_lone_boot(struct epoch *epoch, struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point last = order_point_of_knot(&epoch->maker.last);

	if (epoch->config.mode == TRACKER_LOGGED && epoch->is_unsteady && epoch->has_newest &&
	    (!epoch->maker.last.epoch || order_fits_restart(&rules, &last, &epoch->newest)))
		begin_epoch_with_run(epoch, out);
}

void unsteady_note_restart(struct epoch *epoch, struct tracker_result *out)
{
	keep_lone_boot(epoch, out);
	epoch_close(epoch);
	epoch->has_newest = false;
}

bool unsteady_take_alone(struct epoch *epoch, const struct raw_burst *raw,
			 struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	const struct raw_burst last = { .host = raw->host,
					.count = 1,
					.readings = { *raw_burst_last(raw) } };
	struct order_point point;

	if (!order_read(&last, &rules, &point))
		return false;
	epoch->open_readings--;
	held_clear(&epoch->held);
	begin_run(epoch, &point);
	begin_epoch_with_run(epoch, out);
	epoch_close(epoch);
	return true;
}

static void keep_first_boot(struct epoch *epoch, const struct order_point *next,
			    struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);

	if (!epoch->maker.last.epoch && epoch->has_newest &&
	    !shows_again(epoch, &epoch->newest, next) && !bears_out_newest(epoch, next) &&
	    order_fits_restart(&rules, &epoch->newest, next))
		keep_lone_boot(epoch, out);
}

/* Zero is no blank reply but a restart, if the counter can have run from there to @next. */
static void judge_zero(struct epoch *epoch, const struct order_point *next,
		       struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	struct order_point last = order_point_of_knot(&epoch->maker.last);

	if (epoch->was_at_zero && order_fits_restart(&rules, &last, next))
		unsteady_note_restart(epoch, out);
	epoch->was_at_zero = false;
}

/* As for a steady counter, leaving a line is a restart if one fits, though a wrap may fit too. */
static void judge_end_of_calm(struct epoch *epoch, const struct order_point *next)
{
	struct order_rules rules = epoch_order_rules(epoch);

	if (epoch->has_stand && order_fits_restart(&rules, &epoch->stand, next))
		epoch_close(epoch);
}

void unsteady_take(struct epoch *epoch, const struct raw_burst *raw, bool is_on_line,
		   struct tracker_result *out)
{
	struct order_rules rules = epoch_order_rules(epoch);
	bool was_calm = epoch->recovery.bursts >= CALM_BURSTS && epoch->recovery.is_awake;
	struct agreement agreement;
	struct order_point point;

	if (!order_read(raw, &rules, &point)) {
		epoch->was_at_zero |= raw_burst_last(raw)->ticks == 0;
		out->problem = "the readings are blank, or contradict each other";
		out->state = TIMESYNC_STATE_FAILING;
		return;
	}
	epoch->open_readings -= raw->count;
	keep_first_boot(epoch, &point, out);
	judge_zero(epoch, &point, out);
	if (is_on_line && await_line(epoch, raw, out))
		return;
	if (epoch->has_stand && shows_again(epoch, &epoch->stand, &point) &&
	    !has_restarted(epoch, &point)) {
		stay(&epoch->stand, &point);
		epoch->has_stood = true;
		epoch->recovery = (struct recovery_run){ 0 };
		out->problem = "the counter is standing still";
		return;
	}
	if (has_recovered(epoch, raw, &agreement) && return_to_line(epoch, &agreement, false, out))
		return;
	if (was_calm && !epoch->recovery.bursts)
		judge_end_of_calm(epoch, &point);
	if (!place(epoch, &point, out)) {
		out->problem = "the last readings break with the past";
		out->awaits_confirmation = true;
	} else if (!out->knot_count) {
		out->problem = "the readings show nothing later than the last knot";
	}
}

void unsteady_finish(struct epoch *epoch, struct tracker_result *out)
{
	if (epoch->maker.last.epoch)
		keep_lone_boot(epoch, out);
	epoch_add_last_knot(epoch, out);
}
