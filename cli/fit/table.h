/* Reads the table that `fit` and `push` take: on each row, a counter between two host times. */
#pragma once

#include "table_options.h"

struct table_row {
	/* The times are widened by their coarseness, unless they are in the wrong order. Under
	 * wrap_ticks the count goes on across wraps, from one whole lap plus the first value. */
	struct timesync_reading reading;
	uint64_t line;
	bool has_restarted; /* the count began again, as the wraps since the last row are unknown */
};

/* The same time in both columns of every row is one host time, unless a read fits in its digit. */
enum table_brackets {
	TABLE_BRACKETS_GIVEN, /* by two times that differ, or by --within */
	TABLE_BRACKETS_IN_DIGIT, /* perhaps, as the times are coarse */
	TABLE_BRACKETS_MISSING,
};

#define TABLE_NO_WIDTH                                                                            \
	"each row has the same time twice, like a time of arrival; read the clock before each "   \
	"request and again after its reply, or say how far from that time a read may have been, " \
	"as in --within 5ms"

struct table;

/* Reads up to the first row. @input and @options must outlive the table. */
int table_open(struct input *input, const struct table_options *options, struct table **out);
/* NULL is ignored. */
void table_close(struct table *table);

/* Returns 1 for a row, 0 at the end, and -1 for a failure. */
int table_next(struct table *table, struct table_row *row);
/* Of the rows so far. */
enum table_brackets table_brackets(const struct table *table);
/* Has table_next() make this call whenever it is about to read more input. Once a row was good, a
 * bad one is then left out with a warning, as the tool that prints them may fail now and then. */
void table_set_live(struct table *table, void (*call)(void *context), void *context);
