#include "link_stream.h"

#include <string.h>

/* A frame that is still open after this many bytes has lost its end. */
#define FRAME_LIFETIME_BYTES 1024

static bool take_header(struct timesync_link_fields *fields, struct link_message *message)
{
	uint64_t type = timesync_link_take_number(fields);
	uint64_t sequence = timesync_link_take_number(fields);
	uint64_t boot_identity = timesync_link_take_number(fields);

	message->type = (uint32_t)type;
	message->sequence = (uint32_t)sequence;
	message->boot_identity = (uint32_t)boot_identity;
	/* A request here is our own, echoed. */
	return type >= TIMESYNC_LINK_REPLY && type <= UINT8_MAX &&
	       sequence < TIMESYNC_LINK_SEQUENCES && boot_identity <= UINT32_MAX;
}

/* A text ends at a NUL, or with the content. */
static void take_text(struct timesync_link_fields *fields, char *text, size_t most)
{
	for (size_t i = 0; fields->next != fields->end; i++) {
		char byte = (char)*fields->next++;

		if (!byte)
			return;
		if (i < most)
			text[i] = byte;
	}
}

static bool parse(const struct link_open_frame *frame, struct link_message *message)
{
	struct timesync_link_fields fields;

	if (!timesync_link_open(&fields, frame->content, frame->decoder.length) ||
	    !take_header(&fields, message))
		return false;

	if (message->type == TIMESYNC_LINK_SPAN) {
		while (message->count <= SPAN_LENGTH_TICKS)
			message->numbers[message->count++] = timesync_link_take_number(&fields);
		take_text(&fields, message->name, TIMESYNC_LINK_MAX_NAME);
		take_text(&fields, message->track, TIMESYNC_LINK_MAX_TRACK);
	}
	while (message->count < LINK_MAX_NUMBERS && fields.next != fields.end)
		message->numbers[message->count++] = timesync_link_take_number(&fields);
	return !fields.malformed;
}

static void drop_oldest_frame(struct link_stream *stream)
{
	stream->depth--;
	memmove(stream->frames, stream->frames + 1, stream->depth * sizeof(stream->frames[0]));
}

static void begin_frame(struct link_stream *stream)
{
	if (stream->depth == LINK_MAX_NESTING)
		drop_oldest_frame(stream);
	stream->frames[stream->depth++] = (struct link_open_frame){
		.offset = stream->offset,
		.outer_text_owed = stream->text_owed,
	};
	stream->text_owed = 0;
}

static void end_frame(struct link_stream *stream)
{
	const struct link_open_frame *frame;
	struct link_message message = { 0 };

	if (!stream->depth) {
		stream->stray_count = 0;
		return;
	}
	frame = &stream->frames[--stream->depth];
	stream->text_owed = frame->outer_text_owed;
	message.offset = frame->offset;
	if (parse(frame, &message))
		stream->on_message(stream->context, &message);
}

/* Outside a frame, digits are the remains of one whose start was lost. But a few with text after
 * them are text in some other encoding, such as a degree sign in Latin-1. */
static void take_digit(struct link_stream *stream, uint8_t digit)
{
	struct link_open_frame *frame;

	if (!stream->depth) {
		if (stream->stray_count < LINK_MAX_STRAYS)
			stream->strays[stream->stray_count] = digit;
		stream->stray_count++;
		return;
	}
	frame = &stream->frames[stream->depth - 1];
	if (!timesync_link_decode(&frame->decoder, digit, frame->content, sizeof(frame->content)))
		stream->depth--;
}

static void begin_character(struct link_stream *stream, uint8_t byte)
{
	if (stream->stray_count <= LINK_MAX_STRAYS)
		for (size_t i = 0; i < stream->stray_count; i++)
			stream->on_text(stream->context, stream->strays[i]);
	stream->stray_count = 0;

	if (byte < 0x80 || byte > 0xf4)
		stream->text_owed = 0;
	else
		stream->text_owed = 1u + (byte >= 0xe0) + (byte >= 0xf0);
	stream->on_text(stream->context, byte);
}

void link_stream_feed(struct link_stream *stream, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++, stream->offset++) {
		if (stream->depth &&
		    stream->offset - stream->frames[0].offset > FRAME_LIFETIME_BYTES)
			drop_oldest_frame(stream);

		if (bytes[i] == TIMESYNC_LINK_START) {
			begin_frame(stream);
		} else if (bytes[i] == TIMESYNC_LINK_END) {
			end_frame(stream);
		} else if (!timesync_link_is_digit(bytes[i])) {
			begin_character(stream, bytes[i]);
		} else if (stream->text_owed) {
			stream->text_owed--;
			stream->on_text(stream->context, bytes[i]);
		} else {
			take_digit(stream, bytes[i]);
		}
	}
}
