/* Bytes that grow as they are appended to. Start it as all zero, and free() its bytes. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "report.h"

struct byte_buffer {
	char *bytes;
	size_t length, capacity;
};

static inline void byte_buffer_append(struct byte_buffer *buffer, const void *bytes, size_t length)
{
	if (length == 0)
		return;
	if (UNLIKELY(!buffer->bytes || buffer->length + length > buffer->capacity)) {
		buffer->capacity = 2 * (buffer->length + length);
		buffer->bytes = must_resize(buffer->bytes, buffer->capacity, 1);
	}
	memcpy(buffer->bytes + buffer->length, bytes, length);
	buffer->length += length;
}

static inline bool byte_buffer_is(const struct byte_buffer *buffer, const char *text)
{
	return buffer->length == strlen(text) &&
	       (buffer->length == 0 || !memcmp(buffer->bytes, text, buffer->length));
}
