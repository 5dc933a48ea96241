/*
 * The kinds of wrong place that are excused, because another truth gives the same readings and
 * makes the answer right. docs/bounds.md lists them under "What cannot be seen".
 */
#include "life.h"

#define BLIND_NS (60 * NS_PER_S)
#define BRIEF_GAP_NS (3 * NS_PER_S)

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

static bool first_seen_run_was_set(const struct knowledge *source)
{
	size_t run = 0;

	while (run < world.run && !source->has_run[run])
		run++;
	return world.runs[run].start_ticks > 0;
}

static bool is_among_knots(const struct life *life, int64_t wall_ns)
{
	for (size_t i = 1; i < life->knot_count; i++)
		if (life->knots[i - 1].realtime_ns <= wall_ns &&
		    wall_ns <= life->knots[i].realtime_ns)
			return true;
	return false;
}

static const char *excuse_with_no_near_time(const struct life *life, const struct answer *answer,
					    struct gap gap)
{
	const struct knowledge *source = answer->source;
	const struct stamp *stamp = answer->stamp;

	if (gap.from_ns == INT64_MIN ||
	    (gap.to_ns == INT64_MAX && (answer->interface > VIA_SOCKET || source->predicts)))
		return "with no near time, a stamp is taken to be from the time that the history covers";
	if (source->has_run[stamp->run])
		return NULL;
	if (!world.runs[stamp->run].is_foreseeable)
		return "with no near time, a counter that was set or changed, and never read";
	if (gap.to_ns - gap.from_ns <= MAX(BRIEF_GAP_NS, 3 * life->longest_period_ns))
		return "with no near time, two restarts within three periods are taken for one";
	return NULL;
}

/* Whether a run began with a set that left the counter where a pause or a dip could have. */
bool reads_as_a_pause(const struct knowledge *source, size_t run)
{
	double gap_ns, by_ns = run <= world.run ? world.runs[run].set_by_ns : 0;
	struct gap gap;

	if (by_ns == 0)
		return false;
	gap = find_gap(source, world.runs[run].began_ns);
	gap_ns = (double)gap.to_ns - (double)gap.from_ns;
	return gap.from_ns != INT64_MIN && gap.to_ns != INT64_MAX && by_ns > -gap_ns &&
	       by_ns < gap_ns / 7;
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

	if (reads_as_a_pause(source, stamp->run) || reads_as_a_pause(source, stamp->run + 1))
		return "a counter that was set to a value that it could have run to only rose";
	if (gap.to_ns == INT64_MAX && source->predicts && life->event_ns >= source->end_ns &&
	    (!answer->time.settled || (answer->form == FORM_NEAR_NOW && run->bits < 64)))
		return "a forecast assumes that nothing has happened since the last resync";
	if (answer->form == FORM_BARE || answer->form == FORM_EPOCH)
		return excuse_with_no_near_time(life, answer, gap);
	if (answer->form == FORM_ROUGH_NEAR && !stamp->was_calm)
		return "beside an event, a rough near time may be the exact one of another place";
	if (is_unseen && !run->is_foreseeable && is_just_after)
		return "a counter that was set or changed after the last knot, at most a minute before the near time";
	if (life->has_stepped_back && answer->form != FORM_NEAR_NOW &&
	    (gap.from_ns == INT64_MIN || gap.to_ns == INT64_MAX) &&
	    is_among_knots(life, stamp->wall_ns))
		return "the wall clock showed the near time twice, once outside the history";
	if (is_unseen && is_just_before && first_seen_run_was_set(source))
		return "a counter that was set just before its first reading seems to have run from zero";
	return NULL;
}

const char *excuse_for_change(const struct answer *answer)
{
	const struct stamp *stamp = answer->stamp;
	int64_t end_ns = stamp->settled_end_ns[answer->form];
	int64_t near_ns = stamp->made_ns +
			  (answer->form == FORM_ROUGH_NEAR ? stamp->rough_ns - stamp->wall_ns : 0);

	for (size_t i = 0; answer->form <= FORM_ROUGH_NEAR && near_ns > end_ns && i <= world.run;
	     i++)
		if (!world.runs[i].is_foreseeable && world.runs[i].began_ns > end_ns)
			return "the counter was set, or given another rate, after the last knot that the first answer had";
	return NULL;
}
