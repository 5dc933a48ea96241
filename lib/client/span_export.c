#include "span_export.h"

#include <stdlib.h>

#include "span_reader.h"

struct section_writer {
	struct file_writer *file;
	uint32_t type;
	const char *device;
	struct span_encoder encoder;
	char piece[SPAN_PIECE_BYTES];
};

static struct section_writer *section_new(struct file_writer *file, uint32_t type,
					  const char *device)
{
	struct section_writer *section = malloc(sizeof(*section));

	if (section) {
		section->file = file;
		section->type = type;
		section->device = device;
		section->encoder = (struct span_encoder){ .bytes = section->piece,
							  .capacity = SPAN_PIECE_BYTES };
	}
	return section;
}

static int write_piece(struct section_writer *section, size_t padded_size)
{
	memset(section->piece + section->encoder.size, 0, padded_size - section->encoder.size);
	section->encoder.size = 0;
	return file_writer_add(section->file, section->type, section->device, section->piece,
			       padded_size);
}

static int section_add(struct section_writer *section, const struct span_record *record)
{
	int r = 0;

	while (r == 0 && !span_encode(&section->encoder, record))
		r = write_piece(section, SPAN_PIECE_BYTES);
	return r;
}

/* Frees it. @r is the result so far. */
static int section_finish(struct section_writer *section, int r)
{
	if (r == 0 && section->encoder.size)
		r = write_piece(section, (section->encoder.size + 7) / 8 * 8);
	free(section);
	return r;
}

/* What the first request gets from an older daemon, or one that cannot read its store. A failure
 * later on would leave a part that passed for the whole. */
static bool means_no_store(int error)
{
	return error == -ENOSYS || error == -ENOSPC;
}

static int add_sample(struct section_writer *section, const struct timesync_event_sample *sample)
{
	struct span_record record = { .run.event_count = (uint8_t)sample->count,
				      .device = section->device,
				      .id = sample->position,
				      .name = "",
				      .track = "" };

	for (size_t i = 0; i < sample->count; i++) {
		record.event_names[i] = sample->events[i].name;
		record.event_counts[i] = sample->events[i].value;
	}
	return section_add(section, &record);
}

int span_export_events(struct file_writer *writer, struct timeline *timeline, uint64_t first,
		       uint64_t end)
{
	struct section_writer *section = section_new(writer, FILE_SECTION_EVENTS, timeline->name);
	struct timesync_device device = { .timeline = timeline };
	struct timesync_event_sample samples[32];
	int r = 0;

	if (!section)
		return -ENOMEM;
	for (uint64_t position = first, start = first; r == 0 && position < end; start = position) {
		size_t count = 0;

		r = timesync_read_events(&device, &position, samples, ARRAY_SIZE(samples), &count);
		if (start == first && means_no_store(r))
			r = 0;
		if (position <= start)
			break;
		for (size_t i = 0; r == 0 && i < count && samples[i].position < end; i++)
			r = add_sample(section, &samples[i]);
	}
	return section_finish(section, r);
}

static bool is_among(const char *device, struct timeline *const *timelines, size_t count)
{
	while (count && strcmp(timelines[count - 1]->name, device) != 0)
		count--;
	return count > 0;
}

int span_export_spans(struct file_writer *writer, struct timesync *ts,
		      struct timeline *const *timelines, size_t timeline_count, int64_t from_ns,
		      int64_t to_ns)
{
	const struct timesync_span_filter filter = {
		.device = timeline_count == 1 ? timelines[0]->name : NULL,
		.from_ns = from_ns,
		.to_ns = to_ns ?: 1,
		.flags = TIMESYNC_LIST_MARKS | TIMESYNC_LIST_SPANS,
	};
	struct section_writer *section = section_new(writer, FILE_SECTION_SPANS, "");
	struct timesync_span_reader *reader = NULL;
	const struct timesync_span *span = NULL;
	int r;

	if (!section)
		return -ENOMEM;
	r = timesync_open_spans(ts, &filter, &reader);
	if (r == 0)
		r = timesync_next_span(reader, &span);
	if (means_no_store(r))
		r = 0;
	while (r == 0 && span) {
		if (is_among(span->device, timelines, timeline_count))
			r = section_add(section, span_reader_record(reader));
		if (r == 0)
			r = timesync_next_span(reader, &span);
	}
	timesync_close_spans(reader);
	return section_finish(section, r);
}
