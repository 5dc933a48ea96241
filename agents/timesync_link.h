/* SPDX-License-Identifier: MIT */
/*
 * The link protocol, for firmware and host alike; docs/link-protocol.md describes it.
 *
 * A frame is START, digits, END. None of these bytes can begin a character of ASCII or UTF-8, so
 * frames and log text share a line without any escaping, and may even interrupt each other.
 */
#ifndef TIMESYNC_LINK_H
#define TIMESYNC_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIMESYNC_LINK_VERSION 1

#define TIMESYNC_LINK_START 0xc0
#define TIMESYNC_LINK_END 0xc1
#define TIMESYNC_LINK_DIGIT 0x80 /* plus six bits of the content */

#define TIMESYNC_LINK_MAX_EVENTS 6
#define TIMESYNC_LINK_MAX_NAME 48
#define TIMESYNC_LINK_MAX_TRACK 16
/* The most content that a frame has, with its checksum, in each direction. */
#define TIMESYNC_LINK_MAX_REQUEST 32
#define TIMESYNC_LINK_MAX_CONTENT 171
#define TIMESYNC_LINK_MAX_FRAME (TIMESYNC_LINK_MAX_CONTENT / 3 * 4 + 2)
/* Sequence numbers count modulo this. */
#define TIMESYNC_LINK_SEQUENCES 0x4000u

/* Content begins with the type and a sequence number. The agent's then has its boot identity. */
enum timesync_link_type {
	TIMESYNC_LINK_HELLO = 1, /* a boot identity, for an agent that has none yet */
	TIMESYNC_LINK_READ, /* spans acknowledged; whether all that were sent are */
	TIMESYNC_LINK_SELECT_EVENTS, /* event codes */
	TIMESYNC_LINK_READ_EVENTS,

	/* Added to the type of the request; docs/link-protocol.md lists the fields. */
	TIMESYNC_LINK_REPLY = 0x20,

	TIMESYNC_LINK_BOOTED = 0x40,
	TIMESYNC_LINK_SPAN,
};

/* Says how to read a chip identity. */
enum timesync_link_family {
	TIMESYNC_FAMILY_OTHER,
	TIMESYNC_FAMILY_CORTEX_M, /* CPUID */
	TIMESYNC_FAMILY_ARMV7, /* MIDR */
	TIMESYNC_FAMILY_POWER, /* PVR */
};

enum timesync_link_result {
	TIMESYNC_EVENTS_OK,
	TIMESYNC_EVENTS_UNSUPPORTED, /* the firmware offers no event counters */
	TIMESYNC_EVENTS_TOO_MANY,
	TIMESYNC_EVENTS_NO_SUCH_EVENT,
	TIMESYNC_EVENTS_CONFLICT,
};

/* Builds one frame. The caller keeps within TIMESYNC_LINK_MAX_CONTENT. */
struct timesync_link_writer {
	uint32_t crc;
	uint32_t bits;
	uint32_t bit_count;
	size_t length;
	uint8_t frame[TIMESYNC_LINK_MAX_FRAME];
};

void timesync_link_begin(struct timesync_link_writer *writer, unsigned int type,
			 unsigned int sequence);
void timesync_link_put_byte(struct timesync_link_writer *writer, uint8_t byte);
void timesync_link_put_number(struct timesync_link_writer *writer, uint64_t number);
void timesync_link_end(struct timesync_link_writer *writer);

/* Turns digits back into content, in a buffer of the caller's. All zero begins a frame. */
struct timesync_link_decoder {
	uint16_t bits;
	uint8_t bit_count;
	uint8_t length;
};

static inline bool timesync_link_is_digit(uint8_t byte)
{
	return (byte & 0xc0) == TIMESYNC_LINK_DIGIT;
}

/* False if the content outgrows @capacity. */
bool timesync_link_decode(struct timesync_link_decoder *decoder, uint8_t digit, uint8_t *content,
			  size_t capacity);

/* The fields of a frame that have not been taken yet. */
struct timesync_link_fields {
	const uint8_t *next;
	const uint8_t *end;
	bool malformed; /* a number was missing or too long */
};

/* False if the checksum is wrong. */
bool timesync_link_open(struct timesync_link_fields *fields, const uint8_t *content, size_t length);
uint64_t timesync_link_take_number(struct timesync_link_fields *fields);

#endif
