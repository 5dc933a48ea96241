#include "scale.h"

#include <errno.h>

#define PICOSECOND_DIGITS 12
#define PS_PER_S INT64_C(1000000000000)
/* The usual ticks of a kernel divide this: 1, 2, 2.5, 4, 5 and 10 ms. */
#define LONGEST_HIDDEN_STEP (PS_PER_S / 50)
/* With these three, every product fits 126 bits. The first is 1200 years. */
#define MAX_QUANTA ((int128_t)1 << 75)
#define MAX_RATE_TICKS ((int128_t)1 << 48)
#define MAX_RATE_SECONDS ((int128_t)1 << 20)

static const uint64_t powers_of_ten[] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
};

#define MAX_POWER ((int)ARRAY_SIZE(powers_of_ten) - 1)

/* Digits below a picosecond are dropped. */
static inline int to_quanta(const struct stamp_form *form, struct decimal number, int128_t *out)
{
	int64_t power = (int64_t)number.exponent + form->unit_exponent;
	int128_t quanta = number.digits;

	if (LIKELY(power >= 0)) {
		if (power > MAX_POWER && quanta)
			return -ERANGE;
		quanta *= powers_of_ten[MIN(power, MAX_POWER)];
	}
	for (; power < 0 && quanta; power++) {
		if (quanta % 10 && !form->unit_exponent)
			return -EDOM;
		quanta /= 10;
	}
	*out = number.is_negative ? -quanta : quanta;
	return quanta < MAX_QUANTA ? 0 : -ERANGE;
}

int stamp_form_read(const struct timesync_stamp_form *given, struct stamp_form *out)
{
	struct stamp_form form = { .bits = given->bits };

	if (given->unit > TIMESYNC_UNIT_NS || given->bits > 64 || given->reserved)
		return -EINVAL;
	if (given->unit != TIMESYNC_UNIT_TICKS)
		form.unit_exponent = PICOSECOND_DIGITS - 3 * (int)(given->unit - TIMESYNC_UNIT_S);
	if (to_quanta(&form, decimal_from_public(given->offset), &form.offset) ||
	    to_quanta(&form, decimal_from_public(given->wrap), &form.wrap) ||
	    to_quanta(&form, decimal_from_public(given->step), &form.step) || form.wrap < 0 ||
	    form.step < 0 || (given->wrap.digits && !form.wrap))
		return -EINVAL;
	if (!form.unit_exponent && MAX(MAX(form.wrap, form.offset), -form.offset) > (int128_t)1
											    << 64)
		return -EINVAL;
	if (form.unit_exponent && !form.step)
		form.hidden_step = LONGEST_HIDDEN_STEP;
	*out = form;
	return 0;
}

int stamp_quanta(const struct stamp_form *form, struct decimal stamp, int128_t *out)
{
	return to_quanta(form, stamp, out);
}

static uint64_t common_divisor(uint64_t divisor, uint64_t rest)
{
	while (rest) {
		uint64_t remainder = divisor % rest;

		divisor = rest;
		rest = remainder;
	}
	return divisor;
}

bool stamp_narrow_step(struct stamp_form *form, int128_t quanta)
{
	uint64_t step = (uint64_t)form->hidden_step;
	uint64_t rest = (uint64_t)((uint128_t)MAX(quanta, -quanta) % step);

	form->hidden_step = (int64_t)common_divisor(step, rest);
	return rest;
}

int128_t stamp_margin_quanta(const struct stamp_form *form, int exponent)
{
	int128_t digit;

	if (!form->unit_exponent && exponent <= 0)
		return form->step;
	if (to_quanta(form, (struct decimal){ .digits = 1, .exponent = exponent }, &digit))
		return MAX_QUANTA;
	return form->step + MAX(MAX(digit, form->hidden_step), 1);
}

/* The simplest fraction that gives the rate, so that 32768 / 3 Hz is exact. Its continued fraction
 * comes from Euclid's algorithm. */
static bool rate_as_fraction(double hz, int128_t *ticks, int128_t *seconds)
{
	int128_t rest, divisor = (int128_t)1 << 72, ticks_before = 0, seconds_before = 1;

	if (!(hz >= 0x1p-20 && hz < 0x1p48))
		return false;
	rest = (int128_t)(hz * 0x1p72);
	*ticks = 1;
	*seconds = 0;
	do {
		int128_t term = rest / divisor, remainder = rest % divisor;
		int128_t next_ticks, next_seconds;

		if (term > MAX_RATE_TICKS)
			break;
		next_ticks = term * *ticks + ticks_before;
		next_seconds = term * *seconds + seconds_before;
		if (next_ticks > MAX_RATE_TICKS || next_seconds > MAX_RATE_SECONDS)
			break;
		ticks_before = *ticks;
		seconds_before = *seconds;
		*ticks = next_ticks;
		*seconds = next_seconds;
		rest = divisor;
		divisor = remainder;
	} while (divisor && (double)*ticks / (double)*seconds != hz);
	return *ticks && *seconds;
}

/* Small numbers divide faster. */
static void reduce(int128_t *numerator, int128_t *denominator)
{
	uint64_t divisor = common_divisor((uint64_t)*numerator, (uint64_t)*denominator);

	*numerator /= divisor;
	*denominator /= divisor;
}

/* The shorter of two wraps, of which either may be 0 for none; -1 unless it divides the longer. */
static int128_t common_wrap(int128_t a, int128_t b)
{
	if (!a || !b)
		return a + b;
	return a > 0 && MAX(a, b) % MIN(a, b) == 0 ? MIN(a, b) : -1;
}

int stamp_scale_make(const struct stamp_form *form, const struct stamp_counter *counter,
		     struct stamp_scale *out)
{
	struct stamp_scale scale = { .per_quantum = 1, .per_tick = 1 };
	int128_t wrap, bits_wrap;

	if (form->unit_exponent) {
		if (!rate_as_fraction(counter->nominal_hz, &scale.per_quantum, &scale.per_tick))
			return -ERANGE;
		scale.per_tick *= PS_PER_S;
		reduce(&scale.per_quantum, &scale.per_tick);
		scale.rounding = scale.per_quantum * (PS_PER_S / 1000);
	}
	scale.offset = form->offset * scale.per_quantum;
	wrap = form->wrap * scale.per_quantum;
	bits_wrap = form->bits % 64 ? scale.per_tick << form->bits : 0;
	/* A stamp never reaches a wrap that lies past the end of its bits. */
	scale.own_wrap = bits_wrap && wrap >= bits_wrap ? bits_wrap : common_wrap(wrap, bits_wrap);
	scale.counter_wrap = counter->wrap_ticks * scale.per_tick;
	scale.period = common_wrap(scale.own_wrap, scale.counter_wrap);
	wrap = scale.own_wrap ?: scale.counter_wrap;
	if (wrap > 0)
		scale.zero = (wrap - scale.offset % wrap) % wrap;
	scale.is_capped = counter->counts_from_zero && !scale.own_wrap && !scale.offset;
	*out = scale;
	return scale.period < 0 || (scale.period && scale.period < scale.per_tick) ? -ENOLINK : 0;
}

bool stamp_first_match(const struct stamp_scale *scale, int128_t parts, int128_t least_ticks,
		       int128_t *out)
{
	int128_t least, past;

	if (least_ticks > UINT64_MAX)
		return false;
	least = MAX(least_ticks, 0) * scale->per_tick - scale->per_tick / 2;
	*out = parts + scale->offset;
	if (!scale->period)
		return *out >= least;
	past = (*out - least) % scale->period;
	*out = least + past + (past < 0 ? scale->period : 0);
	return !scale->is_capped || parts < scale->counter_wrap || *out <= parts;
}
