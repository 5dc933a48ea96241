#include "span_file.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/format/span_stream.h"

/* It holds any run with one record of event counts. */
#define PIECE_START_BYTES 1024

static uint64_t count_pieces(const struct file_section *section)
{
	return section ? (section->header.size + SPAN_PIECE_BYTES - 1) / SPAN_PIECE_BYTES : 0;
}

/* Reads up to @capacity bytes of a piece that exists, and sets @decoder to them. */
static int read_piece(const struct file_sections *file, const struct file_section *section,
		      uint64_t index, char *bytes, size_t capacity, struct span_decoder *decoder)
{
	uint64_t offset = index * SPAN_PIECE_BYTES;
	size_t size = MIN(section->header.size - offset, capacity);

	*decoder = (struct span_decoder){ .next = bytes, .end = bytes + size };
	return file_sections_read(file, section, offset, bytes, size);
}

/* The reader does the filtering. */
int span_file_answer_spans(const struct file_sections *file, struct wire_call *call)
{
	const struct file_section *section = file_sections_find(file, FILE_SECTION_SPANS, "");
	const struct wire_list_spans *request = call->request;
	uint64_t index = request->cursor.position;
	struct wire_spans *reply = call->reply;
	struct span_decoder piece = { 0 };
	int r = 0;

	if (index < count_pieces(section))
		r = read_piece(file, section, index, reply->piece, SPAN_PIECE_BYTES, &piece);
	reply->cursor =
		(struct span_cursor){ .position =
					      index + 1 < count_pieces(section) ? index + 1 : 0 };
	call->reply_size = sizeof(*reply) + (piece.end ? (size_t)(piece.end - piece.next) : 0);
	return r;
}

/* The last piece that starts at or before a position, or the first. */
static int find_piece(const struct file_sections *file, const struct file_section *section,
		      uint64_t position, uint64_t *index)
{
	char start[PIECE_START_BYTES];
	struct span_decoder decoder;

	*index = 0;
	for (uint64_t end = count_pieces(section); *index + 1 < end;) {
		uint64_t middle = (*index + end) / 2;
		int r = read_piece(file, section, middle, start, sizeof(start), &decoder);

		if (r < 0 || span_decode(&decoder) <= 0)
			return r ?: -EBADMSG;
		if (decoder.record.id <= position)
			*index = middle;
		else
			end = middle;
	}
	return 0;
}

static void copy_sample(const struct span_record *record, struct timesync_event_sample *out)
{
	*out = (struct timesync_event_sample){ .position = record->id,
					       .count = record->run.event_count };
	for (size_t i = 0; i < out->count; i++) {
		SET_TEXT(out->events[i].name, "%s", record->event_names[i]);
		out->events[i].value = record->event_counts[i];
	}
}

int span_file_answer_events(const struct file_sections *file, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	const struct file_section *section =
		file_sections_find(file, FILE_SECTION_EVENTS, range->device);
	struct timesync_event_sample *samples = call->reply;
	size_t count = 0, capacity = MIN(range->count, call->reply_capacity / sizeof(*samples));
	char *bytes = section ? malloc(SPAN_PIECE_BYTES) : NULL;
	struct span_decoder decoder;
	uint64_t index;
	int r;

	if (!bytes)
		return section ? -ENOMEM : 0;
	r = find_piece(file, section, range->position, &index);
	for (; r == 0 && count < capacity && index < count_pieces(section); index++) {
		r = read_piece(file, section, index, bytes, SPAN_PIECE_BYTES, &decoder);
		while (r >= 0 && count < capacity && (r = span_decode(&decoder)) > 0)
			if (decoder.record.id >= range->position && decoder.record.id < INT64_MAX)
				copy_sample(&decoder.record, &samples[count++]);
	}
	free(bytes);
	call->reply_size = count * sizeof(*samples);
	return MIN(r, 0);
}
