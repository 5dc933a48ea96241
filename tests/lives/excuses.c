/*
 * The kinds of wrong place that are excused, because another truth gives the same readings and
 * makes the answer right. docs/bounds.md lists them under "What cannot be seen".
 */
#include <math.h>

#include "life.h"

#define BLIND_NS (60 * NS_PER_S)
#define BRIEF_GAP_NS (3 * NS_PER_S)
/* A restart that lands within this share of a wrap of the old line passes for wander. */
#define CHANCE_SHARE 1000

/* The gap in a source's knots that a stamp lies in. */
struct gap {
	int64_t from_ns; /* INT64_MIN before the first knot */
	int64_t to_ns; /* INT64_MAX after the last */
};

static struct gap find_gap(const struct knowledge *source, int64_t ns)
{
	struct gap gap = { INT64_MIN, INT64_MAX };

	for (size_t i = 0; i < source->count && gap.to_ns == INT64_MAX; i++)
		*(source->knot_ns[i] < ns ? &gap.from_ns : &gap.to_ns) = source->knot_ns[i];
	return gap;
}

static bool next_seen_run_was_set(const struct knowledge *source, size_t run)
{
	while (run < world.run && !source->has_run[run])
		run++;
	return world.runs[run].start_ticks > 0;
}

/* From zero, and with the rate and width that were last seen. */
static bool is_foreseeable(const struct knowledge *source, size_t index)
{
	const struct counter_run *run = &world.runs[index];

	while (index > 0 && !source->has_run[--index])
		;
	return run->start_ticks == 0 && run->nominal_hz <= world.runs[index].nominal_hz &&
	       run->bits == world.runs[index].bits;
}

/* Whether the wall clock also showed a stamp's time at another moment. */
static bool is_time_repeated(const struct life *life, const struct stamp *stamp)
{
	for (size_t i = 0; i < life->step_back_count; i++)
		if (stamp->wall_ns >= life->steps_back[i].to_ns &&
		    stamp->wall_ns <= life->steps_back[i].from_ns)
			return true;
	return false;
}

static bool is_before_first_knot_of_run(const struct life *life, const struct stamp *stamp)
{
	for (size_t i = 0; i < life->knot_count; i++)
		if (life->knots[i].run == stamp->run)
			return stamp->made_ns < life->knots[i].made_ns;
	return false;
}

/* Just after the knot that precedes the stamp, or so soon before it that it was read on time. */
static bool stopped_on_knot(const struct life *life, const struct stamp *stamp, int64_t knot_ns)
{
	const struct counter_run *run = &world.runs[stamp->run];

	for (size_t i = 0; i < life->knot_count; i++)
		if (life->knots[i].made_ns == knot_ns && life->knots[i].ticks == stamp->ticks &&
		    stamp->paused_at_ns <= knot_ns &&
		    stamp->paused_at_ns >= knot_ns - life->knots[i].early_ns)
			return true;
	return fabs((double)stamp->paused_at_ns - (double)knot_ns) < 2e9 / run->nominal_hz + 10e3;
}

static const char *excuse_repeated_time(const struct life *life, const struct answer *answer)
{
	struct gap gap = find_gap(answer->source, answer->stamp->made_ns);
	bool is_lost = gap.from_ns < life->lost_ns &&
		       gap.to_ns > gap.from_ns + MAX(BRIEF_GAP_NS, 3 * life->longest_period_ns);
	bool reads_wall_clock = answer->form <= FORM_ROUGH_NEAR ||
				answer->form == FORM_EPOCH_AND_NEAR ||
				(answer->form == FORM_NEAR_NOW && answer->interface > VIA_SOCKET);

	if (reads_wall_clock && is_time_repeated(life, answer->stamp) &&
	    (gap.from_ns < answer->source->first_ns || gap.to_ns == INT64_MAX || is_lost))
		return "the wall clock showed the near time twice, once outside the knots that are kept";
	return NULL;
}

static const char *excuse_with_no_near_time(const struct life *life, const struct answer *answer,
					    struct gap gap)
{
	const struct knowledge *source = answer->source;
	const struct stamp *stamp = answer->stamp;

	if (gap.from_ns == INT64_MIN ||
	    (gap.to_ns == INT64_MAX && (answer->interface > VIA_SOCKET || source->predicts)))
		return "with no near time, a stamp is taken to be from the time that the history covers";
	if (source->has_run[stamp->run] &&
	    !(world.runs[stamp->run].start_ticks > 0 && is_before_first_knot_of_run(life, stamp)))
		return NULL;
	if (!is_foreseeable(source, stamp->run) || next_seen_run_was_set(source, stamp->run))
		return "with no near time, a counter that was set or changed, before it was read";
	if (gap.to_ns - gap.from_ns <= MAX(BRIEF_GAP_NS, 3 * life->longest_period_ns))
		return "with no near time, two restarts within three periods are taken for one";
	return NULL;
}

void excuse_note_neighbours(struct life *life, size_t earlier_run, size_t later_run)
{
	const struct counter_run *run = &world.runs[later_run];
	uint64_t mask = counter_mask(run->bits);
	uint64_t apart = (world_ticks(later_run) - world_ticks(earlier_run)) & mask;
	bool fits_by_chance = mask < UINT64_MAX && MIN(apart, mask - apart) <= mask / CHANCE_SHARE;

	for (size_t i = earlier_run; i <= later_run && earlier_run != later_run; i++)
		life->is_restart_hidden[i] |= run->start_ticks > 0 || fits_by_chance;
}

const char *excuse_for(const struct life *life, const struct answer *answer)
{
	const struct knowledge *source = answer->source;
	const struct stamp *stamp = answer->stamp;
	const struct counter_run *run = &world.runs[stamp->run];
	struct gap gap = find_gap(source, stamp->made_ns);
	bool is_unseen = !source->has_run[stamp->run];
	bool is_just_before = gap.from_ns == INT64_MIN && stamp->made_ns + BLIND_NS > gap.to_ns;
	bool is_just_after = gap.to_ns == INT64_MAX && (stamp->made_ns - BLIND_NS < gap.from_ns ||
							answer->form == FORM_NEAR_NOW);

	if (life->is_restart_hidden[stamp->run])
		return "a counter that was set or restarted to a value that it could have run to";
	if (gap.to_ns == INT64_MAX && source->predicts && life->event_ns >= source->end_ns &&
	    (!answer->time.settled || (answer->form == FORM_NEAR_NOW && run->bits < 64)))
		return "a forecast assumes that nothing has happened since the last resync";
	if (gap.to_ns == INT64_MAX && !answer->time.settled && !is_unseen &&
	    run->resumes_ns > source->end_ns)
		return "a forecast assumes that the counter has not stood still";
	if (stamp->is_in_pause && stopped_on_knot(life, stamp, gap.from_ns))
		return "a counter that stops on the value of a knot had been settled already";
	if (stamp->made_ns <= run->resumes_ns && is_before_first_knot_of_run(life, stamp))
		return "a counter that stood still before its first reading seems to have run";
	if (answer->form == FORM_BARE || answer->form == FORM_EPOCH)
		return excuse_with_no_near_time(life, answer, gap);
	if (answer->form == FORM_ROUGH_NEAR &&
	    (!stamp->was_calm || (is_unseen && gap.to_ns == INT64_MAX)))
		return "beside an event, a rough near time may be the exact one of another place";
	if (is_unseen && !is_foreseeable(source, stamp->run) && is_just_after)
		return "a counter that was set or changed after the last knot, at most a minute before the near time";
	if (excuse_repeated_time(life, answer))
		return excuse_repeated_time(life, answer);
	if (stamp->made_ns < life->knots[0].made_ns && stamp->run < world.run &&
	    run[1].began_ns - stamp->made_ns < 2 * NS_PER_MS)
		return "a near time may be a millisecond before the zero of the first epoch";
	if (is_unseen && is_just_before &&
	    (next_seen_run_was_set(source, 0) || world.runs[life->knots[0].run].start_ticks > 0))
		return "a counter that was set just before its first reading seems to have run from zero";
	return NULL;
}

const char *excuse_for_change(const struct life *life, const struct answer *answer)
{
	const struct stamp *stamp = answer->stamp;
	int64_t end_ns = stamp->settled_end_ns[answer->form];
	int64_t near_ns = stamp->made_ns +
			  (answer->form == FORM_ROUGH_NEAR ? stamp->rough_ns - stamp->wall_ns : 0);

	if (!answer_is_right(answer) && excuse_for(life, answer))
		return excuse_for(life, answer);
	for (size_t i = 0; answer->form <= FORM_ROUGH_NEAR && near_ns > end_ns && i <= world.run;
	     i++)
		if ((!is_foreseeable(answer->source, i) && world.runs[i].began_ns > end_ns) ||
		    world.runs[i].resumes_ns > end_ns)
			return "the counter was set, paused or changed after the last knot that the first answer had";
	return excuse_repeated_time(life, answer);
}
