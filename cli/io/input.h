/* Reads a file or a pipe, plain or gzip, in constant memory, and shows progress on a terminal. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define INPUT_MAX_LINE_MIB 16

struct input;

/* @path is NULL or "-" for standard input. */
int input_open(const char *path, struct input **out);
/* NULL is ignored. */
void input_close(struct input *input);

/* The path, or "standard input". */
const char *input_name(const struct input *input);
/* Whether it is a pipe or a port, where more may yet be written: flush output before each read. */
bool input_is_live(const struct input *input);
/* Whether opening its path again gives the same bytes. */
bool input_can_reopen(const struct input *input);
/* Whether it is a serial port: a terminal, but not the user's own. */
bool input_is_port(const struct input *input);

/* Gives whatever bytes are at hand, waiting only if there are none. They are the caller's to
 * change until the next read. @length is 0 at the end. */
int input_read(struct input *input, char **bytes, size_t *length);

/* The same in whole lines, each with its end (LF, CRLF or CR), except perhaps the very last. */
int input_read_lines(struct input *input, char **lines, size_t *length);

/* Gives the lines last read again, from @from on, with up to @limit bytes of those that follow.
 * It waits for a pipe for a second in all. */
int input_read_ahead(struct input *input, const char *from, size_t limit, char **lines,
		     size_t *length);

/* Where the text of the first of some lines ends; @next gets the start of the second. */
const char *input_split_line(const char *lines, const char *end, const char **next);

/* The length of the UTF-8 byte order mark that @bytes start with, or 0. */
static inline size_t input_bom_length(const char *bytes, size_t length)
{
	return length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
}
