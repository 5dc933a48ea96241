/*
 * Nanoseconds per tick in 64 bits, and the one multiplication that every conversion uses.
 *
 * The low six bits of a slope are an exponent k, and the rest m stand for m * 2^(k - 64). One word
 * therefore covers every rate from 1 Hz up, and applying it is a shift and a multiply. Its fraction
 * has at most 52 bits, which is as many as AVX-512 can multiply at once.
 */
#pragma once

#include "lib/base/util.h"

/* The vector paths shift right by 32 - k. */
#define SLOPE_MAX_SHIFT 32u
#define SLOPE_FRACTION_BITS 52u

static inline unsigned int slope_shift(uint64_t slope)
{
	return (unsigned int)(slope & 63);
}

static inline uint64_t slope_mantissa(uint64_t slope)
{
	return slope & ~UINT64_C(63);
}

/* Rounds down. Exact as long as the result is under 2^62 ns. */
static inline uint64_t slope_apply(uint64_t slope, uint64_t ticks)
{
	return (uint64_t)(((uint128_t)(ticks << slope_shift(slope)) * slope_mantissa(slope)) >> 64);
}

/* Rounded up, so that applying it to @ticks gives exactly @ns for up to a year and 2^52 ticks. */
static inline uint64_t slope_from_ratio(uint64_t ns, uint64_t ticks)
{
	uint64_t whole = ticks ? (ns + ns / 1024) / ticks : UINT64_MAX;
	unsigned int shift = whole ? 64 - (unsigned int)__builtin_clzll(whole) : 0;
	unsigned int unused_bits = shift < 6 ? 64 - SLOPE_FRACTION_BITS - shift : 6;
	uint64_t largest = UINT64_MAX >> unused_bits;
	uint128_t units;

	if (!ticks || shift > SLOPE_MAX_SHIFT)
		return slope_mantissa(UINT64_MAX) | SLOPE_MAX_SHIFT;
	units = (((uint128_t)ns << (64 - shift - unused_bits)) + ticks - 1) / ticks;
	return (units > largest ? largest : (uint64_t)units) << unused_bits | shift;
}

/* For estimates; @ns_per_tick must lie between 2^-10 and 2^31. */
static inline uint64_t slope_from_double(double ns_per_tick)
{
	uint64_t ticks = UINT64_C(1) << (ns_per_tick < 1024 ? 52 : 31);

	return slope_from_ratio((uint64_t)(ns_per_tick * (double)ticks), ticks);
}

static inline double slope_to_double(uint64_t slope)
{
	return (double)slope_mantissa(slope) * (double)(UINT64_C(1) << slope_shift(slope)) *
	       0x1p-64;
}

/* How many whole ticks pass in @ns, at most 2^62. */
static inline uint64_t slope_ticks_in(uint64_t slope, uint64_t ns)
{
	uint128_t ticks = ((uint128_t)ns << (64 - slope_shift(slope))) /
			  (slope_mantissa(slope) ? slope_mantissa(slope) : 1);

	return ticks >> 62 ? UINT64_C(1) << 62 : (uint64_t)ticks;
}
