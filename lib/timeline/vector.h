/* Converts many ticks at once, with exactly the bits that line_time_ns() gives. */
#pragma once

#include "segment_cache.h"

#define VECTOR_BLOCK 16
#define VECTOR_CACHE_BLOCK 4

/* By the width of their multiplier. A processor that has one has those before it too. */
enum vector_unit { VECTOR_NONE, VECTOR_32_BIT, VECTOR_52_BIT };

#if defined(__x86_64__) || defined(__aarch64__)
enum vector_unit vector_best_unit(void);

/*
 * Converts from the start while the ticks lie on the line, and returns how many that was. It may
 * stop a block early, or where they stray 2^32 apart. The line must cover ticks[0].
 * With @bypass_cache the results go straight to memory, and need vector_finish_bypass().
 */
size_t vector_convert(enum vector_unit unit, const struct line *line, const uint64_t *ticks,
		      int64_t *ns, size_t count, bool bypass_cache);
#else
#define vector_best_unit() VECTOR_NONE
#define vector_convert(...) 0
#endif

#if defined(__x86_64__)
/* Converts whole blocks from the start while each element lies on the first line of its bucket, and
 * within 2^32 ticks of that line's origin. Returns how many elements that was. It takes no near
 * time. */
size_t vector_convert_by_cache(enum vector_unit unit, struct segment_cache *cache,
			       const struct cache_lookup *lookup, const uint64_t *ticks,
			       int64_t *ns, size_t count);
#else
#define vector_convert_by_cache(...) 0
#endif

/* Orders results that bypassed the cache before whatever the thread writes next. */
static inline void vector_finish_bypass(void)
{
#if defined(__x86_64__)
	__builtin_ia32_sfence();
#endif
}
