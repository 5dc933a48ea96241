/* Keeps other people's text from acting on a terminal or breaking a file format. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "timesync.h"

#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Copies @text with control characters and invalid UTF-8 spelled as \xNN. Returns @out. */
char *text_escape(char *out, const char *text, size_t length);

/* The same for up to TIMESYNC_TEXT_SIZE bytes of a string, valid to the end of the block. */
#define TEXT_SAFE(text) text_escape_string((char[TEXT_ESCAPED_SIZE(TIMESYNC_TEXT_SIZE)]){ 0 }, text)
char *text_escape_string(char *out, const char *text);

/* The length of the UTF-8 character at @text, or 0 if there is none. @length is at least 1. */
size_t text_character_length(const char *text, size_t length);
