#include "log_excuses.h"

#include <math.h>

#include "check.h"
#include "daemon/estimator/knot_maker.h"
#include "lib/client/handle.h"
#include "lib/timeline/view.h"

/* A second truth may differ from the first for this many bursts on each side of the answer. */
#define NEARBY_BURSTS 3
#define MOST_SPEED_UP 4 /* of a clock that is boosted */

/* Readings in a row, from @first up to @end. */
struct run {
	const struct timesync_reading *first, *end;
};

static bool holds(const struct miss *miss, int64_t wall_ns)
{
	return miss->answer.earliest_ns <= wall_ns && wall_ns <= miss->answer.latest_ns;
}

static bool is_blank(const struct miss *miss, const struct timesync_reading *reading)
{
	return reading->ticks == 0 || reading->ticks == miss->log->mask;
}

static bool is_nearby(const struct miss *miss, const struct world_event *event)
{
	int64_t room_ns = NEARBY_BURSTS * miss->world->period_ns;

	return event->from_ns - room_ns < miss->moment_ns &&
	       miss->moment_ns < event->until_ns + room_ns;
}

/* The log numbers its lines by the world's bursts. */
static struct run readings_around(const struct miss *miss, int64_t from_ns, int64_t until_ns,
				  size_t room)
{
	const struct reading_log *log = miss->log;
	const struct world *world = miss->world;
	struct run run = { log->readings, log->readings };

	for (const struct log_burst *burst = log->bursts; burst < log->bursts + log->burst_count;
	     burst++) {
		size_t later = burst->line + room, earlier = burst->line - MIN(room, burst->line);

		if (later < world->burst_count && world->bursts_ns[later] <= from_ns)
			run.first = &log->readings[burst->first + burst->count];
		if (world->bursts_ns[earlier] <= until_ns)
			run.end = &log->readings[burst->first + burst->count];
	}
	return run;
}

/* Blank replies say nothing, so the run reaches past them. */
static struct run readings_nearby(const struct miss *miss)
{
	const struct world *world = miss->world;
	int64_t from_ns = miss->moment_ns, until_ns = from_ns;

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++) {
		if (event->kind == WORLD_BLANK_BURSTS && is_nearby(miss, event)) {
			from_ns = MIN(from_ns, event->from_ns);
			until_ns = MAX(until_ns, event->until_ns);
		}
	}
	return readings_around(miss, from_ns, until_ns, NEARBY_BURSTS);
}

/* From the value that was asked about to a reading's, across the wraps that the answer implies. */
static double ticks_to(const struct miss *miss, const struct timesync_reading *reading)
{
	uint64_t mask = miss->log->mask;
	double expected = (double)(reading->before_ns - miss->answer.ns) * miss->world->hz / 1e9;
	uint64_t lowest = (uint64_t)(int64_t)expected - mask / 2;
	uint64_t moved = reading->ticks - world_ticks(miss->world, miss->moment_ns);

	return (double)(int64_t)(lowest + ((moved - lowest) & mask));
}

/* Keeps the rates at which a counter gets @ticks on within @ns. Both may be negative. */
static void narrow_rate(struct rate_range *rate, double ticks, int64_t ns)
{
	/* It may have been about to leave the first value. */
	if (--ticks > 0)
		rate->most = MIN(rate->most, (double)ns / ticks);
	else if (ticks < 0)
		rate->least = MAX(rate->least, (double)ns / ticks);
	else if (ns < 0)
		rate->least = INFINITY;
}

/* Whether a straight line through all the brackets shows the value between the two times. */
static bool has_line(const struct miss *miss, struct run run, int64_t from_ns, int64_t until_ns)
{
	struct rate_range rate = { 0, INFINITY };

	for (const struct timesync_reading *a = run.first; a < run.end; a++) {
		if (is_blank(miss, a))
			continue;
		narrow_rate(&rate, -ticks_to(miss, a), until_ns - a->before_ns);
		narrow_rate(&rate, ticks_to(miss, a), a->after_ns - from_ns);
		for (const struct timesync_reading *b = run.first; b < run.end; b++)
			if (!is_blank(miss, b))
				narrow_rate(&rate, ticks_to(miss, b) - ticks_to(miss, a),
					    b->after_ns - a->before_ns);
	}
	return rate.least <= rate.most;
}

/* A crystal that met with no event keeps within what a bound assumes, and needs no second truth. */
static bool breaks_assumptions(const struct miss *miss)
{
	const struct world *world = miss->world;

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++)
		if (is_nearby(miss, event))
			return true;
	return world->kind != WORLD_CRYSTAL;
}

/*
 * Second truth: the counter ran at one rate through all the brackets nearby. The first then moved
 * it by less than the brackets, or by whole wraps, or undid that before a burst. The answer must be
 * right for every such line.
 */
static bool may_have_run_straight(const struct miss *miss)
{
	struct run run = readings_nearby(miss);
	int64_t earliest_ns = miss->answer.earliest_ns, latest_ns = miss->answer.latest_ns;

	return breaks_assumptions(miss) && has_line(miss, run, earliest_ns, latest_ns) &&
	       !has_line(miss, run, earliest_ns - NS_PER_DAY, earliest_ns - 1) &&
	       !has_line(miss, run, latest_ns + 1, latest_ns + NS_PER_DAY);
}

static bool was_under_order(const struct miss *miss, const struct world_event *event)
{
	struct knot knot, last = { 0 };
	struct view view;

	assert_int_equal(timeline_open_view(miss->device->timeline, &view), 0);
	for (uint64_t position = view.oldest; position < view.end; position++) {
		assert_int_equal(view_get(&view, position, &knot), 0);
		if (knot.realtime_ns > world_wall_ns(miss->world, event->from_ns - 1))
			break;
		last = knot;
	}
	return last.spread_ppb == SPREAD_UNKNOWN_PPB;
}

/*
 * Second truth: there was no @event, every reading is true, and the counter changed its speed. That
 * holds only if values and times rise right through, and if the answer claims no more than order.
 */
static bool may_only_have_risen(const struct miss *miss, const struct world_event *event)
{
	bool is_instant = event->kind != WORLD_FALSE_BURSTS;
	struct run run = readings_around(miss, event->from_ns,
					 is_instant ? event->from_ns : event->until_ns, 2);
	uint64_t mask = miss->log->mask, asked = world_ticks(miss->world, miss->moment_ns);
	double speed_up = event->kind == WORLD_RESET ? 1 + MOST_RC_ERROR : MOST_SPEED_UP;
	bool spans_its_gap = false;

	for (const struct timesync_reading *a = run.first, *b = a + 1; b < run.end; b++) {
		uint64_t moved = (b->ticks - a->ticks) & mask;
		double most_ticks = (double)(b->after_ns - a->before_ns) * miss->world->hz / 1e9;

		if (is_blank(miss, b))
			continue;
		if (b->before_ns < a->before_ns || (double)moved > speed_up * most_ticks + 1)
			return false;
		spans_its_gap |= ((asked - a->ticks) & mask) <= moved && holds(miss, a->after_ns) &&
				 holds(miss, b->before_ns);
		a = b;
	}
	/* On a line, the event shows for what it is. */
	return spans_its_gap && was_under_order(miss, event);
}

/* Second truth: the step came on the other side of the moment, and no reading lies between. */
static bool step_may_have_come_otherwise(const struct miss *miss, const struct world_event *step)
{
	bool was_stepped = step->from_ns <= miss->moment_ns;
	int64_t size_ns = (int64_t)step->size;
	int64_t wall_ns = world_wall_ns(miss->world, miss->moment_ns);
	int64_t other_ns = wall_ns + (was_stepped ? -size_ns : size_ns);
	int64_t bracket_ns = 2 * (miss->world->request_ns + miss->world->reply_ns);
	/* Elsewhere, a settled answer lies in a segment that has shown the step, and must cover
	 * both. */
	bool is_within_reading = world_looks_between(miss->world, step->from_ns - bracket_ns,
						     step->from_ns + bracket_ns) &&
				 llabs(miss->moment_ns - step->from_ns) < bracket_ns;

	return holds(miss, other_ns) && (!miss->answer.settled || is_within_reading) &&
	       !world_looks_between(miss->world, step->from_ns, miss->moment_ns);
}

static bool is_after_last_value(const struct miss *miss)
{
	struct run run = readings_around(miss, miss->moment_ns, INT64_MAX, 0);

	while (run.first < run.end && is_blank(miss, run.first))
		run.first++;
	return run.first == run.end;
}

/*
 * Second truth: the stamp is from the answer's time, when the counter did show that value, and it
 * never showed it where nobody watched. Only a near time would tell the two apart.
 */
static bool may_be_from_elsewhere(const struct miss *miss)
{
	const struct world *world = miss->world;
	bool is_unwatched = is_after_last_value(miss);

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++)
		is_unwatched |= (event->kind == WORLD_JUMP ||
				 (event->kind == WORLD_CLOCK_STEP && event->size < 0)) &&
				!world_looks_between(world, event->from_ns, miss->moment_ns);
	return !miss->has_near && is_unwatched &&
	       world_shows(world, world_ticks(world, miss->moment_ns), miss->answer.earliest_ns,
			   miss->answer.latest_ns);
}

enum excuse find_excuse(const struct miss *miss)
{
	const struct world *world = miss->world;

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++) {
		bool is_step = event->kind == WORLD_CLOCK_STEP;

		if ((event->kind == WORLD_FALSE_BURSTS || event->kind == WORLD_RESET ||
		     (is_step && event->size < 0)) &&
		    may_only_have_risen(miss, event))
			return EXCUSE_ONLY_ROSE;
		if (is_step && step_may_have_come_otherwise(miss, event))
			return EXCUSE_STEP_CAME_OTHERWISE;
	}
	if (may_be_from_elsewhere(miss))
		return EXCUSE_FROM_ELSEWHERE;
	return may_have_run_straight(miss) ? EXCUSE_STRAIGHT_LINE : EXCUSE_NONE;
}
