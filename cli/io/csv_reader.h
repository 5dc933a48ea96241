/*
 * Reads columns of whole numbers from a table as people save it. The header is the first row that
 * has all the wanted names, in any order and letter case; it also shows what the separator is.
 */
#pragma once

#include "line_reader.h"

#define CSV_MAX_WANTED 4
#define CSV_SHOWN_BYTES 64

struct csv_cell {
	uint64_t value;
	const char *problem; /* NULL if @value is good */
	char text[CSV_SHOWN_BYTES]; /* the start of what was written, if there is a problem */
	size_t length;
};

enum csv_row_kind {
	CSV_ROW_DATA,
	CSV_ROW_HEADER, /* it comes again in files that were joined */
	CSV_ROW_FILLER, /* blank, bare separators, or a comment */
};

struct csv_row {
	enum csv_row_kind kind;
	struct text_line line; /* all of its text, with the number of its first line */
	size_t field_count;
	struct csv_cell cells[CSV_MAX_WANTED]; /* in the order of the names */
};

struct csv_reader;

/* Reads up to the header. @input and @names must outlive the reader. */
int csv_reader_open(struct input *input, const char *const *names, size_t count,
		    struct csv_reader **out);
/* NULL is ignored. */
void csv_reader_close(struct csv_reader *reader);

char csv_reader_separator(const struct csv_reader *reader);
/* The text above the header. */
const char *csv_reader_title(const struct csv_reader *reader, size_t *length);

/* Gives every row, starting with the header; @row lasts until the next call. Returns 1 for a row, 0
 * at the end, and -1 for a failure. */
int csv_reader_next(struct csv_reader *reader, const struct csv_row **row);
/* Whether the next call has to read, and so may wait. */
bool csv_reader_is_drained(const struct csv_reader *reader);

/* The same for data rows alone, giving one value for each name. A bad value is a failure. */
int csv_reader_next_values(struct csv_reader *reader, uint64_t *values, uint64_t *line);
