#include "step.h"

#include <math.h>

#include "lib/base/util.h"

#define LONGEST_GUESS_NS 20e3 /* a false guess of this size costs little */
#define LONGEST_ASSUMED_NS 1100 /* the usual steps go up to 1024 ns */
#define SHARP_BEAT_NS 20e3 /* a host that sleeps between reads does not keep time this well */
#define ODD_RATE_FACTORS (UINT64_C(1953125) * 9 * 7 * 13) /* 5^9, and as in 72, 168 or 26 MHz */
#define LEAST_SMOOTH_READINGS 8 /* fewer may all fall alike within their steps */
#define LEAST_HOP_TICKS 8 /* with less, any move is close to a multiple */
#define NARROW_MISS_SHARE 1024
#define LONGEST_HOP_NS 1e6 /* a value that stays for longer is a stall */

static uint64_t common_divisor(uint64_t divisor, uint64_t value)
{
	while (divisor > 1) {
		uint64_t rest = value % divisor;

		value = divisor;
		divisor = rest;
	}
	return divisor ? 1 : value;
}

/*
 * A scaled counter's steps are uneven (62, 63, 62 ticks) and share no factor. They show when it is
 * read faster than it moves: values repeat, and every move is close to a multiple of the least.
 * Returns that least move, or 0.
 */
static uint64_t find_hop(const struct timesync_reading *readings, size_t count, uint64_t mask,
			 double ns_per_tick)
{
	uint64_t hop = UINT64_MAX;
	size_t repeats = 0;

	for (size_t i = 1; i < count; i++) {
		uint64_t move = (readings[i].ticks - readings[i - 1].ticks) & mask;

		repeats += move == 0;
		hop = move ? MIN(hop, move) : hop;
	}
	if (repeats < 2 || repeats == count - 1 || (double)hop * ns_per_tick > LONGEST_HOP_NS)
		return 0;
	for (size_t i = 1; i < count; i++) {
		uint64_t move = (readings[i].ticks - readings[i - 1].ticks) & mask;

		if (move > mask / 2 || move % hop > move / hop)
			return 0;
	}
	return hop;
}

/* A step that is longer than the brackets puts a burst's readings off a straight line. */
static void note_roughness(struct step_window *window, const struct timesync_reading *readings,
			   size_t count, uint64_t mask, double ns_per_tick)
{
	double from_ns = -INFINITY, to_ns = INFINITY;

	for (size_t i = 0; i < count; i++) {
		double ticks_ns =
			(double)((readings[i].ticks - readings[0].ticks) & mask) * ns_per_tick;
		double before_ns = (double)(readings[i].before_ns - readings[0].before_ns);
		double after_ns = (double)(readings[i].after_ns - readings[0].before_ns);

		from_ns = MAX(from_ns, before_ns - ticks_ns - ns_per_tick);
		to_ns = MIN(to_ns, after_ns - ticks_ns);
		window->widest_ns = MAX(window->widest_ns, after_ns - before_ns);
	}
	window->has_bursts |= count > 1;
	window->is_rough |= count < LEAST_SMOOTH_READINGS || from_ns > to_ns ||
			    readings[0].ticks == readings[count - 1].ticks;
}

/* Whether the counter both stands still and moves by many ticks at once within a burst. */
static bool shows_leap(const struct timesync_reading *readings, size_t count, uint64_t mask)
{
	bool has_stood = false, has_leapt = false;

	for (size_t i = 1; i < count; i++) {
		uint64_t move = (readings[i].ticks - readings[i - 1].ticks) & mask;

		has_stood |= move == 0;
		has_leapt |= move >= LEAST_HOP_TICKS;
	}
	return has_stood && has_leapt;
}

/* Resyncs on a beat give moves that are all but multiples. A false value is seldom that close. */
static bool is_narrowly_missed(uint64_t divisor, const uint64_t *moves, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t rest = moves[i] % divisor;

		if (rest && MIN(rest, divisor - rest) <= divisor / NARROW_MISS_SHARE)
			return true;
	}
	return false;
}

/* A false value spoils two moves, so a large divisor counts even if a few moves lack it. */
static uint64_t divisor_of_most(const struct step_window *window)
{
	const size_t run = 3, count = MIN(window->moves, WINDOW_MOVES);
	const uint64_t *moves = window->first_moves;
	uint64_t best = MAX(window->tick_divisor, 1);
	size_t most_votes = count * 5 / 8;

	if (best >= LEAST_HOP_TICKS || count <= run)
		return best;
	for (size_t i = 0; i + run <= count; i++) {
		uint64_t divisor = 0;
		size_t votes = 0;

		for (size_t j = i; j < i + run; j++)
			divisor = common_divisor(divisor, moves[j]);
		for (size_t j = 0; divisor >= 2 * LEAST_HOP_TICKS && j < count; j++)
			votes += moves[j] % divisor == 0;
		if (votes > most_votes && !is_narrowly_missed(divisor, moves, count)) {
			most_votes = votes;
			best = divisor;
		}
	}
	return best;
}

static bool beat_is_sharp(const struct step_window *window)
{
	return window->repeats >= SURE_MOVES &&
	       window->beat_jitter_ns <= MIN(2 * window->widest_ns + 1, SHARP_BEAT_NS);
}

/* Single readings at a sharp beat move by multiples of it when some are lost. That is no step. */
static bool is_one_beat(const struct step_window *window, double ns)
{
	return !window->has_bursts && !window->has_slipped && beat_is_sharp(window) &&
	       fabs(ns - window->beat_ns) <= MIN(SHARP_BEAT_NS, ns / 1000);
}

static uint64_t window_step(const struct step_window *window, double ns_per_tick)
{
	uint64_t divisor = divisor_of_most(window), hop = window->least_hop_ticks;

	/* Readings that were taken on a grid of times lie on a grid of ticks anyway. */
	if (2 * (double)window->time_divisor_ns >= (double)divisor * ns_per_tick ||
	    is_one_beat(window, (double)divisor * ns_per_tick) ||
	    (!window->is_rough && 2 * window->widest_ns < (double)divisor * ns_per_tick))
		divisor = 1;
	/* One for the longer steps, and one because the value shown is rounded down. */
	return hop >= LEAST_HOP_TICKS && hop > window->tick_divisor ? hop + 2 : divisor;
}

/*
 * A counter that moves in steps gains and loses against the time between two readings. If its moves
 * keep to their times, the beat of the readings explains their common factor as well as a step.
 */
static bool may_be_beat(const struct step_window *window, uint64_t step, double ns_per_tick)
{
	const size_t count = MIN(window->moves, WINDOW_MOVES);
	const double step_ns = (double)step * ns_per_tick;
	size_t misses = 0;

	for (size_t i = 0; i < count; i++)
		misses += fabs((double)window->first_moves[i] * ns_per_tick -
			       (double)window->first_intervals_ns[i]) > step_ns / 8;
	return step > 1 && step_ns > LONGEST_GUESS_NS && 4 * misses <= count;
}

static void note_move(struct step_finder *finder, const struct timesync_reading *reading,
		      uint64_t mask)
{
	const struct timesync_reading *previous = &finder->previous;
	uint64_t ticks = reading->ticks & mask;

	if (ticks == 0 || ticks == mask)
		return;
	finder->window.has_slipped |= ticks == previous->ticks;
	/* A step need not divide the wrap, so moves across one do not count. */
	if (previous->ticks && ticks > previous->ticks) {
		struct step_window *window = &finder->window;
		uint64_t move = ticks - previous->ticks;
		uint64_t interval_ns = (uint64_t)reading->after_ns - (uint64_t)previous->after_ns;

		window->tick_divisor = common_divisor(window->tick_divisor, move);
		window->time_divisor_ns = common_divisor(window->time_divisor_ns, interval_ns);
		window->least_move = window->least_move ? MIN(window->least_move, move) : move;
		if (window->moves < WINDOW_MOVES) {
			window->first_moves[window->moves] = move;
			window->first_intervals_ns[window->moves] = interval_ns;
		}
		/* A steady beat of bursts repeats one move, which proves nothing. */
		if (move != finder->previous_move) {
			window->moves++;
			window->has_slipped |= move == 2 * finder->previous_move &&
					       interval_ns / 3 < finder->previous_interval_ns / 2;
		} else {
			window->repeats++;
			window->beat_ns = (double)interval_ns;
			window->beat_jitter_ns = MAX(
				window->beat_jitter_ns,
				fabs((double)interval_ns - (double)finder->previous_interval_ns));
		}
		finder->previous_move = move;
		finder->previous_interval_ns = interval_ns;
	}
	finder->previous =
		(struct timesync_reading){ reading->before_ns, ticks, reading->after_ns };
}

/* The part of @value that is made of the factors that clock rates have. */
static uint64_t round_part(uint64_t value)
{
	return (value & -value) * common_divisor(value, ODD_RATE_FACTORS);
}

/*
 * Until its moves differ, a counter with a long step reads like one that sets the beat itself. So
 * round numbers are taken for a step, unless the times are as round or the beat is too sharp.
 */
static uint64_t step_behind_beat(const struct step_finder *finder, double ns_per_tick)
{
	const struct step_window *window = &finder->window;
	uint64_t ticks = finder->previous.ticks, move = window->tick_divisor;
	uint64_t step =
		move ? MAX(round_part(move), common_divisor(move, ticks)) : round_part(ticks);
	bool is_grid = window->time_divisor_ns && 2 * (double)round_part(window->time_divisor_ns) >=
							  (double)step * ns_per_tick;

	/* Brackets with no width are times of arrival, which a step must not explain away. */
	if (beat_is_sharp(window) || is_grid || window->widest_ns == 0)
		return 1;
	return (uint64_t)MIN((double)step, STEP_LONGEST_USUAL_NS / ns_per_tick);
}

/* The largest step that the readings so far allow. A factor that they share by chance soon goes. */
static uint64_t first_guess(struct step_finder *finder, const struct timesync_reading *readings,
			    size_t count, double ns_per_tick)
{
	const struct timesync_reading *middle = &readings[count / 2], *last = &readings[count - 1];
	const struct step_window *window = &finder->window;
	uint64_t step = window_step(window, ns_per_tick), divisor = window->tick_divisor;
	uint64_t usual = (uint64_t)(LONGEST_ASSUMED_NS / ns_per_tick);
	bool has_held = count > 2 &&
			(middle->ticks == readings[0].ticks || middle->ticks == last->ticks) &&
			(double)last->before_ns - (double)readings[0].after_ns > 8 * ns_per_tick;

	if (step > 1 && (has_held || (double)step * ns_per_tick <= LONGEST_GUESS_NS))
		return step;
	if (step > 1 && (step < window->least_move || window->has_leapt)) {
		finder->is_assumed =
			window->moves < SURE_MOVES || may_be_beat(window, step, ns_per_tick);
		return step;
	}
	if (count >= LEAST_SMOOTH_READINGS)
		return 1;
	step = divisor == window->least_move ? step_behind_beat(finder, ns_per_tick) : 1;
	/* The first few single readings cannot show a step, so allow for the usual ones. */
	if (window->moves < SURE_MOVES && (!divisor || window->time_divisor_ns % 1000))
		step = MAX(step, divisor ? MIN(divisor, usual) : usual);
	finder->is_assumed = step > 1;
	return MAX(step, 1);
}

uint64_t step_finder_feed(struct step_finder *finder, const struct timesync_reading *readings,
			  size_t count, uint64_t mask, double ns_per_tick)
{
	uint64_t hop = find_hop(readings, count, mask, ns_per_tick), step = 1, shown = 1;

	if (hop && (!finder->window.least_hop_ticks || hop < finder->window.least_hop_ticks))
		finder->window.least_hop_ticks = hop;
	finder->is_assumed = false;
	note_roughness(&finder->window, readings, count, mask, ns_per_tick);
	finder->window.has_leapt |= shows_leap(readings, count, mask);
	for (size_t i = 0; i < count; i++)
		note_move(finder, &readings[i], mask);

	if (finder->window.moves >= WINDOW_MOVES) {
		struct window_verdict *verdict =
			&finder->verdicts[finder->windows_done++ % STEP_WINDOWS];

		verdict->step = window_step(&finder->window, ns_per_tick);
		verdict->is_shown = !may_be_beat(&finder->window, verdict->step, ns_per_tick);
		finder->window = (struct step_window){ 0 };
	}
	if (!finder->windows_done)
		return first_guess(finder, readings, count, ns_per_tick);
	/* One false value spoils its window, so the largest of several counts. */
	for (size_t i = 0; i < STEP_WINDOWS; i++) {
		step = MAX(step, finder->verdicts[i].step);
		shown = MAX(shown, finder->verdicts[i].is_shown ? finder->verdicts[i].step : 1);
	}
	finder->is_assumed = step > shown;
	return step;
}
