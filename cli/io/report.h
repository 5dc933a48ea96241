/* Messages on standard error. Control characters are escaped, so any text may go into them. */
#pragma once

#include <stdlib.h>

#include "lib/base/util.h"

#define EXIT_USAGE 2

void report_set_command(const char *name);

/* Name the cause and the next step. They return EXIT_FAILURE and EXIT_USAGE. */
int report_error(const char *format, ...) PRINTF_LIKE(1, 2);
int report_usage(const char *format, ...) PRINTF_LIKE(1, 2);
void report_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* A value that gave no time, from @line of the input @name, or from the command line if @name is
 * NULL. The work goes on, and the program's exit status becomes a failure. */
void report_bad_value(const char *name, uint64_t line, const char *value, size_t length,
		      const char *cause);

/* Shows how much of an input is read, once that has taken a while and only on a terminal.
 * @total_bytes is 0 if unknown. */
void report_progress(const char *name, uint64_t done_bytes, uint64_t total_bytes);
void report_end_progress(void);

/* Sums up the bad values, and gives the program's exit status. */
int report_finish(int status);

/* realloc() for @count items, which ends the program when memory runs out. */
void *must_resize(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));
/* Likewise, for many megabytes that are filled from the start, perhaps only in part. */
void *must_reserve(void *bytes, size_t size) __attribute__((returns_nonnull));
