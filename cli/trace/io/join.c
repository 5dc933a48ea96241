#include "join.h"

#include <string.h>

#include "cli/io/byte_buffer.h"

#define NONE UINT32_MAX

/* One part of a join in memory. Records of one key form a chain. */
struct part {
	char *records;
	size_t record_size;
	uint32_t count;
	uint32_t *next, *firsts;
	unsigned int slot_bits;
};

void join_start(struct join *join, size_t record_size)
{
	for (size_t i = 0; i < ARRAY_SIZE(join->parts); i++)
		join->parts[i] = (struct spool){ .item_size = record_size };
}

void join_clear(struct join *join)
{
	for (size_t i = 0; i < ARRAY_SIZE(join->parts); i++)
		spool_clear(&join->parts[i]);
}

static uint64_t key_at(const struct part *part, uint32_t index)
{
	uint64_t key;

	memcpy(&key, part->records + index * part->record_size, sizeof(key));
	return key;
}

static uint32_t *first_with_key_of(const struct part *part, uint32_t index)
{
	uint64_t key = key_at(part, index), mask = (UINT64_C(1) << part->slot_bits) - 1;
	uint64_t slot = join_scatter(key) << JOIN_PART_BITS >> (64 - part->slot_bits);

	while (part->firsts[slot] != NONE && key_at(part, part->firsts[slot]) != key)
		slot = (slot + 1) & mask;
	return &part->firsts[slot];
}

static void load(struct part *part, const struct spool *spool)
{
	part->record_size = spool->item_size;
	part->count = (uint32_t)spool->count;
	for (part->slot_bits = 1; (size_t)1 << part->slot_bits < 2 * spool->count;)
		part->slot_bits++;
	part->records = must_resize(part->records, spool->count, spool->item_size);
	part->next = must_resize(part->next, spool->count, sizeof(*part->next));
	part->firsts = must_resize(part->firsts, (size_t)1 << part->slot_bits, sizeof(uint32_t));
	memset(part->firsts, 0xff, sizeof(uint32_t) << part->slot_bits);
	spool_copy_all(spool, part->records);
	for (uint32_t i = part->count; i--;) {
		uint32_t *first = first_with_key_of(part, i);

		part->next[i] = *first;
		*first = i;
	}
}

void join_drain(struct join *join, void (*take)(void *context, void *records, size_t count),
		void *context)
{
	struct byte_buffer group = { 0 };
	struct part part = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(join->parts); i++) {
		load(&part, &join->parts[i]);
		spool_clear(&join->parts[i]);
		for (uint32_t first = 0; first < part.count; first++) {
			size_t count = 0;

			group.length = 0;
			/* A record that has been given points to itself. */
			for (uint32_t at = first, next; at != NONE && part.next[at] != at;
			     at = next) {
				byte_buffer_append(&group, part.records + at * part.record_size,
						   part.record_size);
				next = part.next[at];
				part.next[at] = at;
				count++;
			}
			if (count)
				take(context, group.bytes, count);
		}
	}
	free(group.bytes);
	free(part.records);
	free(part.next);
	free(part.firsts);
}
