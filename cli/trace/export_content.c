#include "export_content.h"

#include <search.h>

#include "cli/io/report.h"

static const char *const external_names[TIMESYNC_EXTERNAL_KINDS] = {
	"external_0", "external_1", "external_2", "external_3",
	"external_4", "external_5", "external_6", "external_7",
};

/* The copy of @key in the tree, which it makes if there is none. */
static void *keep(void **tree, const void *key, size_t size,
		  int (*compare)(const void *, const void *))
{
	void **node = tfind(key, tree, compare);

	if (!node)
		node = tsearch(memcpy(must_resize(NULL, size, 1), key, size), tree, compare);
	if (!node)
		exit(report_error("out of memory"));
	return *node;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static const char *keep_text(struct export_content *content, const char *text)
{
	return keep(&content->texts, text, strlen(text) + 1, compare_texts);
}

static int compare_tracks(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct export_track, number));
}

static bool is_host_clock(const struct selection *selection, const char *device)
{
	for (size_t i = 0; i < selection->count; i++)
		if (strcmp(selection->devices[i].info.name, device) == 0)
			return strcmp(selection->devices[i].info.driver, "host") == 0;
	return false;
}

static const struct export_track *keep_track(struct export_content *content,
					     const struct selection *selection,
					     const struct timesync_span *span)
{
	const char *unnamed = span->kind == TIMESYNC_MARK_SPAN ? "spans" : "marks";
	const struct export_track key = {
		.device = is_host_clock(selection, span->device) ? NULL :
								   keep_text(content, span->device),
		.name = keep_text(content, span->track[0] ? span->track : unnamed),
		.pid = span->pid,
		.number = content->track_count,
	};
	const struct export_track *track =
		keep(&content->tracks, &key, sizeof(key), compare_tracks);

	content->track_count += track->number == content->track_count;
	return track;
}

/* Doubles the array whenever @count is a power of two. */
static void *make_room(void *items, size_t count, size_t size)
{
	return count & (count - 1) ? items : must_resize(items, MAX(2 * count, 1), size);
}

static void add_count(struct export_slice *slice, const char *name, uint64_t value)
{
	slice->counts = make_room(slice->counts, slice->count_count, sizeof(*slice->counts));
	slice->counts[slice->count_count++] = (struct export_count){ name, value };
}

static void widen_extent(struct export_content *content, int64_t from_ns, int64_t to_ns)
{
	content->extent.from_ns = MIN(content->extent.from_ns, from_ns);
	content->extent.to_ns = MAX(content->extent.to_ns, to_ns);
}

static void add_slice(struct export_content *content, const struct selection *selection,
		      const struct timesync_span *span)
{
	struct export_slice slice = {
		.track = keep_track(content, selection, span),
		.name = keep_text(content, span->name),
		.id = span->id,
		.begin_ns = span->begin.ns,
		.end_ns = MAX(span->end.ns, span->begin.ns),
		.bound_ns = span_bound_ns(span),
		.length_ticks = span->length_ticks,
		.order = (uint32_t)content->slice_count,
		.uid = span->uid,
		.kind = (uint8_t)span->kind,
	};

	for (size_t i = 0; i < span->event_count; i++)
		add_count(&slice, keep_text(content, span->event_names[i]), span->event_counts[i]);
	for (size_t kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++)
		if (span->external.kinds >> kind & 1)
			add_count(&slice, external_names[kind], span->external.ids[kind]);
	widen_extent(content, slice.begin_ns, slice.end_ns);
	content->slices = make_room(content->slices, content->slice_count, sizeof(slice));
	content->slices[content->slice_count++] = slice;
}

static void add_sample(struct export_content *content, const char *device, int64_t ns,
		       const struct timesync_event_sample *sample)
{
	for (size_t i = 0; i < sample->count; i++) {
		content->samples = make_room(content->samples, content->sample_count,
					     sizeof(*content->samples));
		content->samples[content->sample_count++] =
			(struct export_sample){ keep_text(content, device),
						keep_text(content, sample->events[i].name), ns,
						sample->events[i].value };
	}
	widen_extent(content, ns, ns);
}

static int read_samples(struct export_content *content, const struct selection *selection,
			const struct selected_device *selected, struct time_range range)
{
	struct timesync_event_sample samples[64];
	const struct timesync_dev_time_info *knot;
	size_t next = 0, count = 0;
	struct knot_walk walk;

	knots_start(&walk, &selection->data_source, selected->device, range, 0);
	while ((knot = knots_next(&walk))) {
		while (next < count && samples[next].position < knot->position)
			next++;
		if (next == count) {
			uint64_t position = knot->position;
			int r = timesync_read_events(selected->device, &position, samples,
						     ARRAY_SIZE(samples), &count);

			if (r < 0)
				return data_source_fail(&selection->data_source,
							"read the event counts", r);
			if (!count)
				break;
			next = 0;
		}
		if (samples[next].position == knot->position && !(knot->flags & TIMESYNC_KNOT_VOID))
			add_sample(content, selected->info.name, knot->start_realtime_ns,
				   &samples[next]);
	}
	return walk.status;
}

int export_content_read(struct export_content *content, struct span_walk *walk)
{
	const struct selection *selection = &walk->selection;
	const struct timesync_span *span;
	struct time_range spans_extent;
	int status;

	content->extent = (struct time_range){ INT64_MAX, INT64_MIN };
	while ((span = span_walk_next(walk))) {
		if (span->duration_ns < 0)
			content->untimed_count++;
		else
			add_slice(content, selection, span);
	}
	status = walk->status;
	if (!content->slice_count && (walk->filter.id || walk->filter.name))
		return status;

	/* A week of event counts would dwarf a second of spans. */
	spans_extent = content->extent;
	for (size_t i = 0; status == 0 && i < selection->count; i++) {
		int64_t margin_ns =
			2 * CLAMP(selection->devices[i].info.period_ns, NS_PER_S, NS_PER_DAY);
		struct time_range range = selection->range;

		if (content->slice_count)
			range = (struct time_range){
				MAX(range.from_ns, spans_extent.from_ns - margin_ns),
				MIN(range.to_ns, spans_extent.to_ns + margin_ns)
			};
		status = read_samples(content, selection, &selection->devices[i], range);
	}
	return status;
}

void export_content_free(struct export_content *content)
{
	for (size_t i = 0; i < content->slice_count; i++)
		free(content->slices[i].counts);
	free(content->slices);
	free(content->samples);
	tdestroy(content->texts, free);
	tdestroy(content->tracks, free);
}
