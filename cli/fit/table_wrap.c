#include "table_wrap.h"

#include <math.h>

#include "daemon/estimator/rate_bounds.h"

/* As far as an oscillator may be from its mean rate so far. */
#define MEAN_TOLERANCE 1e-3

/* A restart during a silence fits by chance, as often as the doubt is a share of a lap. */
#define SILENCE_GAPS 4
#define SILENCE_DOUBT_LAPS (1.0 / 32)

struct range {
	double least, most;
};

/* In ticks a nanosecond: what the readings so far show, within what the nominal rate allows. */
static struct range rate_so_far(const struct table_wrap *state, double nominal, double step)
{
	const double ticks = (double)(state->last.ticks - state->first.ticks);
	const double shortest_ns = (double)(state->last.before_ns - state->first.after_ns);
	const double longest_ns = (double)(state->last.after_ns - state->first.before_ns);
	const struct range wide = { nominal * (1 - MOST_RC_ERROR), nominal * (1 + MOST_RC_ERROR) };
	struct range rate = wide;

	if (shortest_ns > 0) {
		rate.least = MAX((ticks - step) / longest_ns * (1 - MEAN_TOLERANCE), wide.least);
		rate.most = MIN((ticks + step) / shortest_ns * (1 + MEAN_TOLERANCE), wide.most);
	}
	return rate.least <= rate.most ? rate : wide;
}

/* False if the count has to begin again. */
static bool count_on(const struct table_wrap *state, const struct table_options *options,
		     const struct timesync_reading *reading, uint64_t *ticks, bool *is_on_course)
{
	const struct timesync_reading *last = &state->last;
	const uint64_t wrap = options->wrap_ticks;
	const uint64_t rise = (reading->ticks + wrap - last->ticks % wrap) % wrap;
	const double step = (double)MAX(options->step_ticks, 1);
	const struct range rate = rate_so_far(state, options->hz / 1e9, step);
	const double shortest_ns = (double)MAX(reading->before_ns - last->after_ns, 0);
	const double longest_ns = (double)MAX(reading->after_ns - last->before_ns, 0);
	const struct range fits = { shortest_ns * rate.least - step,
				    longest_ns * rate.most + step };
	/* The nominal rate counts the laps, as far as the readings allow it. */
	const double likely =
		CLAMP(options->hz / 1e9, rate.least, rate.most) * (shortest_ns + longest_ns) / 2;
	const double laps = round((likely - (double)rise) / (double)wrap);
	const double moved = (double)rise + laps * (double)wrap;
	const double doubt =
		(longest_ns - shortest_ns + 2 * MEAN_TOLERANCE * longest_ns) * rate.most;
	const bool is_silence =
		longest_ns > SILENCE_GAPS * (double)state->longest_gap_ns && state->longest_gap_ns;

	*is_on_course = moved >= fits.least && moved <= fits.most;
	if (doubt >= (double)wrap * (is_silence ? SILENCE_DOUBT_LAPS : 1) ||
	    (double)last->ticks + moved >= 0x1p63)
		return false;
	*ticks = last->ticks + rise + (uint64_t)(int64_t)laps * wrap;
	return *ticks >= wrap;
}

bool table_wrap_add_laps(struct table_wrap *state, const struct table_options *options,
			 struct timesync_reading *reading)
{
	const bool has_begun = state->last.ticks != 0;
	bool is_on_course = false;
	uint64_t ticks = 0;
	const bool goes_on = has_begun && count_on(state, options, reading, &ticks, &is_on_course);

	reading->ticks = goes_on ? ticks : options->wrap_ticks + reading->ticks;
	if (has_begun)
		state->longest_gap_ns =
			MAX(state->longest_gap_ns, reading->after_ns - state->last.before_ns);
	state->last = *reading;
	if (!goes_on || !is_on_course)
		state->first = *reading;
	return has_begun && !goes_on;
}
