/* Batches: long runs on one line go to the vector unit, and scattered ticks through a table. */
#include <errno.h>

#include "handle.h"
#include "lib/timeline/segment_table.h"
#include "lib/timeline/vector.h"

/* Results larger than a processor's cache would only push everything else out of it. */
#define BYPASS_CACHE_COUNT (UINT64_C(1) << 21)
/* Bounds are added while the times are still in the first-level cache. */
#define BOUNDED_RUN_COUNT 1024
#define SHORT_RUNS_BEFORE_SCATTER 2
#define SCATTER_COUNT 4096
#define FREE_STOPS 12
#define ELEMENTS_PER_STOP 32

struct batch {
	struct view view;
	struct query request;
	const uint64_t *ticks;
	int64_t *ns;
	int64_t *earliest_ns; /* both or neither */
	int64_t *latest_ns;
	size_t count;
	enum vector_unit unit;
	bool bypass_cache;
	struct segment_table *table;
	struct placement placement; /* the last one found */
	int error;
};

static void fail_element(struct batch *batch, size_t index, int error)
{
	batch->ns[index] = INT64_MIN;
	if (batch->earliest_ns)
		batch->earliest_ns[index] = batch->latest_ns[index] = INT64_MIN;
	if (!batch->error)
		batch->error = error;
}

static const struct segment *find_segment(struct batch *batch, size_t index)
{
	struct segment *segment = &batch->placement.segment;
	int r;

	if (line_covers(&segment->line, batch->ticks[index]))
		return segment;
	r = locate_ticks(&batch->view, &batch->request, batch->ticks[index], &batch->placement);
	if (r == 0)
		return segment;
	segment->line.tick_count = 0;
	fail_element(batch, index, r);
	return NULL;
}

/* Passed by value, so that the compiler knows that the stores leave it alone. */
static void add_bounds(struct segment segment, const int64_t *ns, int64_t *restrict earliest_ns,
		       int64_t *restrict latest_ns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		line_bound(&segment.line, &segment.margins, ns[i], &earliest_ns[i], &latest_ns[i]);
}

/* Converts from @start for as long as one segment serves, and returns how many that was. */
static size_t convert_run(struct batch *batch, size_t start)
{
	const struct segment *segment = find_segment(batch, start);
	size_t most = MIN(batch->count - start, batch->earliest_ns ? BOUNDED_RUN_COUNT : SIZE_MAX);
	const uint64_t *ticks = batch->ticks + start;
	int64_t *ns = batch->ns + start;
	struct line line;
	size_t done;

	if (!segment)
		return 1;
	line = segment->line;
	done = vector_convert(batch->unit, &line, ticks, ns, most, batch->bypass_cache);
	most = MIN(most, done + 4 * (size_t)VECTOR_BLOCK);
	for (; done < most && line_covers(&line, ticks[done]); done++)
		ns[done] = line_time_ns(&line, ticks[done]);
	if (batch->earliest_ns)
		add_bounds(*segment, ns, batch->earliest_ns + start, batch->latest_ns + start,
			   done);
	return done;
}

/* Stops at the first element that the table does not cover, and returns its index. */
__attribute__((always_inline)) static inline size_t
convert_from_table(const struct batch *batch, size_t index, size_t end, bool with_bounds)
{
	struct segment_table *table = batch->table;
	const unsigned int bucket_shift = table->bucket_shift;
	const uint64_t *all_ticks = batch->ticks;
	int64_t *ns = batch->ns, *earliest_ns = batch->earliest_ns, *latest_ns = batch->latest_ns;

	for (; index < end; index++) {
		uint64_t ticks = all_ticks[index];
		const struct table_entry *entry = segment_table_bucket(table, bucket_shift, ticks);
		int64_t time_ns;

		/* No branch, as shuffled ticks would make it unpredictable. */
		entry += !line_covers(&entry->line, ticks);
		if (UNLIKELY(!line_covers(&entry->line, ticks)))
			break;
		ns[index] = time_ns = line_time_ns(&entry->line, ticks);
		if (with_bounds)
			line_bound(&entry->line, &entry->margins, time_ns, &earliest_ns[index],
				   &latest_ns[index]);
	}
	return index;
}

static void convert_shuffled(struct batch *batch, size_t index, size_t end)
{
	for (;;) {
		const struct segment *segment;

		index = batch->earliest_ns ? convert_from_table(batch, index, end, true) :
					     convert_from_table(batch, index, end, false);
		if (index == end)
			return;
		segment = find_segment(batch, index);
		if (segment)
			segment_table_add(batch->table, batch->ticks[index], segment);
		else
			index++;
	}
}

/* Streams stay on a line for long, so the vector unit need only try the one last used in each
 * bucket. Returns where that stopped paying. */
static size_t convert_interleaved(struct batch *batch, size_t index, size_t end)
{
	const size_t start = index;

	for (size_t stops = 0; stops < FREE_STOPS + (index - start) / ELEMENTS_PER_STOP; stops++) {
		size_t block_end;

		index += vector_convert_by_table(batch->unit, batch->table, batch->ticks + index,
						 batch->ns + index, end - index);
		block_end = MIN(index + VECTOR_TABLE_BLOCK, end);
		for (size_t i = index; i < block_end; i++)
			segment_table_promote(batch->table, batch->ticks[i]);
		convert_shuffled(batch, index, block_end);
		index = block_end;
		if (index == end)
			break;
	}
	return index;
}

__attribute__((noinline)) static void convert_scattered(struct batch *batch, size_t index,
							size_t end)
{
	if (!batch->earliest_ns)
		index = convert_interleaved(batch, index, end);
	convert_shuffled(batch, index, end);
}

static void convert_all(struct batch *batch)
{
	size_t short_runs = 0;

	for (size_t index = 0; index < batch->count;) {
		size_t done = convert_run(batch, index);

		index += done;
		short_runs = done < VECTOR_BLOCK ? short_runs + 1 : 0;
		if (short_runs < SHORT_RUNS_BEFORE_SCATTER || index == batch->count)
			continue;
		if (!batch->table)
			batch->table = segment_table_take(&batch->view, &batch->request);
		if (batch->table) {
			done = MIN(batch->count - index, SCATTER_COUNT);
			convert_scattered(batch, index, index + done);
			index += done;
		}
	}
	if (batch->table)
		segment_table_give_back(batch->view.timeline, batch->table);
	if (batch->bypass_cache)
		vector_finish_bypass();
}

int timesync_convert_batch(struct timesync_device *device, const uint64_t *ticks,
			   const struct timesync_query *query, int64_t *ns, int64_t *earliest_ns,
			   int64_t *latest_ns, size_t count)
{
	struct batch batch;
	int r;

	if (!earliest_ns != !latest_ns)
		return -EINVAL;
	batch.ticks = ticks;
	batch.ns = ns;
	batch.earliest_ns = earliest_ns;
	batch.latest_ns = latest_ns;
	batch.count = count;
	batch.bypass_cache = count >= BYPASS_CACHE_COUNT && !earliest_ns && ticks != (uint64_t *)ns;
	batch.unit = vector_best_unit();
	batch.table = NULL;
	batch.placement.segment.line = (struct line){ 0 };
	batch.error = 0;

	r = timeline_open_view(device->timeline, &batch.view);
	if (r == 0)
		r = query_resolve(&batch.view, device->epoch, query, &batch.request);
	if (r == 0)
		convert_all(&batch);
	for (size_t i = 0; r < 0 && i < count; i++)
		fail_element(&batch, i, r);
	return r < 0 ? r : batch.error;
}

int timesync_to_realtime_batch(struct timesync_device *device, const uint64_t *ticks, int64_t *ns,
			       size_t count)
{
	return timesync_convert_batch(device, ticks, NULL, ns, NULL, NULL, count);
}
