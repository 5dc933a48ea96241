/*
 * AVX2 and NEON multiply 32 by 32 bits. With d the ticks past the start of a window, s the slope
 * and c the fraction of a nanosecond that the line has gathered before the window, the scalar
 * product is
 *
 *   (d * s_high + c_high + ((d * s_low + c_low) >> 32)) >> (32 - shift)
 *
 * and no term of that can overflow 64 bits.
 */
#pragma once

#include "vector.h"

struct window {
	uint64_t start_ticks;
	uint32_t last_offset;
	uint64_t slope;
	uint64_t carry;
	unsigned int final_shift;
	int64_t start_ns;
};

static inline struct window window_around(const struct line *line, uint64_t ticks)
{
	/* Room for some disorder, and most of the window still lies ahead. */
	const uint64_t look_back = UINT64_C(1) << 28;
	uint64_t offset = ticks - line->first_ticks;
	uint64_t skipped = line->tick_count <= UINT32_MAX ? 0 : offset - MIN(offset, look_back);
	uint64_t start_ticks = line->first_ticks + skipped;
	unsigned int shift = slope_shift(line->slope);

	return (struct window){
		.start_ticks = start_ticks,
		.last_offset = (uint32_t)MIN(line->tick_count - skipped - 1, UINT32_MAX),
		.slope = slope_mantissa(line->slope),
		.carry = ((start_ticks - line->origin_ticks) * slope_mantissa(line->slope)) &
			 (UINT64_MAX >> shift),
		.final_shift = SLOPE_MAX_SHIFT - shift,
		.start_ns = line_time_ns(line, start_ticks),
	};
}
