#include "log_excuses.h"

#include <math.h>

#include "check.h"
#include "daemon/estimator/knot_maker.h"
#include "lib/client/handle.h"
#include "lib/timeline/view.h"

/* From the start of the burst before an event to the end of the one after it. */
struct gap {
	int64_t from_ns, until_ns;
};

static struct gap gap_around(const struct world *world, const struct world_event *event)
{
	bool is_instant = event->kind == WORLD_RESET || event->kind == WORLD_CLOCK_STEP;
	int64_t end_ns = is_instant ? event->from_ns : event->until_ns;
	int64_t burst_ns = 2 * (world->request_ns + world->reply_ns) * (int64_t)world->burst_size;
	struct gap gap = { 0, INT64_MAX };

	for (size_t i = 0; i < world->burst_count; i++) {
		if (world->bursts_ns[i] < event->from_ns)
			gap.from_ns = world->bursts_ns[i];
		if (world->bursts_ns[i] >= end_ns)
			gap.until_ns = MIN(gap.until_ns, world->bursts_ns[i] + burst_ns);
	}
	return gap;
}

/* A fault that moves the counter by less than a bracket reads the same as none. */
static bool is_below_noise(const struct world *world, int64_t moment_ns, int64_t error_ns)
{
	int64_t bracket_ns = 2 * (world->request_ns + world->reply_ns);

	/* Nor does a reading say whether a step of the clock came just before it or just after. */
	for (size_t i = 0; i < world->event_count; i++)
		if (world->events[i].kind == WORLD_CLOCK_STEP &&
		    llabs(moment_ns - world->events[i].from_ns) < bracket_ns)
			return true;
	/* An RC oscillator's allowance hides the tail of an event as well. */
	if (world->kind == WORLD_RC && !world_is_calm(world, moment_ns))
		bracket_ns += world->period_ns / 100;
	return (world->kind != WORLD_CRYSTAL || !world_is_calm(world, moment_ns)) &&
	       error_ns < bracket_ns;
}

static struct knot knot_before(const struct world *world, struct timesync_device *device,
			       const struct world_event *event)
{
	struct knot knot, last = { 0 };
	struct view view;

	assert_int_equal(timeline_open_view(device->timeline, &view), 0);
	for (uint64_t position = view.oldest; position < view.end; position++) {
		assert_int_equal(view_get(&view, position, &knot), 0);
		if (knot.realtime_ns > world_wall_ns(world, event->from_ns - 1))
			break;
		last = knot;
	}
	return last;
}

/* Whether the counter could have run to the value that the burst after a restart read. */
static bool could_have_run_to(const struct world *world, struct gap gap)
{
	uint64_t moved = (world_ticks(world, gap.until_ns) - world_ticks(world, gap.from_ns)) &
			 counter_mask(world->bits);

	return (double)moved <= 1.125 * (double)(gap.until_ns - gap.from_ns) * world->hz / 1e9;
}

/* A jump past the wrap ends the epoch, and nobody saw the values that it was set to in that gap. */
static bool wraps_in(const struct world *world, struct gap gap)
{
	return world_ticks(world, gap.until_ns) < world_ticks(world, gap.from_ns);
}

/* A dip or a pause that moves the counter by less than a bracket and the allowance leave open. */
static bool is_within_allowance(const struct world *world, const struct world_event *event,
				const struct knot *before, int64_t error_ns)
{
	double change = event->kind == WORLD_DIP ? fabs(event->size - 1) : 1;
	double moved_ns = change * (double)(event->until_ns - event->from_ns);
	double period_s = (double)world->period_ns / 1e9;

	return (event->kind == WORLD_DIP || event->kind == WORLD_PAUSE) &&
	       (double)error_ns <= moved_ns &&
	       moved_ns <= 2 * ((double)(world->request_ns + world->reply_ns) +
				before->wander_ppb * period_s * MAX(period_s, 1));
}

static bool is_pause_of_whole_wraps(const struct world *world, const struct world_event *event)
{
	double pause_ns = (double)(event->until_ns - event->from_ns);
	double wrap_ns = ldexp(1e9 / world->hz, (int)world->bits);

	return (event->kind == WORLD_PAUSE || event->kind == WORLD_PAUSE_IN_SILENCE) &&
	       fabs(remainder(pause_ns, wrap_ns)) < CRYSTAL_TOLERANCE * pause_ns;
}

/* On the wall clock: a lie is in the counter's own time, which a new speed has stretched. */
static double size_ns(const struct world *world, const struct world_event *event)
{
	double ns = fabs(event->size);

	for (const struct world_event *past = world->events; past < event; past++)
		if (event->kind == WORLD_FALSE_BURSTS && past->kind == WORLD_NEW_SPEED)
			ns /= past->size;
	return ns;
}

enum excuse find_excuse(const struct world *world, struct timesync_device *device,
			int64_t moment_ns, bool has_near, const struct timesync_time *answer)
{
	int64_t truth_ns = world_wall_ns(world, moment_ns);
	int64_t error_ns = MAX(answer->earliest_ns - truth_ns, truth_ns - answer->latest_ns);

	for (const struct world_event *event = world->events;
	     event < world->events + world->event_count; event++) {
		struct gap gap = gap_around(world, event);
		struct knot before = knot_before(world, device, event);
		bool is_step = event->kind == WORLD_CLOCK_STEP;
		bool is_within_size = (double)error_ns <= size_ns(world, event);

		if (moment_ns < gap.from_ns || moment_ns > gap.until_ns)
			continue;
		if ((event->kind == WORLD_FALSE_BURSTS || (is_step && event->size < 0)) &&
		    is_within_size && before.spread_ppb == SPREAD_UNKNOWN_PPB)
			return EXCUSE_FALSE_UNDER_ORDER;
		if (is_within_allowance(world, event, &before, error_ns))
			return EXCUSE_BELOW_NOISE;
		if ((event->kind == WORLD_RESET && could_have_run_to(world, gap)) ||
		    is_pause_of_whole_wraps(world, event) ||
		    (event->kind == WORLD_JUMP && !has_near && wraps_in(world, gap)))
			return EXCUSE_HIDDEN_BY_WRAP;
		/* With no near time, a value that the step hid may be taken for another wrap's. */
		if (is_step && !answer->settled && (is_within_size || !has_near))
			return EXCUSE_PROVISIONAL_STEP;
	}
	return is_below_noise(world, moment_ns, error_ns) ? EXCUSE_BELOW_NOISE : EXCUSE_NONE;
}
