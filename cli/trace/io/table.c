#include "table.h"

#include <string.h>

#include "cli/io/report.h"

#define FIRST_BUCKET_COUNT 64

struct trace_entry {
	struct trace_entry *next;
	uint32_t hash, key_length;
	char bytes[]; /* the value, then the key */
};

static struct trace_entry *entry_of(const void *value)
{
	return (struct trace_entry *)((char *)value - offsetof(struct trace_entry, bytes));
}

/* Both halves of the product, so that every bit reaches every other. */
static uint64_t mix(uint64_t value)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	unsigned __int128 product = (unsigned __int128)value * golden_ratio;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t trace_hash(uint64_t seed, const char *bytes, size_t length)
{
	uint64_t hash = mix(~seed) + length, word = 0;

	if (length < sizeof(word)) {
		for (size_t i = 0; i < length; i++)
			word = word << 8 | (unsigned char)bytes[i];
	} else {
		for (size_t at = 0; at + sizeof(word) < length; at += sizeof(word)) {
			memcpy(&word, bytes + at, sizeof(word));
			hash = mix(hash) ^ word;
		}
		memcpy(&word, bytes + length - sizeof(word), sizeof(word));
	}
	return mix(mix(hash) ^ word);
}

static struct trace_entry **bucket_of(const struct trace_table *table, uint32_t hash)
{
	return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_entry(struct trace_table *table, struct trace_entry *entry)
{
	struct trace_entry **bucket = bucket_of(table, entry->hash);

	entry->next = *bucket;
	*bucket = entry;
}

static void grow(struct trace_table *table)
{
	struct trace_table old = *table;

	table->bucket_count = old.bucket_count ? 2 * old.bucket_count : FIRST_BUCKET_COUNT;
	table->buckets = must_resize(NULL, table->bucket_count, sizeof(void *));
	memset(table->buckets, 0, table->bucket_count * sizeof(void *));
	for (size_t i = 0; i < old.bucket_count; i++) {
		for (struct trace_entry *entry = old.buckets[i], *next; entry; entry = next) {
			next = entry->next;
			link_entry(table, entry);
		}
	}
	free(old.buckets);
}

static void *find(const struct trace_table *table, uint32_t hash, const char *key, size_t length)
{
	for (struct trace_entry *entry = *bucket_of(table, hash); entry; entry = entry->next) {
		if (entry->hash == hash && entry->key_length == length &&
		    !memcmp(entry->bytes + table->value_size, key, length))
			return entry->bytes;
	}
	return NULL;
}

void *trace_table_find(const struct trace_table *table, const char *key, size_t length)
{
	return table->count ? find(table, (uint32_t)trace_hash(0, key, length), key, length) : NULL;
}

void *trace_table_get(struct trace_table *table, const char *key, size_t length)
{
	uint32_t hash = (uint32_t)trace_hash(0, key, length);
	struct trace_entry *entry;
	void *value;

	key = length ? key : "";
	if (table->count == table->bucket_count)
		grow(table);
	value = find(table, hash, key, length);
	if (value)
		return value;
	entry = must_resize(NULL, 1, sizeof(*entry) + table->value_size + length + 1);
	entry->hash = hash;
	entry->key_length = (uint32_t)length;
	memset(entry->bytes, 0, table->value_size);
	*(char *)mempcpy(entry->bytes + table->value_size, key, length) = '\0';
	link_entry(table, entry);
	table->count++;
	return entry->bytes;
}

const char *trace_table_key(const struct trace_table *table, const void *value, size_t *length)
{
	if (length)
		*length = entry_of(value)->key_length;
	return (const char *)value + table->value_size;
}

void *trace_table_next(const struct trace_table *table, const void *value)
{
	struct trace_entry *entry = value ? entry_of(value)->next : NULL;
	size_t bucket = value ? (entry_of(value)->hash & (table->bucket_count - 1)) + 1 : 0;

	while (!entry && bucket < table->bucket_count)
		entry = table->buckets[bucket++];
	return entry ? entry->bytes : NULL;
}

void trace_table_clear(struct trace_table *table)
{
	for (size_t i = 0; i < table->bucket_count; i++) {
		for (struct trace_entry *entry = table->buckets[i], *next; entry; entry = next) {
			next = entry->next;
			free(entry);
		}
	}
	free(table->buckets);
	*table = (struct trace_table){ .value_size = table->value_size };
}
