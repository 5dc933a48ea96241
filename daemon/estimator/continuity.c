#include "continuity.h"

#include <math.h>

#include "lib/base/util.h"

/* Up to this many allowances, a small miss is put down to the oscillator without more proof. */
#define PLAUSIBLE_FACTOR 4
/* The largest small miss. One is also put down to it if the brackets are too wide to tell. */
#define PLAUSIBLE_WANDER 100e-6
/* How often the allowance may let a counter that restarted pass for one that is back on its line.
 */
#define MOST_RETURN_CHANCE (1.0 / 256)
#define LONGEST_WAIT_NS (2 * NS_PER_S) /* callers that settle are waiting */

/* Runs the agreement on from @past and renumbers it. If that fails, it is left as it was. */
static bool join(const struct rate_bounds *past, double wander, uint64_t mask,
		 struct agreement *agreement)
{
	struct rate_bounds joined = *past;
	uint64_t shift = 0;

	for (size_t i = 0; i < agreement->count; i++) {
		struct burst_interval own = agreement->bursts[i].interval, placed = own;

		if (!rate_bounds_place(&joined, wander, mask, &placed) ||
		    !rate_bounds_advance(&joined, wander, &placed) ||
		    (i > 0 && placed.ticks - own.ticks != shift))
			return false;
		shift = placed.ticks - own.ticks;
	}
	for (size_t i = 0; i < agreement->count; i++)
		burst_renumber(&agreement->bursts[i], agreement->bursts[i].interval.ticks + shift);
	agreement->bounds = joined;
	agreement->wander = wander;
	return true;
}

/* The least allowance, to within a factor of two, under which it carries on; else infinity. */
static double wander_needed(const struct rate_bounds *past, uint64_t mask, struct agreement trial)
{
	double wander = trial.wander;

	while ((wander *= 2) <= 2 * MOST_WANDER)
		if (join(past, wander, mask, &trial))
			return wander;
	return INFINITY;
}

static double least_change(struct rate_range old, struct rate_range new)
{
	return MAX(new.least - old.most, old.least - new.most) / old.most;
}

static double most_change(struct rate_range old, struct rate_range new)
{
	return MAX(new.most - old.least, old.most - new.least) / old.most;
}

/* After a jump the counter runs on as before, while an oscillator that moved has a new rate. */
static enum continuity judge_miss(const struct rate_bounds *past, const struct agreement *agreement,
				  double needed, bool is_noisy)
{
	struct rate_range old = past->rate, new = agreement->bounds.rate;
	int64_t baseline_ns = agreement->bounds.last.latest_ns - agreement->bounds.began_ns;
	bool is_close = needed <= PLAUSIBLE_FACTOR * agreement->wander;

	if (isinf(needed) || least_change(old, new) > MOST_WANDER)
		return CONTINUITY_BROKE;
	if (is_noisy || (is_close && needed <= PLAUSIBLE_WANDER))
		return CONTINUITY_WANDERED;
	/* The allowance blurs both rates as much as the miss, so only the brackets can tell. */
	if (is_close) {
		old = rate_bounds_mean(past);
		new = rate_bounds_mean(&agreement->bounds);
	}
	if (least_change(old, new) >= needed / 8)
		return CONTINUITY_WANDERED;
	if (most_change(old, new) < needed / 2)
		return CONTINUITY_SLIPPED;
	if (baseline_ns < LONGEST_WAIT_NS)
		return CONTINUITY_TOO_SOON;
	return needed <= PLAUSIBLE_WANDER ? CONTINUITY_WANDERED : CONTINUITY_SLIPPED;
}

enum continuity continuity_judge(const struct rate_bounds *past, uint64_t mask, bool is_noisy,
				 struct agreement *agreement)
{
	enum continuity continuity;
	double needed;

	if (join(past, agreement->wander, mask, agreement))
		return CONTINUITY_CARRIES_ON;
	needed = wander_needed(past, mask, *agreement);
	continuity = judge_miss(past, agreement, needed, is_noisy);
	if (continuity == CONTINUITY_WANDERED &&
	    !join(past, WANDER_MARGIN * needed, mask, agreement))
		return CONTINUITY_BROKE;
	return continuity;
}

/* After a long silence the allowance covers much of a wrap, and any reset may land in it. */
static bool is_well_within_wrap(const struct rate_bounds *former, double wander, uint64_t mask,
				struct burst_interval interval)
{
	const struct burst_interval *last = &former->last;
	double slack_ns = MOST_RETURN_CHANCE / 2 * (double)mask * former->rate.least;
	double ticks;

	if (!rate_bounds_place(former, wander, mask, &interval))
		return false;
	ticks = (double)(int64_t)(interval.ticks - last->ticks);
	return ticks * former->rate.least <=
		       (double)(interval.latest_ns - last->earliest_ns) + slack_ns &&
	       ticks * former->rate.most >=
		       (double)(interval.earliest_ns - last->latest_ns) - slack_ns;
}

/*
 * After long enough the former line would fit anything. So it must also still be sharp enough to
 * tell itself from the present one: a counter that stayed on that must not fit it by a wide margin.
 * A brief line at the former rate gets no such benefit of the doubt: withdrawing it by mistake
 * loses little.
 */
bool continuity_returns_to(const struct rate_bounds *former, const struct rate_bounds *present,
			   double wander, uint64_t mask, int64_t brief_ns,
			   const struct burst_interval *interval)
{
	struct rate_range old = rate_bounds_at(former, wander, present->last.latest_ns);
	struct rate_range shared = rate_overlap(present->rate, old);
	struct burst_interval stayed = rate_bounds_narrowest(present);
	int64_t since_ns = interval->latest_ns - stayed.latest_ns;
	struct rate_bounds offset = *present, blurred = *former;
	bool is_brief = shared.least <= shared.most &&
			present->last.latest_ns - former->last.latest_ns <= brief_ns;

	/* False replies are off by a constant, so their line has the former rate, however blurred.
	 */
	if (shared.least <= shared.most)
		offset.rate = shared;
	blurred.rate = rate_widen(former->rate, (former->rate.most / former->rate.least - 1) / 2);
	stayed.ticks += (uint64_t)(int64_t)((double)since_ns / rate_middle(offset.rate));
	stayed.earliest_ns += since_ns;
	stayed.latest_ns += since_ns;
	return rate_bounds_fit(*former, wander, mask, *interval) &&
	       is_well_within_wrap(former, wander, mask, *interval) &&
	       !rate_bounds_fit(offset, wander, mask, *interval) &&
	       (is_brief || !rate_bounds_fit(blurred, WANDER_MARGIN * wander, mask, stayed));
}
