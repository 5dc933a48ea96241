/* NEON, which every AArch64 processor has. */
#include "vector_window.h"

#if defined(__aarch64__)
#include <arm_neon.h>

enum vector_unit vector_best_unit(void)
{
	return VECTOR_32_BIT;
}

size_t vector_convert(enum vector_unit unit, const struct line *line, const uint64_t *ticks,
		      int64_t *ns, size_t count, bool bypass_cache)
{
	const struct window window = window_around(line, ticks[0]);
	const uint64x2_t start = vdupq_n_u64(window.start_ticks);
	const uint32x4_t last = vreinterpretq_u32_u64(vdupq_n_u64(window.last_offset));
	const uint64x2_t carry_low = vdupq_n_u64((uint32_t)window.carry);
	const uint64x2_t carry_high = vdupq_n_u64(window.carry >> 32);
	const int64x2_t shift = vdupq_n_s64(-(int64_t)window.final_shift);
	const int64x2_t start_ns = vdupq_n_s64(window.start_ns);
	size_t done = 0;

	for (; done + VECTOR_BLOCK <= count; done += VECTOR_BLOCK) {
		uint64x2_t offsets[VECTOR_BLOCK / 2];
		uint32x4_t most = last;

		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
			offsets[i] = vsubq_u64(vld1q_u64(ticks + done + 2 * i), start);
			most = vmaxq_u32(most, vreinterpretq_u32_u64(offsets[i]));
		}
		if (vmaxvq_u32(veorq_u32(most, last)))
			break;
		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
			uint32x2_t offset = vmovn_u64(offsets[i]);
			uint64x2_t low = vmlal_n_u32(carry_low, offset, (uint32_t)window.slope);
			uint64x2_t high =
				vmlal_n_u32(carry_high, offset, (uint32_t)(window.slope >> 32));
			uint64x2_t elapsed = vshlq_u64(vsraq_n_u64(high, low, 32), shift);

			vst1q_s64(ns + done + 2 * i,
				  vaddq_s64(start_ns, vreinterpretq_s64_u64(elapsed)));
		}
	}
	return done;
}
#endif
