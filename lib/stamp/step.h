/* The step from one stamp to the next, for streams and for lines that arrive together. */
#pragma once

#include <errno.h>
#include <limits.h>

#include "stamps.h"

/* How much older than the line above it a line may be, when two cores or an interrupt print. */
#define CROSSING_PER_S 100

/* A stamp as it would lie in the last one's epoch. */
struct step {
	int128_t parts; /* as it was written */
	int128_t wrap; /* 0 if it does not wrap, or states its wraps */
	int128_t length; /* from the last stamp */
	bool falls; /* the count does, by more than lines cross, so a reset may lie between them */
	bool is_possible; /* without a reset */
};

static inline int refuse(struct timesync_stamps *stamps, enum stamp_doubt doubt)
{
	stamps->doubt = doubt;
	return -EILSEQ;
}

/* Digits may hide a step, as in "2.401000". A last digit of 1, 3, 7 or 9 would show that they do
 * not. */
static inline int read_stamp(struct timesync_stamps *stamps, struct decimal stamp, int128_t *quanta)
{
	struct stamp_form *form = &stamps->source.form;
	int r = stamp_quanta(form, stamp, quanta);

	if (r == 0 && form->hidden_step && stamp.exponent != stamps->finest_exponent) {
		if (stamp_narrow_step(form, *quanta))
			stamps->last.margin_exponent = INT_MIN;
		if (stamp.digits % 2 && stamp.digits % 5)
			stamps->finest_exponent = stamp.exponent;
	}
	return r;
}

/* From a place to a stamp of @parts. One that lies past the counter's wrap states its wraps. */
static inline int128_t wrap_of(const struct stamp_place *place, int128_t parts)
{
	const struct stamp_scale *scale = &place->scale;

	if (scale->own_wrap)
		return scale->own_wrap;
	return MAX(parts, place->parts) < scale->counter_wrap ? scale->counter_wrap : 0;
}

static inline int128_t count_from_zero(const struct stamp_scale *scale, int128_t wrap,
				       int128_t parts)
{
	if (!wrap)
		return parts + scale->offset;
	return parts - scale->zero + (parts < scale->zero ? wrap : 0);
}

static inline struct step measure_step(const struct stamp_place *last, int128_t quanta,
				       bool allows_disorder)
{
	const struct stamp_scale *scale = &last->scale;
	struct step step = { .parts = quanta * scale->per_quantum, .is_possible = true };
	int128_t last_count, fall, crossing, slack;

	step.length = step.parts - last->parts;
	step.wrap = wrap_of(last, step.parts);
	last_count = count_from_zero(scale, step.wrap, last->parts);
	fall = last_count - count_from_zero(scale, step.wrap, step.parts);
	if (LIKELY(fall <= 0 && step.length >= 0 && (!step.wrap || step.length <= step.wrap / 2)))
		return step;

	crossing = (int128_t)(last->nominal_hz * (double)scale->per_tick / CROSSING_PER_S);
	step.falls = fall > MIN(crossing, last_count / 8);
	slack = allows_disorder ? step.wrap / 8 : MIN(step.wrap / 8, crossing);
	if (step.wrap && step.length < -slack)
		step.length += step.wrap;
	else if (step.wrap && step.length > step.wrap - slack)
		step.length -= step.wrap;
	step.is_possible = step.wrap || !step.falls;
	return step;
}

static inline bool is_long_jump(const struct step *step)
{
	return step->wrap && step->length > step->wrap / 2;
}

static inline int take_step(const struct timesync_stamps *stamps, const struct step *step,
			    struct stamp_place *place)
{
	int128_t extended = place->parts + place->shift + step->length;
	int r = stamp_is_possible(&place->scale, step->parts) ?
			stamp_move(&stamps->source, place, stamp_ticks(&place->scale, extended)) :
			-EDOM;

	if (r == 0) {
		place->parts = step->parts;
		place->shift = extended - step->parts;
	}
	return r;
}

static inline double parts_ns(const struct stamp_place *place, int128_t parts)
{
	return (double)parts / (double)place->scale.per_tick / place->nominal_hz * 1e9;
}
