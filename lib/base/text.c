#include "text.h"

#include <stdbool.h>
#include <stdio.h>

/* Returns the character's length, or 0 for bytes that RFC 3629 forbids. */
static size_t decode(const char *text, size_t length, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*code = bytes[0];
	if (*code < 0x80)
		return 1;
	if (*code < 0xc0 || *code > 0xf4 || size > length)
		return 0;
	*code &= 0x7fu >> size;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3fu);
	}
	if (*code < least[size] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return size;
}

/* C0 and C1 controls, those that reorder a line, and the two code points that XML forbids. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

size_t text_character_length(const char *text, size_t length)
{
	uint32_t code;

	return decode(text, length, &code);
}

char *text_escape(char *out, const char *text, size_t length)
{
	char *end = out;

	for (size_t at = 0; at < length;) {
		uint32_t code;
		size_t size = decode(text + at, length - at, &code);

		if (size && !is_control(code)) {
			end = mempcpy(end, text + at, size);
			at += size;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)text[at++]);
		}
	}
	*end = '\0';
	return out;
}

char *text_escape_string(char *out, const char *text)
{
	return text_escape(out, text, strnlen(text, TIMESYNC_TEXT_SIZE));
}
