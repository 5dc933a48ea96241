/* Buffered output, to standard output or to a file that appears whole or not at all. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#include "lib/base/util.h"

#define OUTPUT_BUFFER_BYTES ((size_t)128 * 1024)

/* A program has one output file open at a time. */
struct output {
	const char *name;
	char *final_path; /* NULL unless fd is a temporary file that will be renamed */
	int fd; /* for writers that need an empty regular file: see output_open_file() */
	bool failed; /* a write failed and was reported; later ones are dropped */
	bool is_terminal;
	gzFile gzip;
	char *buffer;
	size_t used;
};

/* @path is NULL or "-" for standard output. A name that ends in .gz gives gzip. */
int output_open(struct output *output, const char *path);
/* The same, but refuses anything other than a plain, regular file. */
int output_open_file(struct output *output, const char *path);
/* Makes output_open() refuse to replace this file. */
void output_protect(const char *path);

/* @status is the work's so far. If it is 0 the file is put in place, else it is discarded. Returns
 * @status, or a failure if any write failed. */
int output_close(struct output *output, int status);

/* Fails if any write has. */
int output_flush(struct output *output);

/* The slow half of output_write(). */
void output_write_in_parts(struct output *output, const void *bytes, size_t length);
void output_printf(struct output *output, const char *format, ...) PRINTF_LIKE(2, 3);

static inline void output_write(struct output *output, const void *bytes, size_t length)
{
	if (UNLIKELY(length > OUTPUT_BUFFER_BYTES - output->used)) {
		output_write_in_parts(output, bytes, length);
	} else if (length) {
		memcpy(output->buffer + output->used, bytes, length);
		output->used += length;
	}
}

static inline void output_text(struct output *output, const char *text)
{
	output_write(output, text, strlen(text));
}

/* Room to format up to @length bytes in place (OUTPUT_BUFFER_BYTES at most), after which
 * output_advance() takes the end of what was written. */
static inline char *output_reserve(struct output *output, size_t length)
{
	if (UNLIKELY(output->used + length > OUTPUT_BUFFER_BYTES))
		output_flush(output);
	return output->buffer + output->used;
}

static inline void output_advance(struct output *output, const char *end)
{
	output->used = (size_t)(end - output->buffer);
}
