/* SPDX-License-Identifier: MIT */
/* Writes and reads frames. Everything goes a byte at a time, so byte order plays no part. */
#include "timesync_link.h"

#define CRC_SIZE 4
#define CRC_START 0xffffffffu
/* What the register holds after any content that is followed by its own CRC. */
#define CRC_RESIDUE 0xdebb20e3u

/* The CRC-32 of zlib and Ethernet, four bits at a time: the usual table takes 1 KB of flash. */
static uint32_t crc_add(uint32_t crc, uint8_t byte)
{
	static const uint32_t table[16] = {
		0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
		0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
		0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
	};

	crc ^= byte;
	crc = crc >> 4 ^ table[crc & 0xf];
	return crc >> 4 ^ table[crc & 0xf];
}

static void put_bits(struct timesync_link_writer *writer, uint32_t bits, uint32_t count)
{
	writer->bits = writer->bits << count | bits;
	writer->bit_count += count;
	while (writer->bit_count >= 6) {
		writer->bit_count -= 6;
		writer->frame[writer->length++] =
			TIMESYNC_LINK_DIGIT | ((writer->bits >> writer->bit_count) & 0x3f);
	}
}

void timesync_link_put_byte(struct timesync_link_writer *writer, uint8_t byte)
{
	writer->crc = crc_add(writer->crc, byte);
	put_bits(writer, byte, 8);
}

void timesync_link_put_number(struct timesync_link_writer *writer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		timesync_link_put_byte(writer, (uint8_t)(number | 0x80));
	timesync_link_put_byte(writer, (uint8_t)number);
}

void timesync_link_begin(struct timesync_link_writer *writer, unsigned int type,
			 unsigned int sequence)
{
	writer->crc = CRC_START;
	writer->bits = 0;
	writer->bit_count = 0;
	writer->frame[0] = TIMESYNC_LINK_START;
	writer->length = 1;
	timesync_link_put_number(writer, type);
	timesync_link_put_number(writer, sequence % TIMESYNC_LINK_SEQUENCES);
}

void timesync_link_end(struct timesync_link_writer *writer)
{
	uint32_t crc = ~writer->crc;

	for (int i = 0; i < CRC_SIZE; i++, crc >>= 8)
		put_bits(writer, crc & 0xff, 8);
	/* Five bits complete a digit that was begun, and make no digit of their own. */
	put_bits(writer, 0, 5);
	writer->frame[writer->length++] = TIMESYNC_LINK_END;
}

bool timesync_link_decode(struct timesync_link_decoder *decoder, uint8_t digit, uint8_t *content,
			  size_t capacity)
{
	decoder->bits = (uint16_t)(decoder->bits << 6 | (digit & 0x3f));
	decoder->bit_count += 6;
	if (decoder->bit_count < 8)
		return true;
	decoder->bit_count -= 8;
	if (decoder->length == capacity)
		return false;
	content[decoder->length++] = (uint8_t)(decoder->bits >> decoder->bit_count);
	return true;
}

bool timesync_link_open(struct timesync_link_fields *fields, const uint8_t *content, size_t length)
{
	uint32_t crc = CRC_START;

	for (size_t i = 0; i < length; i++)
		crc = crc_add(crc, content[i]);
	if (length <= CRC_SIZE || crc != CRC_RESIDUE)
		return false;
	fields->next = content;
	fields->end = content + length - CRC_SIZE;
	fields->malformed = false;
	return true;
}

uint64_t timesync_link_take_number(struct timesync_link_fields *fields)
{
	const uint8_t *first = fields->next;
	uint64_t number = 0;

	do {
		if (fields->next == fields->end)
			goto malformed;
	} while (*fields->next++ & 0x80);

	/* From the top down, since small cores have no 64-bit shift by a variable amount. */
	for (const uint8_t *byte = fields->next; byte != first;) {
		if (number >> (64 - 7))
			goto malformed;
		number = number << 7 | (*--byte & 0x7f);
	}
	return number;

malformed:
	fields->malformed = true;
	return 0;
}
