/* A list of records that keeps all but its last block in a scratch file. If that file fails, the
 * program ends, as it does when memory runs out. */
#pragma once

#include <sys/types.h>

#include "list.h"

#define SPOOL_BLOCK_ITEMS 1024

/* Start it as all zero, but for the size of an item. */
struct spool {
	size_t item_size, count;
	LIST(off_t) stored; /* where each full block lies in the file */
	char *last, *loaded;
	size_t loaded_block;
};

void spool_start_block(struct spool *spool);

/* The place for one more item, to be filled before the next call. */
static inline void *spool_add(struct spool *spool)
{
	if (UNLIKELY(spool->count % SPOOL_BLOCK_ITEMS == 0))
		spool_start_block(spool);
	return spool->last + spool->count++ % SPOOL_BLOCK_ITEMS * spool->item_size;
}

/* Valid until the next call. It is quick for indexes in order. */
const void *spool_get(struct spool *spool, size_t index);
void spool_copy_all(const struct spool *spool, void *out);
void spool_clear(struct spool *spool);
