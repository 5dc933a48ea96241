#include "segment_cache.h"

#define SPACING_SAMPLE_KNOTS 4096
/* A thread starts small. The large size holds an hour of knots, at up to two buckets each. */
#define SMALL_BUCKETS 32
#define LARGE_BUCKETS 8192
/* It asks for that once misses take a thousandth of its time. */
#define MISSES_TO_GROW 128
#define GROW_WITHIN_NS (10 * NS_PER_MS)

#define CACHE_BYTES(buckets)                             \
	(offsetof(struct segment_cache, buckets_start) + \
	 (((buckets) + ((buckets) >> FINE_COUNT_BITS)) << BUCKET_SIZE_BITS))

/*
 * Static, so that taking one needs no lock and no system call, and costs memory only where it is
 * used. What an earlier thread left in one is still true.
 */
static char small_caches[1024][CACHE_BYTES(SMALL_BUCKETS)] __attribute__((aligned(128)));
static char large_caches[8][CACHE_BYTES(LARGE_BUCKETS)] __attribute__((aligned(128)));
static _Atomic uint64_t small_taken[ARRAY_SIZE(small_caches) / 64], large_taken;

struct segment_cache segment_cache_none;

unsigned int segment_cache_shift(struct view *view)
{
	uint64_t first = view_is_live(view) ? view->ring_first : view->oldest;
	uint64_t count = MIN(view->newest.stretch_offset, SPACING_SAMPLE_KNOTS);
	uint64_t spacing_ticks = slope_ticks_in(view->newest.raw_slope, NS_PER_S);
	struct knot earlier;
	int zeros;

	count = view->end > first ? MIN(count, view->end - first - 1) : 0;
	if (count && view_get(view, view->end - 1 - count, &earlier) == 0)
		spacing_ticks = (view->newest.ticks - earlier.ticks) / count;
	zeros = __builtin_clzll((spacing_ticks - spacing_ticks / 10) | 1);
	return (unsigned int)MAX(63 - zeros - BUCKET_SIZE_BITS, 0);
}

void segment_cache_give_back(struct segment_cache **cache)
{
	if ((*cache)->taken)
		*(*cache)->taken &= ~(*cache)->taken_bit;
	*cache = &segment_cache_none;
}

/* Leaves *@cache as it is if all @count of that size are taken. */
static void take(struct segment_cache **cache, char *caches, _Atomic uint64_t *taken, size_t count,
		 size_t buckets)
{
	for (size_t first = 0; first < count; first += 64, taken++) {
		uint64_t free_bits;

		while ((free_bits = ~*taken & counter_mask((unsigned int)MIN(count - first, 64)))) {
			size_t index = (size_t)__builtin_ctzll(free_bits);
			uint64_t bit = UINT64_C(1) << index;

			if (atomic_fetch_or(taken, bit) & bit)
				continue;
			segment_cache_give_back(cache);
			*cache = (void *)(caches + (first + index) * CACHE_BYTES(buckets));
			(*cache)->offset_mask = (buckets - 1) << BUCKET_SIZE_BITS;
			(*cache)->taken = taken;
			(*cache)->taken_bit = bit;
			return;
		}
	}
}

static bool misses_often(struct segment_cache *cache)
{
	int64_t since_ns = cache->counting_since_ns;

	if (cache->offset_mask >> BUCKET_SIZE_BITS >= SMALL_BUCKETS ||
	    cache->misses++ % MISSES_TO_GROW)
		return false;
	cache->counting_since_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
	return cache->counting_since_ns - since_ns <= GROW_WITHIN_NS;
}

void segment_cache_add(struct segment_cache **cache, const struct cache_lookup *lookup,
		       uint64_t ticks, const struct cache_entry *entry)
{
	struct cache_entry *bucket;

	if (*cache == &segment_cache_none)
		take(cache, (char *)small_caches, small_taken, ARRAY_SIZE(small_caches),
		     SMALL_BUCKETS);
	else if (misses_often(*cache))
		take(cache, (char *)large_caches, &large_taken, ARRAY_SIZE(large_caches),
		     LARGE_BUCKETS);
	if (*cache == &segment_cache_none)
		return;
	bucket = segment_cache_bucket(*cache, lookup, ticks);
	if (bucket[1].key == entry->key)
		segment_cache_promote(segment_cache_fine_bucket(*cache, lookup, ticks), entry);
	segment_cache_promote(bucket, entry);
}

void segment_cache_promote(struct cache_entry *bucket, const struct cache_entry *entry)
{
	const struct cache_entry first = *entry;

	bucket[1] = bucket[0];
	bucket[0] = first;
}
