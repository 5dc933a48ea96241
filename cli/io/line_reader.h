/* Gives an input's lines one at a time, each with its own line end: LF, CRLF or CR. */
#pragma once

#include <stdint.h>

#include "input.h"

/* It points into the input's buffer, and lasts until the reader has to read again. */
struct text_line {
	const char *text;
	size_t length; /* without the line end */
	size_t end_length; /* 0 only for the input's last line */
	uint64_t number;
};

/* Start it as all zero, but for the input. */
struct line_reader {
	struct input *input;
	const char *at, *end;
	uint64_t number;
};

/* Returns 1 for a line, 0 at the end, and -1 for a failure. */
int line_reader_next(struct line_reader *reader, struct text_line *line);

/* Reads more lines into a drained reader, and returns likewise. */
int line_reader_fill(struct line_reader *reader);

/* Whether the next call has to read, and so may wait. */
static inline bool line_reader_is_drained(const struct line_reader *reader)
{
	return reader->at == reader->end;
}

/* The next line, unless that needs a read. On a copy of a reader, this looks ahead. */
static inline bool line_reader_next_at_hand(struct line_reader *reader, struct text_line *line)
{
	return !line_reader_is_drained(reader) && line_reader_next(reader, line) > 0;
}
