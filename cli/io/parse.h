/* Reads ticks as people and programs write them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What parse_ticks() says of text that is empty or blank. */
extern const char parse_no_value[];
/* And of a number with a fraction. */
extern const char parse_has_fraction[];

static inline bool parse_is_space(char byte)
{
	return byte <= ' ' && (byte == ' ' || (byte >= '\t' && byte <= '\r'));
}

/* Moves the two ends of a text past its white space. */
static inline void parse_trim(const char **text, const char **end)
{
	while (*text < *end && parse_is_space(**text))
		++*text;
	while (*text < *end && parse_is_space((*end)[-1]))
		--*end;
}

/* Decimal, or hex after 0x, perhaps with white space around it. @text needs no NUL. Returns NULL,
 * or what is wrong. */
const char *parse_ticks(const char *text, size_t length, uint64_t *ticks);

/* The fast way through lines that hold only digits. Stops at any other line, or after @capacity,
 * and returns how many it took. @starts gets the start of each, and of the one after them. */
size_t parse_bare_lines(const char *at, const char *end, uint64_t *ticks, const char **starts,
			size_t capacity);
