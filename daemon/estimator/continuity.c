#include "continuity.h"

#include <math.h>

#include "lib/base/util.h"

/* Up to this many allowances, a miss is put down to the oscillator without more proof. */
#define PLAUSIBLE_FACTOR 4
/* And up to here, if the brackets are too wide to tell. */
#define PLAUSIBLE_WANDER 100e-6
#define LONGEST_WAIT_NS (2 * NS_PER_S)

/* Runs the agreement's fixes on from @past. @shift_ticks gets what that adds to their numbers. */
static bool replay(const struct course *past, double wander, uint64_t mask,
		   const struct agreement *agreement, struct course *out, uint64_t *shift_ticks)
{
	*out = *past;
	for (size_t i = 0; i < agreement->count; i++) {
		struct fix fix = agreement->bursts[i].fix;

		if (!course_place(out, wander, mask, &fix) || !course_advance(out, wander, &fix))
			return false;
		if (i > 0 && fix.ticks - agreement->bursts[i].fix.ticks != *shift_ticks)
			return false;
		*shift_ticks = fix.ticks - agreement->bursts[i].fix.ticks;
	}
	return true;
}

static bool join(const struct course *past, double wander, uint64_t mask,
		 struct agreement *agreement)
{
	struct course joined;
	uint64_t shift_ticks = 0;

	if (!replay(past, wander, mask, agreement, &joined, &shift_ticks))
		return false;
	for (size_t i = 0; i < agreement->count; i++)
		fix_renumber(&agreement->bursts[i], agreement->bursts[i].fix.ticks + shift_ticks);
	agreement->course = joined;
	agreement->wander = wander;
	return true;
}

/* The least allowance, to within a factor of two, under which it carries on; else infinity. */
static double wander_needed(const struct course *past, uint64_t mask,
			    const struct agreement *agreement)
{
	double wander = agreement->wander;
	struct course joined;
	uint64_t shift_ticks = 0;

	while ((wander *= 2) <= 2 * MOST_WANDER)
		if (replay(past, wander, mask, agreement, &joined, &shift_ticks))
			return wander;
	return INFINITY;
}

/* After a jump the counter runs on as before, while an oscillator that moved has a new rate. */
static enum verdict judge_miss(const struct course *past, const struct agreement *agreement,
			       double needed, bool restless)
{
	struct rate_range old = past->rate, new = agreement->course.rate;
	double least_change = MAX(new.least - old.most, old.least - new.most) / old.most;
	double most_change = MAX(new.most - old.least, old.most - new.least) / old.most;
	int64_t baseline_ns = agreement->course.last.latest_ns - agreement->course.began_ns;

	if (isinf(needed) || least_change > MOST_WANDER)
		return VERDICT_BROKE;
	if (restless || needed <= PLAUSIBLE_FACTOR * agreement->wander ||
	    least_change >= needed / 8)
		return VERDICT_WANDERED;
	if (most_change < needed / 2)
		return VERDICT_SLIPPED;
	if (baseline_ns < LONGEST_WAIT_NS)
		return VERDICT_TOO_SOON;
	return needed <= PLAUSIBLE_WANDER ? VERDICT_WANDERED : VERDICT_SLIPPED;
}

enum verdict verdict_on(const struct course *past, uint64_t mask, bool restless,
			struct agreement *agreement)
{
	enum verdict verdict;
	double needed;

	if (join(past, agreement->wander, mask, agreement))
		return VERDICT_CARRIES_ON;
	needed = wander_needed(past, mask, agreement);
	verdict = judge_miss(past, agreement, needed, restless);
	/* Only part of what it can do has been seen, so leave room. */
	if (verdict == VERDICT_WANDERED && !join(past, 4 * needed, mask, agreement))
		return VERDICT_BROKE;
	return verdict;
}

/*
 * After long enough the former course would fit anything. So it must also still be sharp enough to
 * tell itself from the interlude: a counter that stayed on that must not fit it by a wide margin.
 */
bool verdict_returns_to(const struct course *former, const struct course *interlude, uint64_t mask,
			const struct agreement *agreement)
{
	const double margin = 4;
	struct course joined, blurred = *former;
	struct fix stayed = course_sharpest_fix(interlude);
	uint64_t shift_ticks = 0;
	int64_t since_ns = agreement->course.last.latest_ns - stayed.latest_ns;

	stayed.ticks += (uint64_t)(int64_t)((double)since_ns / rate_middle(interlude->rate));
	stayed.earliest_ns += since_ns;
	stayed.latest_ns += since_ns;
	return replay(former, agreement->wander, mask, agreement, &joined, &shift_ticks) &&
	       !(course_place(&blurred, margin * agreement->wander, mask, &stayed) &&
		 course_advance(&blurred, margin * agreement->wander, &stayed));
}
