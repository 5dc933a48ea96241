/* A hash table from bytes to a value of fixed size, for a trace's flows, categories and tracks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct trace_entry;

/* Start it as all zero, but for the size of a value. */
struct trace_table {
	size_t value_size;
	size_t count, bucket_count;
	struct trace_entry **buckets;
};

/* Good enough to stand for the bytes themselves, among many millions. @seed chains hashes. */
uint64_t trace_hash(uint64_t seed, const char *bytes, size_t length);

/* The key's value, which is added as all zero if it is new, and stays at its address. */
void *trace_table_get(struct trace_table *table, const char *key, size_t length);
/* NULL if the key is not there. */
void *trace_table_find(const struct trace_table *table, const char *key, size_t length);
/* The key of a value. A NUL follows it. */
const char *trace_table_key(const struct trace_table *table, const void *value, size_t *length);

/* The value after @value in no particular order, or the first for NULL. NULL at the end. */
void *trace_table_next(const struct trace_table *table, const void *value);
void trace_table_clear(struct trace_table *table);
