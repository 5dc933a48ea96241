#include "spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "scratch.h"

/* All spools share one file, which is used from its start again once they are all cleared. */
static int file = -1;
static off_t file_end;
static size_t blocks_in_use;

static size_t block_size(const struct spool *spool)
{
	return SPOOL_BLOCK_ITEMS * spool->item_size;
}

void spool_start_block(struct spool *spool)
{
	size_t size = block_size(spool);

	if (!spool->last) {
		spool->last = must_resize(NULL, size, 1);
		return;
	}
	if (file < 0 && (file = scratch_open()) < 0)
		exit(EXIT_FAILURE);
	errno = ENOSPC; /* which a short write does not set */
	if (pwrite(file, spool->last, size, file_end) != (ssize_t)size)
		exit(scratch_failed());
	*LIST_ADD(&spool->stored) = file_end;
	file_end += (off_t)size;
	blocks_in_use++;
}

static void read_block(const struct spool *spool, size_t block, char *out)
{
	errno = EIO;
	if (pread(file, out, block_size(spool), spool->stored.items[block]) !=
	    (ssize_t)block_size(spool))
		exit(scratch_failed());
}

const void *spool_get(struct spool *spool, size_t index)
{
	size_t block = index / SPOOL_BLOCK_ITEMS;
	size_t offset = index % SPOOL_BLOCK_ITEMS * spool->item_size;

	if (block == spool->stored.count)
		return spool->last + offset;
	if (!spool->loaded || spool->loaded_block != block) {
		spool->loaded = must_resize(spool->loaded, block_size(spool), 1);
		spool->loaded_block = block;
		read_block(spool, block, spool->loaded);
	}
	return spool->loaded + offset;
}

void spool_copy_all(const struct spool *spool, void *out)
{
	size_t stored_size = spool->stored.count * block_size(spool);

	for (size_t i = 0; i < spool->stored.count; i++)
		read_block(spool, i, (char *)out + i * block_size(spool));
	if (spool->count)
		memcpy((char *)out + stored_size, spool->last,
		       spool->count * spool->item_size - stored_size);
}

void spool_clear(struct spool *spool)
{
	blocks_in_use -= spool->stored.count;
	if (blocks_in_use == 0)
		file_end = 0;
	free(spool->stored.items);
	free(spool->last);
	free(spool->loaded);
	*spool = (struct spool){ .item_size = spool->item_size };
}
