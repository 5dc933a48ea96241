/*
 * The arithmetic from a stamp to ticks, all in integers. A stamp is first a count of quanta: ticks,
 * or picoseconds if its unit is one of time. An epoch's rate then makes it a count of parts, of
 * which a whole number make a tick, so that nothing is rounded before the end.
 */
#pragma once

#include "timesync.h"
#include "lib/base/decimal.h"

/* A struct timesync_stamp_form, checked and in quanta. */
struct stamp_form {
	int unit_exponent; /* a unit has 10 to this power of quanta; 0 only for ticks */
	unsigned int bits; /* 0 unless given, as is @wrap */
	int128_t offset, wrap, step;
	int64_t hidden_step; /* with no @step, the largest that the times so far allow; else 0 */
};

/* The counter, as one epoch had it. */
struct stamp_counter {
	double nominal_hz;
	int128_t wrap_ticks; /* 0 if it does not wrap */
	bool counts_from_zero; /* its extended ticks leave out wraps from before the epoch, and add
				  none */
};

/* A form at one epoch's rate. All is in parts. */
struct stamp_scale {
	int128_t per_quantum, per_tick;
	int128_t offset;
	int128_t own_wrap; /* where the form says that the stamp returns to 0; or 0 */
	int128_t rounding;
	int128_t counter_wrap;
	int128_t zero; /* the stamp that the counter's zero gives, if the stamp wraps */
	int128_t period; /* between two places that one stamp can stand for; or 0 */
	bool is_capped; /* a stamp past the counter's wrap has all the wraps that there were */
};

static inline struct decimal decimal_from_public(struct timesync_decimal number)
{
	return (struct decimal){ number.digits, number.exponent, number.is_negative };
}

int stamp_form_read(const struct timesync_stamp_form *given, struct stamp_form *out);

/* -EDOM for a fraction of a tick, -ERANGE for a stamp that is far too large. */
int stamp_quanta(const struct stamp_form *form, struct decimal stamp, int128_t *out);

/* Makes the hidden step one that divides @quanta too. Returns whether it changed. */
bool stamp_narrow_step(struct stamp_form *form, int128_t quanta);

/* How far the count may be from what a stamp says whose last digit has this exponent. */
int128_t stamp_margin_quanta(const struct stamp_form *form, int exponent);

/* -ENOLINK if the stamp and the counter have wraps of which neither is a multiple of the other. */
int stamp_scale_make(const struct stamp_form *form, const struct stamp_counter *counter,
		     struct stamp_scale *out);

/* A time that is rounded up may show the wrap itself, and is given a millisecond for that. */
static inline bool stamp_is_possible(const struct stamp_scale *scale, int128_t parts)
{
	return !scale->own_wrap || parts < scale->own_wrap + scale->rounding;
}

/* The least count of parts, from @least_ticks on, that a stamp of @parts can stand for. */
bool stamp_first_match(const struct stamp_scale *scale, int128_t parts, int128_t least_ticks,
		       int128_t *out);

/* Rounds to the nearest. Any count that is no tick gives a negative result. */
static inline int128_t stamp_ticks(const struct stamp_scale *scale, int128_t parts)
{
	if (scale->per_tick == 1)
		return parts;
	parts += scale->per_tick / 2;
	if (parts == (uint64_t)parts)
		return (uint64_t)parts / (uint64_t)scale->per_tick;
	return parts < 0 ? -1 : (int128_t)((uint128_t)parts / (uint64_t)scale->per_tick);
}
