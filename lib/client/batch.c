/* Batches: long runs on one line go to the vector unit, and scattered ticks through the cache. */
#include <errno.h>

#include "cached.h"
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
	struct cache_lookup lookup;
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

static const struct segment *find_segment(struct batch *batch, size_t index, bool should_keep)
{
	const uint64_t ticks = batch->ticks[index];
	const struct cache_entry *found =
		segment_cache_find(this_thread.cache, &batch->lookup, ticks);
	struct segment *segment = &batch->placement.segment;
	int r = 0;

	if (found)
		return &found->placement.segment;
	if (!line_covers(&segment->line, ticks))
		r = locate_ticks(&batch->view, &batch->request, ticks, &batch->placement);
	if (r == 0 && should_keep)
		cached_add(&batch->lookup, &batch->view, ticks, &batch->placement);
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
	/* The first is where the next batch may well begin; a long sweep would only fill the cache.
	 */
	const struct segment *segment = find_segment(batch, start, start < VECTOR_BLOCK);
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

/* Stops at the first element that the cache lacks, and returns its index. */
__attribute__((always_inline)) static inline size_t
convert_from_cache(const struct batch *batch, size_t index, size_t end, bool with_bounds)
{
	struct segment_cache *cache = this_thread.cache;
	const struct cache_lookup lookup = batch->lookup;
	const uint64_t *all_ticks = batch->ticks;
	int64_t *ns = batch->ns, *earliest_ns = batch->earliest_ns, *latest_ns = batch->latest_ns;

	for (; index < end; index++) {
		uint64_t ticks = all_ticks[index];
		const struct cache_entry *entry = segment_cache_bucket(cache, &lookup, ticks);
		const struct segment *segment;

		/* No branch, as shuffled ticks would make it unpredictable. */
		entry += !line_covers(&entry->placement.segment.line, ticks);
		if (UNLIKELY(!cache_entry_serves(entry, &lookup, ticks)))
			break;
		segment = &entry->placement.segment;
		ns[index] = line_time_ns(&segment->line, ticks);
		if (with_bounds)
			line_bound(&segment->line, &segment->margins, ns[index],
				   &earliest_ns[index], &latest_ns[index]);
	}
	return index;
}

static void convert_shuffled(struct batch *batch, size_t index, size_t end)
{
	for (;; index++) {
		const struct segment *segment;

		index = batch->earliest_ns ? convert_from_cache(batch, index, end, true) :
					     convert_from_cache(batch, index, end, false);
		if (index == end)
			return;
		segment = find_segment(batch, index, true);
		if (segment)
			batch->ns[index] = line_time_ns(&segment->line, batch->ticks[index]);
		if (segment && batch->earliest_ns)
			add_bounds(*segment, batch->ns + index, batch->earliest_ns + index,
				   batch->latest_ns + index, 1);
	}
}

/* Streams stay on a line for long, so the vector unit need only try the one last used in each
 * bucket. Returns where that stopped paying. */
static size_t convert_interleaved(struct batch *batch, size_t index, size_t end)
{
	const size_t start = index;

	for (size_t stops = 0; stops < FREE_STOPS + (index - start) / ELEMENTS_PER_STOP; stops++) {
		size_t block_end;

		index += vector_convert_by_cache(batch->unit, this_thread.cache, &batch->lookup,
						 batch->ticks + index, batch->ns + index,
						 end - index);
		block_end = MIN(index + VECTOR_CACHE_BLOCK, end);
		for (size_t i = index; i < block_end; i++) {
			struct cache_entry *bucket = segment_cache_bucket(
				this_thread.cache, &batch->lookup, batch->ticks[i]);

			if (cache_entry_serves(&bucket[1], &batch->lookup, batch->ticks[i]))
				segment_cache_promote(bucket, &bucket[1]);
		}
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
	if (!batch->earliest_ns && !batch->lookup.has_near)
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
		done = MIN(batch->count - index, SCATTER_COUNT);
		convert_scattered(batch, index, index + done);
		index += done;
	}
	if (batch->bypass_cache)
		vector_finish_bypass();
}

__attribute__((noinline)) static int convert_in_view(struct timesync_device *device,
						     const uint64_t *ticks,
						     const struct timesync_query *query,
						     int64_t *ns, int64_t *earliest_ns,
						     int64_t *latest_ns, size_t count)
{
	struct batch batch;
	int r;

	batch.ticks = ticks;
	batch.ns = ns;
	batch.earliest_ns = earliest_ns;
	batch.latest_ns = latest_ns;
	batch.count = count;
	batch.bypass_cache = count >= BYPASS_CACHE_COUNT && !earliest_ns && ticks != (uint64_t *)ns;
	batch.unit = vector_best_unit();
	batch.lookup = lookup_for(device, query, FOR_TIMES);
	batch.placement.segment.line = (struct line){ 0 };
	batch.error = 0;

	r = timeline_open_view(device->timeline, &batch.view);
	if (r == 0)
		r = resolve_for_device(device, &batch.view, query, &batch.request);
	if (r == 0) {
		lookup_follow_view(&batch.lookup, device, &batch.view);
		convert_all(&batch);
	}
	for (size_t i = 0; r < 0 && i < count; i++)
		fail_element(&batch, i, r);
	return r < 0 ? r : batch.error;
}

/* Opening a view would cost a short batch more than all else, so it first tries the cache alone.
 * The results may replace the ticks, so they are written last. */
__attribute__((noinline)) static int convert_any(struct timesync_device *device,
						 const uint64_t *ticks,
						 const struct timesync_query *query, int64_t *ns,
						 int64_t *earliest_ns, int64_t *latest_ns,
						 size_t count)
{
	const struct cache_lookup lookup = lookup_for(device, query, FOR_TIMES);
	struct timesync_time times[VECTOR_BLOCK];
	size_t found = 0;

	for (; found < count && count <= VECTOR_BLOCK; found++) {
		const struct cache_entry *entry =
			segment_cache_find(this_thread.cache, &lookup, ticks[found]);

		if (!entry)
			break;
		segment_convert(&entry->placement.segment, ticks[found], &times[found]);
	}
	if (!found || found < count)
		return convert_in_view(device, ticks, query, ns, earliest_ns, latest_ns, count);
	for (size_t i = 0; i < count; i++) {
		ns[i] = times[i].ns;
		if (earliest_ns) {
			earliest_ns[i] = times[i].earliest_ns;
			latest_ns[i] = times[i].latest_ns;
		}
	}
	return 0;
}

int timesync_convert_batch(struct timesync_device *device, const uint64_t *ticks,
			   const struct timesync_query *query, int64_t *ns, int64_t *earliest_ns,
			   int64_t *latest_ns, size_t count)
{
	if (!earliest_ns != !latest_ns)
		return -EINVAL;
	return convert_any(device, ticks, query, ns, earliest_ns, latest_ns, count);
}

HOT_FUNCTION int timesync_to_realtime_batch(struct timesync_device *device, const uint64_t *ticks,
					    int64_t *ns, size_t count)
{
	/* The start and end of one piece of work, which mostly lie on one line. */
	if (count == 2) {
		const uint64_t start = ticks[0], end = ticks[1];
		const struct cache_lookup lookup = lookup_for(device, NULL, FOR_TIMES);
		const struct cache_entry *entry =
			segment_cache_bucket(this_thread.cache, &lookup, start);
		const struct line *line = &entry->placement.segment.line;

		if (LIKELY(cache_entry_serves(entry, &lookup, start) && line_covers(line, end))) {
			const int64_t start_ns = line_time_ns(line, start),
				      end_ns = line_time_ns(line, end);

			ns[0] = start_ns;
			ns[1] = end_ns;
			return 0;
		}
	}
	return convert_any(device, ticks, NULL, ns, NULL, NULL, count);
}
