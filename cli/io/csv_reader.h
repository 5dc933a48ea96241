/*
 * Reads columns from a table as people save it. The header is the first row that has all the wanted
 * names, in any order and letter case; it also shows what the separator is. Where the columns are
 * given by position, the first row that has numbers there does so.
 */
#pragma once

#include "line_reader.h"

#define CSV_MAX_WANTED 3

/* All by name, or all by position. */
struct csv_columns {
	size_t count;
	const char *names[CSV_MAX_WANTED];
	const char *const *other_names[CSV_MAX_WANTED]; /* each ends with NULL, or is NULL */
	size_t positions[CSV_MAX_WANTED]; /* from 1 */
	bool blanks_may_separate;
	const char *advice; /* for when they are not found; may be NULL */
};

struct csv_cell {
	const char *text; /* with no NUL; the whole row's if there is a problem */
	size_t length;
	const char *problem; /* NULL unless the row has the wrong width */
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

/* Reads up to the header. @input and the names must outlive the reader. */
int csv_reader_open(struct input *input, const struct csv_columns *columns,
		    struct csv_reader **out);
/* NULL is ignored. */
void csv_reader_close(struct csv_reader *reader);

char csv_reader_separator(const struct csv_reader *reader);
/* The text above the header. */
const char *csv_reader_title(const struct csv_reader *reader, size_t *length);

/* Gives every row, starting with any header; @row lasts until the next call. Returns 1 for a row, 0
 * at the end, and -1 for a failure. */
int csv_reader_next(struct csv_reader *reader, const struct csv_row **row);
/* Whether the next call has to read, and so may wait. */
bool csv_reader_is_drained(const struct csv_reader *reader);

/* A value may stand in square or round brackets. 0 if the byte opens neither. */
static inline char csv_closing_bracket(char byte)
{
	return (char)(byte == '[' ? ']' : byte == '(' ? ')' : 0);
}
