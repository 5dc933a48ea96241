/*
 * The kinds of wrong place that are excused, because another truth gives the same readings and
 * makes the answer right. docs/bounds.md lists them under "What cannot be seen".
 */
#include "life.h"

#define BLIND_NS (60 * NS_PER_S)
#define BRIEF_GAP_NS (3 * NS_PER_S)

/* The knots on either side of a true time, or INT64_MIN and INT64_MAX. */
static void find_gap(const struct life *life, int64_t ns, int64_t *from_ns, int64_t *to_ns)
{
	*from_ns = INT64_MIN;
	*to_ns = INT64_MAX;
	for (size_t i = 0; i < life->knot_count && *to_ns == INT64_MAX; i++)
		*(life->knots[i].made_ns < ns ? from_ns : to_ns) = life->knots[i].made_ns;
}

static const struct counter_run *first_seen_run(void)
{
	const struct counter_run *run = world.runs;

	while (!run->was_seen && run < &world.runs[world.run])
		run++;
	return run;
}

const char *excuse_for(const struct life *life, const struct answer *answer)
{
	const struct stamp *stamp = answer->stamp;
	const struct counter_run *run = &world.runs[stamp->run];
	bool is_after_end = stamp->made_ns > answer->source_end_ns;
	bool is_unseen =
		!run->was_seen || life->has_lost_knots || run->began_ns > answer->source_end_ns;
	int64_t from_ns, to_ns;

	find_gap(life, stamp->made_ns, &from_ns, &to_ns);
	if (is_after_end && answer->source_predicts && answer->time.settled == false)
		return "a provisional answer assumes that nothing happened since the last resync";
	if (answer->form == FORM_ROUGH_NEAR && !stamp->is_calm)
		return "beside an event, a rough near time may be the exact one of another place";
	if (is_unseen && !run->is_foreseeable &&
	    (answer->form != FORM_EXACT_NEAR || life->has_lost_knots || is_after_end ||
	     stamp->made_ns - BLIND_NS < from_ns || stamp->made_ns + BLIND_NS > to_ns))
		return "a counter that was set, or given another rate, and then never read";
	if (from_ns == INT64_MIN && stamp->made_ns + BLIND_NS > to_ns &&
	    first_seen_run()->start_ticks > 0)
		return "a counter that was set shortly before its first reading seems to have run from zero";
	if (answer->form == FORM_NEAR_NOW && answer->source_predicts && run->bits < 64 && is_unseen)
		return "a restart since the last resync looks like a wrap";
	if (answer->form != FORM_BARE && answer->form != FORM_EPOCH)
		return NULL;
	if (from_ns == INT64_MIN ||
	    (is_after_end && (answer->interface > VIA_SOCKET || answer->source_predicts)))
		return "with no near time, the stamp is taken to be from the time that the history covers";
	if (!run->was_seen && to_ns - from_ns <= MAX(BRIEF_GAP_NS, 3 * life->longest_period_ns))
		return "with no near time, two restarts between resyncs are taken for one";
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
