/* Brings together the records that share a key, with only a small part of them in memory. */
#pragma once

#include "spool.h"

#define JOIN_PART_BITS 5

struct join {
	struct spool parts[1 << JOIN_PART_BITS];
};

/* A record starts with its uint64_t key. */
void join_start(struct join *join, size_t record_size);
void join_clear(struct join *join);

static inline uint64_t join_scatter(uint64_t key)
{
	return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The place for a record with this key. */
static inline void *join_add(struct join *join, uint64_t key)
{
	return spool_add(&join->parts[join_scatter(key) >> (64 - JOIN_PART_BITS)]);
}

/* Gives @take each key's records, in the order in which they were added, and clears the join. */
void join_drain(struct join *join, void (*take)(void *context, void *records, size_t count),
		void *context);
