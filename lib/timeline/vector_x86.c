/* AVX-512 IFMA and AVX2, picked at run time. */
#include "vector_window.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 __attribute__((always_inline)) static inline size_t convert_blocks(const struct window *window,
									const uint64_t *ticks,
									int64_t *ns, size_t count,
									bool bypass_cache)
{
	const __m256i minus_start = _mm256_set1_epi64x((long long)-window->start_ticks);
	const __m256i last = _mm256_set1_epi64x(window->last_offset);
	const __m256i slope_low = _mm256_set1_epi64x((uint32_t)window->slope);
	const __m256i slope_high = _mm256_set1_epi64x((long long)(window->slope >> 32));
	const __m256i carry_low = _mm256_set1_epi64x((uint32_t)window->carry);
	const __m256i carry_high = _mm256_set1_epi64x((long long)(window->carry >> 32));
	const __m256i shift = _mm256_set1_epi64x(window->final_shift);
	const __m256i start_ns = _mm256_set1_epi64x(window->start_ns);
	size_t done = 0;

	for (; done + VECTOR_BLOCK <= count; done += VECTOR_BLOCK) {
		__m256i offsets[VECTOR_BLOCK / 4], most = last;

		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
			offsets[i] = _mm256_add_epi64(
				minus_start,
				_mm256_loadu_si256((const __m256i *)(ticks + done) + i));
			most = _mm256_max_epu32(most, offsets[i]);
		}
		if (!_mm256_testc_si256(_mm256_cmpeq_epi32(most, last), _mm256_set1_epi32(-1)))
			break;
		for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
			__m256i low = _mm256_add_epi64(_mm256_mul_epu32(offsets[i], slope_low),
						       carry_low);
			__m256i high = _mm256_add_epi64(_mm256_mul_epu32(offsets[i], slope_high),
							carry_high);
			__m256i sum = _mm256_add_epi64(high, _mm256_srli_epi64(low, 32));
			__m256i time = _mm256_add_epi64(start_ns, _mm256_srlv_epi64(sum, shift));

			if (bypass_cache)
				_mm256_stream_si256((__m256i *)(ns + done) + i, time);
			else
				_mm256_storeu_si256((__m256i *)(ns + done) + i, time);
		}
	}
	return done;
}

AVX2 static size_t convert_avx2(const struct line *line, const uint64_t *ticks, int64_t *ns,
				size_t count, bool bypass_cache)
{
	struct window window = window_around(line, ticks[0]);
	size_t done = 0;

	/* Stores that straddle cache lines are slow, and those that bypass it must be aligned. */
	for (; done < count && (uintptr_t)(ns + done) % sizeof(__m256i); done++) {
		if (done == VECTOR_BLOCK || !line_covers(line, ticks[done]))
			return done;
		ns[done] = line_time_ns(line, ticks[done]);
	}
	if (bypass_cache)
		return done + convert_blocks(&window, ticks + done, ns + done, count - done, true);
	return done + convert_blocks(&window, ticks + done, ns + done, count - done, false);
}

/* GCC 8 lacks _mm256_loadu2_m128i(). */
AVX2 static inline __m256i load_halves(const void *high, const void *low)
{
	return _mm256_set_m128i(_mm_loadu_si128(high), _mm_loadu_si128(low));
}

#define LINE_OFFSET(field) offsetof(struct cache_entry, placement.segment.line.field)
static_assert(LINE_OFFSET(first_ticks) == sizeof(uint64_t), "it is loaded with the key");

/* Turns two adjacent fields of four entries into one vector for each field. */
AVX2 static inline void load_fields(const struct cache_entry *const *entries, size_t offset,
				    __m256i *first, __m256i *second)
{
	__m256i even =
		load_halves((const char *)entries[2] + offset, (const char *)entries[0] + offset);
	__m256i odd =
		load_halves((const char *)entries[3] + offset, (const char *)entries[1] + offset);

	*first = _mm256_unpacklo_epi64(even, odd);
	*second = _mm256_unpackhi_epi64(even, odd);
}

AVX2 static size_t convert_by_cache(struct segment_cache *cache, const struct cache_lookup lookup,
				    const uint64_t *ticks, int64_t *ns, size_t count)
{
	const __m256i wanted_key = _mm256_set1_epi64x((long long)lookup.key);
	const __m256i shift_bits = _mm256_set1_epi64x(63);
	size_t done = 0;

	for (; done + VECTOR_CACHE_BLOCK <= count; done += VECTOR_CACHE_BLOCK) {
		__m256i value = _mm256_loadu_si256((const __m256i *)(ticks + done));
		__m256i first, tick_count, origin, origin_ns, slope, key, shift, sum;
		const struct cache_entry *entries[VECTOR_CACHE_BLOCK];

		for (size_t i = 0; i < VECTOR_CACHE_BLOCK; i++)
			entries[i] = segment_cache_bucket(cache, &lookup, ticks[done + i]);
		load_fields(entries, 0, &key, &first);
		load_fields(entries, LINE_OFFSET(tick_count), &tick_count, &origin);
		load_fields(entries, LINE_OFFSET(origin_ns), &origin_ns, &slope);
		tick_count = _mm256_and_si256(tick_count, _mm256_cmpeq_epi64(key, wanted_key));

		/* With both distances under 2^32, a signed comparison will do. */
		first = _mm256_sub_epi64(value, first);
		value = _mm256_sub_epi64(value, origin);
		if (!_mm256_testc_si256(
			    _mm256_srli_epi64(_mm256_cmpgt_epi64(tick_count, first), 32),
			    _mm256_or_si256(_mm256_or_si256(first, value),
					    _mm256_set1_epi64x(UINT32_MAX))))
			break;

		shift = _mm256_sub_epi64(_mm256_set1_epi64x(SLOPE_MAX_SHIFT),
					 _mm256_and_si256(slope, shift_bits));
		sum = _mm256_srli_epi64(
			_mm256_mul_epu32(value, _mm256_andnot_si256(shift_bits, slope)), 32);
		sum = _mm256_add_epi64(sum, _mm256_mul_epu32(value, _mm256_srli_epi64(slope, 32)));
		_mm256_storeu_si256((__m256i *)(ns + done),
				    _mm256_add_epi64(origin_ns, _mm256_srlv_epi64(sum, shift)));
	}
	return done;
}

size_t vector_convert_by_cache(enum vector_unit unit, struct segment_cache *cache,
			       const struct cache_lookup *lookup, const uint64_t *ticks,
			       int64_t *ns, size_t count)
{
	return unit == VECTOR_NONE ? 0 : convert_by_cache(cache, *lookup, ticks, ns, count);
}

#define IFMA __attribute__((target("avx512f,avx512ifma")))
#define IFMA_LANES 8

/* A whole part and a fraction take one multiply-add each, and masks deal with both ends of a run.
 */
IFMA __attribute__((always_inline)) static inline size_t convert_lanes(const struct line *line,
								       const uint64_t *ticks,
								       int64_t *ns, size_t count,
								       bool bypass_cache)
{
	const uint128_t exact = (uint128_t)slope_mantissa(line->slope) << slope_shift(line->slope);
	const __m512i whole = _mm512_set1_epi64((long long)(exact >> 64));
	const __m512i fraction =
		_mm512_set1_epi64((long long)((uint64_t)exact >> (64 - SLOPE_FRACTION_BITS)));
	const __m512i first = _mm512_set1_epi64((long long)line->first_ticks);
	const __m512i tick_count = _mm512_set1_epi64((long long)line->tick_count);
	const __m512i origin = _mm512_set1_epi64((long long)line->origin_ticks);
	const __m512i origin_ns = _mm512_set1_epi64(line->origin_ns);
	/* The first round goes only as far as the next cache line of results. */
	size_t lanes = IFMA_LANES - (uintptr_t)ns / sizeof(*ns) % IFMA_LANES, done = 0;

	for (; done < count; lanes = IFMA_LANES) {
		__mmask8 wanted = (__mmask8)((1u << MIN(lanes, count - done)) - 1), covered;
		__m512i value = _mm512_maskz_loadu_epi64(wanted, ticks + done), elapsed;

		covered = _mm512_mask_cmplt_epu64_mask(wanted, _mm512_sub_epi64(value, first),
						       tick_count);
		lanes = (size_t)__builtin_ctz(~(unsigned int)covered);
		elapsed = _mm512_sub_epi64(value, origin);
		_mm512_mask_storeu_epi64(
			ns + done, (__mmask8)((1u << lanes) - 1),
			_mm512_madd52hi_epu64(_mm512_madd52lo_epu64(origin_ns, elapsed, whole),
					      elapsed, fraction));
		done += lanes;
		if (covered != wanted)
			break;

		for (; done + 2 * (size_t)IFMA_LANES <= count; done += 2 * (size_t)IFMA_LANES) {
			__m512i values[] = { _mm512_loadu_si512(ticks + done),
					     _mm512_loadu_si512(ticks + done + IFMA_LANES) };

			if (_mm512_cmpge_epu64_mask(
				    _mm512_max_epu64(_mm512_sub_epi64(values[0], first),
						     _mm512_sub_epi64(values[1], first)),
				    tick_count))
				break;
			for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
				elapsed = _mm512_sub_epi64(values[i], origin);
				value = _mm512_madd52hi_epu64(
					_mm512_madd52lo_epu64(origin_ns, elapsed, whole), elapsed,
					fraction);
				if (bypass_cache)
					_mm512_stream_si512((__m512i *)(ns + done) + i, value);
				else
					_mm512_storeu_si512((__m512i *)(ns + done) + i, value);
			}
		}
	}
	return done;
}

IFMA static size_t convert_ifma(const struct line *line, const uint64_t *ticks, int64_t *ns,
				size_t count, bool bypass_cache)
{
	return bypass_cache ? convert_lanes(line, ticks, ns, count, true) :
			      convert_lanes(line, ticks, ns, count, false);
}

/* Both factors and the whole part's product must fit 52 bits: a line of under 26 days, or so. */
static bool fits_ifma(const struct line *line)
{
	uint64_t furthest = line->first_ticks + line->tick_count - line->origin_ticks;

	return slope_shift(line->slope) <= SLOPE_MAX_SHIFT &&
	       !(furthest >> (SLOPE_FRACTION_BITS - slope_shift(line->slope)));
}

enum vector_unit vector_best_unit(void)
{
	if (__builtin_cpu_supports("avx512ifma"))
		return VECTOR_52_BIT;
	return __builtin_cpu_supports("avx2") ? VECTOR_32_BIT : VECTOR_NONE;
}

size_t vector_convert(enum vector_unit unit, const struct line *line, const uint64_t *ticks,
		      int64_t *ns, size_t count, bool bypass_cache)
{
	if (count < VECTOR_BLOCK || unit == VECTOR_NONE)
		return 0;
	bypass_cache &= (uintptr_t)ns % sizeof(*ns) == 0;
	if (unit == VECTOR_52_BIT && fits_ifma(line))
		return convert_ifma(line, ticks, ns, count, bypass_cache);
	return convert_avx2(line, ticks, ns, count, bypass_cache);
}
#endif
