/* Splits what a board sends into log text and messages. It does no I/O. */
#pragma once

#include "timesync_link.h"

#define LINK_MAX_NUMBERS (SPAN_COUNTS + TIMESYNC_LINK_MAX_EVENTS)
/* Frames that interrupt handlers began within one another. */
#define LINK_MAX_NESTING 4
#define LINK_MAX_STRAYS 3

/* The numbers of each message. An older agent sends fewer, and the rest read as 0. */
enum {
	HELLO_VERSION,
	HELLO_BITS,
	HELLO_HZ,
	HELLO_DIVIDER,
	HELLO_FAMILY,
	HELLO_CHIP,
	HELLO_COUNTS_CYCLES,
	HELLO_SPANS_ACKNOWLEDGED
};
enum { READ_TICKS, READ_SPANS_SENT };
enum { SELECT_RESULT, SELECT_SELECTION };
enum { SPAN_ID, SPAN_BEGIN_TICKS, SPAN_LENGTH_TICKS, SPAN_SELECTION, SPAN_COUNTS };

struct link_message {
	uint64_t offset; /* of its first byte in the stream */
	uint32_t type;
	uint32_t sequence;
	uint32_t boot_identity;
	size_t count;
	uint64_t numbers[LINK_MAX_NUMBERS];
	char name[TIMESYNC_LINK_MAX_NAME + 1]; /* of a span */
	char track[TIMESYNC_LINK_MAX_TRACK + 1];
};

struct link_open_frame {
	uint64_t offset;
	unsigned int outer_text_owed;
	struct timesync_link_decoder decoder;
	uint8_t content[TIMESYNC_LINK_MAX_CONTENT];
};

/* Set the first three, and the rest to zero. */
struct link_stream {
	void (*on_text)(void *context, uint8_t byte);
	void (*on_message)(void *context, const struct link_message *message);
	void *context;

	uint64_t offset; /* bytes taken so far */
	unsigned int text_owed; /* bytes that the present UTF-8 character still needs */
	size_t stray_count;
	uint8_t strays[LINK_MAX_STRAYS];
	size_t depth;
	struct link_open_frame frames[LINK_MAX_NESTING];
};

/* Any bytes will do, in pieces of any size. Damaged frames are left out. */
void link_stream_feed(struct link_stream *stream, const uint8_t *bytes, size_t length);
