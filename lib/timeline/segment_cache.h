/*
 * The segments that one thread has used, of every device and query, found with no search. Ticks
 * fall into buckets a little shorter than a resync period, so a bucket meets two segments at most.
 * Where settles have crowded more into one, they are also kept in finer buckets.
 * An entry's key holds the page's revision, so whatever could change an answer also retires it.
 */
#pragma once

#include "segment.h"

struct cache_entry {
	uint64_t key;
	struct placement placement;
	uint64_t forward_slope; /* where the line runs backwards, from times to ticks */
} __attribute__((aligned(128)));

#define BUCKET_SIZE_BITS 8
/* Sixteen fine buckets span one of the others, and there are a quarter as many. */
#define FINE_SPAN_BITS 4
#define FINE_COUNT_BITS 2
static_assert(2 * sizeof(struct cache_entry) == 1 << BUCKET_SIZE_BITS,
	      "buckets are found by a shift");

struct segment_cache {
	size_t offset_mask;
	unsigned int further_hits;
	unsigned int misses;
	int64_t counting_since_ns;
	_Atomic uint64_t *taken; /* where a bit says that a thread has it */
	uint64_t taken_bit;
	struct cache_entry buckets_start[2]; /* as many as the mask reaches, then the fine ones */
};

/* What one call looks for. */
struct cache_lookup {
	uint64_t salt; /* stands for the handle, and for the query but its near time */
	uint64_t key; /* the salt plus the page's revision */
	unsigned int shift; /* a bucket spans 2^(this + BUCKET_SIZE_BITS) ticks */
	bool has_near;
	int64_t near_ns;
};

/* It holds nothing and is never written, so that a thread with no cache needs no test for that. */
extern struct segment_cache segment_cache_none __attribute__((visibility("hidden")));

/* The shift that suits the spacing of a timeline's knots. */
unsigned int segment_cache_shift(struct view *view);
/* May replace *@cache with a larger one. If none is left, it keeps nothing. */
void segment_cache_add(struct segment_cache **cache, const struct cache_lookup *lookup,
		       uint64_t ticks, const struct cache_entry *entry);
void segment_cache_give_back(struct segment_cache **cache);
/* Makes @entry the first of @bucket, as only that is found with no further branch. */
void segment_cache_promote(struct cache_entry *bucket, const struct cache_entry *entry);

static inline struct cache_entry *
segment_cache_bucket(struct segment_cache *cache, const struct cache_lookup *lookup, uint64_t ticks)
{
	size_t offset = ((ticks >> lookup->shift) + lookup->key) & cache->offset_mask;

	return (void *)((char *)cache + offsetof(struct segment_cache, buckets_start) + offset);
}

static inline struct cache_entry *segment_cache_fine_bucket(struct segment_cache *cache,
							    const struct cache_lookup *lookup,
							    uint64_t ticks)
{
	size_t offset = ((ticks << FINE_SPAN_BITS >> lookup->shift) + lookup->key) &
			cache->offset_mask & (cache->offset_mask >> FINE_COUNT_BITS);

	return (void *)((char *)cache + sizeof(*cache) + cache->offset_mask + offset);
}

static inline bool cache_entry_serves(const struct cache_entry *entry,
				      const struct cache_lookup *lookup, uint64_t ticks)
{
	return LIKELY(entry->key == lookup->key) &&
	       LIKELY(line_covers(&entry->placement.segment.line, ticks)) &&
	       (!lookup->has_near || (lookup->near_ns >= entry->placement.near_from_ns &&
				      lookup->near_ns <= entry->placement.near_to_ns));
}

/* For ticks that the first entry of their @bucket does not serve. NULL on a miss. */
static inline const struct cache_entry *
segment_cache_find_further(struct segment_cache *cache, const struct cache_lookup *lookup,
			   const struct cache_entry *bucket, uint64_t ticks)
{
	const struct cache_entry *entry = &bucket[1];
	uintptr_t fine = (uintptr_t)segment_cache_fine_bucket(cache, lookup, ticks);

	if (!cache->offset_mask)
		return NULL;
	/* No branches, as ticks in no order would make them unpredictable. */
	entry = (const void *)(fine +
			       (((uintptr_t)entry - fine) &
				-(uintptr_t)line_covers(&entry->placement.segment.line, ticks)));
	entry += !line_covers(&entry->placement.segment.line, ticks);
	return cache_entry_serves(entry, lookup, ticks) ? entry : NULL;
}

/* Call for each entry found further on. It is true often enough for a stream that has moved on, and
 * seldom for ticks in no order. */
static inline bool segment_cache_should_promote(struct segment_cache *cache)
{
	return UNLIKELY(++cache->further_hits % 32 == 0);
}

/* NULL on a miss. The result lasts until the cache is next used. */
static inline const struct cache_entry *
segment_cache_find(struct segment_cache *cache, const struct cache_lookup *lookup, uint64_t ticks)
{
	struct cache_entry *bucket = segment_cache_bucket(cache, lookup, ticks);
	const struct cache_entry *entry;

	if (LIKELY(cache_entry_serves(bucket, lookup, ticks)))
		return bucket;
	entry = segment_cache_find_further(cache, lookup, bucket, ticks);
	if (!entry || !segment_cache_should_promote(cache))
		return entry;
	segment_cache_promote(bucket, entry);
	return bucket;
}
