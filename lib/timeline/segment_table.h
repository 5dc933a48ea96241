/*
 * Finds the segment for ticks that come in no order, with one look-up and no search. Ticks fall
 * into buckets a little shorter than a resync period, so each bucket meets two segments at most.
 * A table is filled as it is used, and is kept with the timeline from one batch to the next.
 */
#pragma once

#include "locate.h"

/* An hour of knots, at up to two buckets each. */
#define SEGMENT_TABLE_BUCKETS 8192

/* As much of a segment as a batch needs, in one cache line. */
struct table_entry {
	struct line line;
	struct margins margins;
};

#define BUCKET_SIZE_BITS 7
static_assert(2 * sizeof(struct table_entry) == 1 << BUCKET_SIZE_BITS,
	      "buckets are found by a shift");

struct segment_table {
	struct table_entry buckets[SEGMENT_TABLE_BUCKETS][2];
	unsigned int bucket_shift; /* a bucket spans 2^(this + BUCKET_SIZE_BITS) ticks */
	uint64_t revision;
	uint64_t history_tag;
	struct query request;
	size_t used_count;
	uint16_t used[SEGMENT_TABLE_BUCKETS];
	bool is_used[SEGMENT_TABLE_BUCKETS];
};

/* The caller has the table to itself until it gives it back. NULL if memory is short. */
struct segment_table *segment_table_take(struct view *view, const struct query *request);
void segment_table_give_back(struct timeline *timeline, struct segment_table *table);

void segment_table_free(struct segment_table *table);

static inline size_t segment_table_offset(unsigned int bucket_shift, uint64_t ticks)
{
	return (ticks >> bucket_shift) & ((SEGMENT_TABLE_BUCKETS - 1) << BUCKET_SIZE_BITS);
}

/* The two entries for some ticks. The one used last comes first, so a stream mostly finds it there.
 */
static inline struct table_entry *segment_table_bucket(struct segment_table *table,
						       unsigned int bucket_shift, uint64_t ticks)
{
	return (void *)((char *)table->buckets + segment_table_offset(bucket_shift, ticks));
}

/* Both make the entry for the ticks the first of its bucket; this one only if the table has it. */
static inline void segment_table_promote(struct segment_table *table, uint64_t ticks)
{
	struct table_entry *bucket = segment_table_bucket(table, table->bucket_shift, ticks);
	struct table_entry second = bucket[1];

	if (!line_covers(&second.line, ticks))
		return;
	bucket[1] = bucket[0];
	bucket[0] = second;
}

void segment_table_add(struct segment_table *table, uint64_t ticks, const struct segment *segment);
