/*
 * The kinds of miss that are excused: another truth gives the same readings and makes the answer
 * right, and to refuse it would be to refuse calm use. docs/bounds.md has the same list, under
 * "What cannot be seen".
 */
#include <math.h>
#include <stdlib.h>

#include "life.h"

#define BLIND_NS (60 * NS_PER_S)
#define ZERO_DOUBT_NS NS_PER_MS
#define LEAST_STEP_NS NS_PER_MS
/* A restart passes for wander if it lands within this share of a wrap of the old line, or within
 * what a crystal drifts in minutes. */
#define CHANCE_SHARE 1000
#define DRIFT_S 2e-3

/* A wrong answer, with the knots that its source has or had on either side of the stamp. */
struct miss {
	const struct life *life;
	const struct answer *answer;
	const struct stamp *stamp;
	const struct knot_truth *before, *after; /* NULL where there is none */
};

static bool has_near_time(const struct miss *miss)
{
	return miss->answer->form != FORM_BARE && miss->answer->form != FORM_EPOCH;
}

static bool has_paused(const struct life *life, int64_t from_ns, int64_t to_ns)
{
	for (size_t i = 0; i < life->pause_count; i++)
		if (life->pauses[i].from_ns <= to_ns && life->pauses[i].to_ns >= from_ns)
			return true;
	return false;
}

static int64_t step_since_ns(const struct stamp *stamp, const struct knot_truth *knot)
{
	return stamp->wall_ns - stamp->made_ns - (knot->realtime_ns - knot->made_ns);
}

static bool has_stepped(const struct stamp *stamp, const struct knot_truth *knot)
{
	return llabs(step_since_ns(stamp, knot)) >= LEAST_STEP_NS;
}

/* Whether a run began from zero, and no faster or of another width than at a knot. */
static bool is_like(size_t index, const struct knot_truth *knot)
{
	const struct counter_run *run = &world.runs[index], *seen = &world.runs[knot->run];

	return run->start_ticks == 0 && run->nominal_hz <= seen->nominal_hz &&
	       run->bits == seen->bits;
}

/* Whether the counter only ran on from the knot before, or restarted as it was. */
static bool follows_from_before(const struct miss *miss)
{
	return miss->before &&
	       (miss->stamp->run == miss->before->run || is_like(miss->stamp->run, miss->before));
}

/* The other truth: it slept, or ran on. */
static bool is_in_hidden_restart(const struct miss *miss)
{
	return miss->before && miss->after && miss->after->hides_restart;
}

static bool wraps_by_end_of_forecast(const struct life *life, const struct knot_truth *knot)
{
	const struct counter_run *run = &world.runs[knot->run];
	double ran_s = (double)(knot->made_ns + life_forecast_ns(life) - run->began_ns) / 1e9;

	return run->bits < 64 &&
	       run->start_ticks + ran_s * run->nominal_hz * (1 + world.ppm / 1e6) >=
		       ldexp(1, (int)run->bits);
}

/* The other truth: nothing happened. A near time shows a plain restart, until the first wrap. */
static bool is_overtaken_forecast(const struct miss *miss)
{
	const struct answer *answer = miss->answer;
	const struct stamp *stamp = miss->stamp;
	bool wraps;

	if (!miss->before || miss->after)
		return false;
	if (stamp->run == miss->before->run)
		return !answer->time.settled &&
		       (has_paused(miss->life, miss->before->made_ns, stamp->made_ns) ||
			(MAX(miss->life->untold_step_ns, miss->life->lost_pages_ns) >
				 miss->before->made_ns &&
			 has_stepped(stamp, miss->before)));
	if (!answer->source->predicts)
		return false;
	/* A restart to another value than zero is like a jump. */
	wraps = wraps_by_end_of_forecast(miss->life, miss->before) ||
		(world.runs[stamp->run].bits < 64 && !follows_from_before(miss));
	if (answer->form == FORM_NEAR_NOW && wraps)
		return true;
	return !has_near_time(miss) || (wraps && !answer->time.settled);
}

/* The other truth: it was read on time and ran on. */
static bool stopped_on_knot(const struct miss *miss)
{
	const struct knot_truth *knot = miss->before;
	const struct stamp *stamp = miss->stamp;
	int64_t since_ns = knot ? stamp->paused_at_ns - knot->made_ns : 0;

	if (!knot || !stamp->is_in_pause)
		return false;
	if (knot->ticks == stamp->ticks && since_ns <= 0 && since_ns >= -knot->early_ns)
		return true;
	return fabs((double)since_ns) < 2e9 / world.runs[stamp->run].nominal_hz + 10e3;
}

/* The other truth: all ran steadily. Only stamps in other units are answered there. */
static bool is_overtaken_backcast(const struct miss *miss)
{
	const struct life *life = miss->life;
	const struct stamp *stamp = miss->stamp;
	const struct knot_truth *first = life->knots, *end = first + life->knot_count;

	while (first < end && first->epoch != miss->answer->time.epoch)
		first++;
	if (!life->is_in_seconds || miss->answer->time.settled || first == end ||
	    stamp->made_ns > first->made_ns ||
	    (miss->before && miss->before + 1 != first && miss->after != first))
		return false;
	if (has_stepped(stamp, first) || stamp->slept_ns < first->slept_ns)
		return !miss->before || miss->before->boot != first->boot;
	if (first->run != stamp->run)
		return world.runs[first->run].start_ticks > 0;
	return miss->answer->form != FORM_EXACT_NEAR && miss->answer->form != FORM_EPOCH_AND_NEAR &&
	       has_paused(life, stamp->made_ns, first->made_ns);
}

/* A client may still have the life's first knots when its source has not. */
static bool was_set_just_after(const struct stamp *stamp, const struct knot_truth *first)
{
	return first->run > stamp->run && world.runs[first->run].start_ticks > 0 &&
	       first->made_ns - stamp->made_ns < BLIND_NS;
}

/* The other truth: the stamp is from the history, and any near time is rough. */
static bool was_set_unwatched(const struct miss *miss)
{
	const struct stamp *stamp = miss->stamp;
	const struct knot_truth *before = miss->before, *after = miss->after;
	bool next_was_set = after && world.runs[after->run].start_ticks > 0;

	if (before && after && before->run == after->run)
		return false;
	if (!has_near_time(miss))
		return before &&
		       (!follows_from_before(miss) || (next_was_set && stamp->run != before->run));
	if (!before)
		return (after && was_set_just_after(stamp, after)) ||
		       was_set_just_after(stamp, miss->life->knots);
	return !after && !follows_from_before(miss) &&
	       (stamp->made_ns - before->made_ns < BLIND_NS || miss->answer->form == FORM_NEAR_NOW);
}

/* The other truth: the near time is that of the counter's zero. */
static bool is_at_first_zero(const struct miss *miss)
{
	const struct stamp *stamp = miss->stamp;
	const struct knot_truth *first = miss->life->knots;

	return has_near_time(miss) && stamp->run < first->run &&
	       world.runs[first->run].began_ns - stamp->made_ns <
		       ZERO_DOUBT_NS + first->early_ns + first->late_ns;
}

/* The other truth: it is from the place that was given. */
static bool is_bare_outside_history(const struct miss *miss)
{
	return !has_near_time(miss) &&
	       (!miss->before || (!miss->after && miss->answer->interface > VIA_SOCKET));
}

/* Whether the source has a knot of the stamp's run, epoch and wall clock from @ns on, in a
 * @direction. */
static bool is_watched_beyond(const struct miss *miss, int64_t ns, int direction)
{
	const struct knowledge *source = miss->answer->source;

	for (size_t i = 0; i < source->count; i++) {
		const struct knot_truth *knot = source->knots[i];

		if (knot->run == miss->stamp->run && knot->epoch == miss->before->epoch &&
		    !has_stepped(miss->stamp, knot) && (knot->made_ns - ns) * direction >= 0)
			return true;
	}
	return false;
}

/* The other truth: likewise. The other place is as far beyond the near time as the stamp is. */
static bool is_rough_beside_event(const struct miss *miss)
{
	const struct stamp *stamp = miss->stamp;
	int64_t beyond_ns = stamp->made_ns + 2 * (stamp->rough_ns - stamp->wall_ns);

	return miss->answer->form == FORM_ROUGH_NEAR &&
	       !(miss->before && is_watched_beyond(miss, MIN(stamp->made_ns, beyond_ns), -1) &&
		 is_watched_beyond(miss, MAX(stamp->made_ns, beyond_ns), 1));
}

/* All that shows the length of a reboot is the wall clock, and the uptime after it. */
static int64_t seeming_gap_ns(const struct knot_truth *before, const struct knot_truth *after)
{
	if (before->boot == after->boot)
		return after->made_ns - before->made_ns;
	return MAX(after->realtime_ns - before->realtime_ns, after->uptime_ns);
}

static bool is_shortened(const struct knot_truth *before, const struct knot_truth *after)
{
	return after->made_ns - before->made_ns > seeming_gap_ns(before, after) + LEAST_STEP_NS;
}

static bool is_within(int64_t ns, int64_t from_ns, int64_t to_ns)
{
	return ns >= from_ns && ns <= to_ns;
}

static bool was_repeated(const struct life *life, int64_t wall_ns, int64_t doubt_ns)
{
	for (size_t i = 0; i < life->step_back_count; i++)
		if (is_within(wall_ns, life->repeats[i].from_ns - doubt_ns,
			      life->repeats[i].to_ns + doubt_ns))
			return true;
	return false;
}

/* The other truth: the host was down only as long as it seems, and the stamp is from elsewhere. */
static bool is_in_shortened_reboot(const struct miss *miss)
{
	const struct knot_truth *first = miss->answer->source->first_kept;
	struct knot_truth now = { .made_ns = world.now_ns,
				  .realtime_ns = world_clock_ns(CLOCK_REALTIME),
				  .uptime_ns = world_clock_ns(CLOCK_BOOTTIME),
				  .boot = world.boot };

	if (has_near_time(miss) || !miss->before)
		return false;
	/* Knots that are out of reach are part of the gap. */
	if (first && first > miss->life->knots && miss->stamp->made_ns < first->made_ns &&
	    is_shortened(first - 1, first))
		return true;
	return is_shortened(miss->before, miss->after ?: &now);
}

/* The other truth: the clock made only their sum. */
static bool is_between_opposite_steps(const struct miss *miss)
{
	const struct knot_truth *before = miss->before, *after = miss->after;

	return before && after && before->boot == after->boot && has_stepped(miss->stamp, before) &&
	       has_stepped(miss->stamp, after) &&
	       (step_since_ns(miss->stamp, before) > 0) == (step_since_ns(miss->stamp, after) > 0);
}

/* The other truth: the clock was not stepped there, and the near time is rough. */
static bool is_beyond_unseen_step(const struct miss *miss)
{
	const struct knot_truth *before = miss->before, *after = miss->after;
	const struct answer *answer = miss->answer;
	const struct life *life = miss->life;
	int64_t wall_ns = miss->stamp->wall_ns, gap_ns;

	if (!has_near_time(miss) || (!before && !after) ||
	    (answer->form == FORM_NEAR_NOW && answer->interface <= VIA_SOCKET))
		return false;
	if (answer->source->first_kept &&
	    miss->stamp->made_ns < answer->source->first_kept->made_ns) {
		before = NULL;
		after = answer->source->first_kept;
	}
	/* The knots show only that a step came somewhere between two of them. */
	if (!before || !after)
		return has_stepped(miss->stamp, before ?: after) ||
		       was_repeated(life, wall_ns, 3 * MAX(life->longest_period_ns, NS_PER_S));
	gap_ns = seeming_gap_ns(before, after);
	return was_repeated(life, wall_ns, 0) &&
	       !is_within(wall_ns, before->realtime_ns, before->realtime_ns + gap_ns) &&
	       !is_within(wall_ns, after->realtime_ns - gap_ns, after->realtime_ns);
}

static const char SET_UNWATCHED[] = "a counter that was set or changed while nobody watched";
static const char UNSEEN_STEP[] = "a step of the wall clock that no kept knots show";

static const struct {
	bool (*holds)(const struct miss *miss);
	const char *text;
} excuses[] = {
	{ is_in_hidden_restart, "a restart to a value that the counter could have run to" },
	{ is_overtaken_forecast, "a pause, a restart or a step since the last resync" },
	{ stopped_on_knot, "a stop on the value of a knot" },
	{ is_bare_outside_history, "no near time, and a stamp from outside the history" },
	{ is_overtaken_backcast, "a pause, a jump or a step just before an epoch's first reading" },
	{ is_at_first_zero, "a near time within a millisecond of the first epoch's zero" },
	{ was_set_unwatched, SET_UNWATCHED },
	{ is_in_shortened_reboot, "no near time, and a reboot that a step back has shortened" },
	{ is_between_opposite_steps,
	  "steps of the wall clock one way and back, between two resyncs" },
	{ is_beyond_unseen_step, UNSEEN_STEP },
	{ is_rough_beside_event, "a rough near time, beside an event" },
};

void excuse_note_neighbours(struct life *life, const struct knot_truth *earlier,
			    struct knot_truth *later)
{
	const struct counter_run *run = &world.runs[later->run];
	uint64_t mask = counter_mask(run->bits);
	uint64_t apart = (world_ticks(later->run) - world_ticks(earlier->run)) & mask;
	uint64_t most_apart = MAX(mask / CHANCE_SHARE, (uint64_t)(DRIFT_S * run->nominal_hz));
	bool fits_by_chance = mask < UINT64_MAX && MIN(apart, mask - apart) <= most_apart;
	/* One that has stood still of late, and only rose, may have slept again. */
	bool may_have_slept =
		later->ticks > earlier->ticks &&
		later->made_ns - earlier->made_ns <= 3 * MAX(life->longest_period_ns, NS_PER_S) &&
		has_paused(life, earlier->made_ns - BLIND_NS, earlier->made_ns);

	later->hides_restart = earlier->run != later->run &&
			       (run->start_ticks > 0 || fits_by_chance || may_have_slept);
	for (size_t i = earlier->run; i <= later->run; i++)
		life->is_restart_hidden[i] |= later->hides_restart;
}

static struct miss find_miss(const struct life *life, const struct answer *answer)
{
	const struct knowledge *source = answer->source;
	struct miss miss = { life, answer, answer->stamp, NULL, NULL };

	for (size_t i = 0; i < source->count && !miss.after; i++)
		*(source->knots[i]->made_ns < miss.stamp->made_ns ? &miss.before : &miss.after) =
			source->knots[i];
	return miss;
}

static bool has_lost_next_knot(const struct miss *miss)
{
	const struct knot_truth *next = miss->life->knots, *end = next + miss->life->knot_count;
	const struct knot_truth *first_kept = miss->answer->source->first_kept;

	while (next < end && next->made_ns < miss->stamp->made_ns)
		next++;
	return next < end && next->made_ns < miss->life->lost_ns &&
	       (next != miss->after || !first_kept || next < first_kept);
}

/* A wide bound in another place can hold the truth by chance. */
static bool is_surely_right(const struct answer *answer)
{
	return answer_is_right(answer) &&
	       answer->time.latest_ns - answer->time.earliest_ns < NS_PER_S;
}

const char *excuse_for_change(const struct life *life, const struct answer *answer)
{
	const struct stamp *stamp = answer->stamp;
	const struct knot_truth *last = life->knots;
	struct miss miss = find_miss(life, answer);
	int64_t near_ns = stamp->made_ns + stamp->rough_ns - stamp->wall_ns;

	while (last + 1 < life->knots + life->knot_count &&
	       last[1].made_ns <= stamp->settled_end_ns[answer->form])
		last++;
	/* With the knots that showed the truth, the means to refuse may have gone too. */
	if (is_beyond_unseen_step(&miss))
		return UNSEEN_STEP;
	if (!is_surely_right(answer) && has_lost_next_knot(&miss))
		return excuse_for(life, answer);
	if (answer->form != FORM_ROUGH_NEAR || near_ns < last->made_ns)
		return NULL;
	/* The first answer was settled because no restart could have come nearer. */
	for (size_t i = last->run + 1; i <= world.run; i++)
		if (!is_like(i, last) && world.runs[i].began_ns - last->made_ns < BLIND_NS)
			return SET_UNWATCHED;
	return NULL;
}

bool excuse_may_lapse(const struct life *life, const struct answer *answer)
{
	struct miss miss;

	if (is_surely_right(answer))
		return false;
	miss = find_miss(life, answer);
	if (!answer->source->count || !has_near_time(&miss))
		return false;
	if (answer_is_right(answer))
		return (!miss.after && was_set_unwatched(&miss)) ||
		       (life->step_back_count && is_beyond_unseen_step(&miss));
	return !miss.after || is_beyond_unseen_step(&miss);
}

const char *excuse_for(const struct life *life, const struct answer *answer)
{
	const struct knowledge *source = answer->source;
	struct miss miss = find_miss(life, answer);

	for (size_t i = 0; i < ARRAY_SIZE(excuses) && source->count; i++)
		if (excuses[i].holds(&miss))
			return excuses[i].text;
	return NULL;
}
