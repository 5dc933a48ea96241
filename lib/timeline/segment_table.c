#include "segment_table.h"

#include <sys/mman.h>

#define SPACING_SAMPLE_KNOTS 4096

static unsigned int choose_bucket_shift(struct view *view)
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

static void forget(struct segment_table *table, bool keep_settled)
{
	for (size_t i = 0; i < table->used_count; i++) {
		struct table_entry *pair = table->buckets[table->used[i]];

		for (size_t side = 0; side < 2; side++)
			if (!keep_settled || margins_are_forecast(&pair[side].margins))
				pair[side].line.tick_count = 0;
		table->is_used[table->used[i]] = keep_settled;
	}
	if (!keep_settled)
		table->used_count = 0;
}

static void bring_up_to_date(struct segment_table *table, struct view *view,
			     const struct query *request)
{
	bool same_request = table->used_count && table->history_tag == view->history_tag &&
			    query_equals(&table->request, request);
	unsigned int bucket_shift;

	if (same_request && table->revision == view->revision)
		return;
	bucket_shift = choose_bucket_shift(view);
	/* Under any other method, a new knot can give old ticks a second place. */
	forget(table, same_request && request->method == PLACE_IN_OWN_EPOCH &&
			      bucket_shift == table->bucket_shift);
	table->bucket_shift = bucket_shift;
	table->revision = view->revision;
	table->history_tag = view->history_tag;
	table->request = *request;
}

/* Mapped, to be aligned and to cost memory only where it is used. */
static struct segment_table *table_new(void)
{
	void *table = mmap(NULL, sizeof(struct segment_table), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return table == MAP_FAILED ? NULL : table;
}

void segment_table_free(struct segment_table *table)
{
	if (table)
		munmap(table, sizeof(*table));
}

struct segment_table *segment_table_take(struct view *view, const struct query *request)
{
	struct segment_table *table = NULL;

	for (size_t i = 0; !table && i < SPARE_SEGMENT_TABLES; i++)
		table = atomic_exchange(&view->timeline->spare_tables[i], NULL);
	if (!table)
		table = table_new();
	if (table)
		bring_up_to_date(table, view, request);
	return table;
}

void segment_table_give_back(struct timeline *timeline, struct segment_table *table)
{
	for (size_t i = 0; table && i < SPARE_SEGMENT_TABLES; i++)
		table = atomic_exchange(&timeline->spare_tables[i], table);
	segment_table_free(table);
}

void segment_table_add(struct segment_table *table, uint64_t ticks, const struct segment *segment)
{
	size_t index = segment_table_offset(table->bucket_shift, ticks) >> BUCKET_SIZE_BITS;

	table->buckets[index][1] = table->buckets[index][0];
	table->buckets[index][0] = (struct table_entry){ segment->line, segment->margins };
	if (!table->is_used[index]) {
		table->is_used[index] = true;
		table->used[table->used_count++] = (uint16_t)index;
	}
}
