#include "line_reader.h"

int line_reader_fill(struct line_reader *reader)
{
	size_t length;
	char *text;

	if (input_read_lines(reader->input, &text, &length))
		return -1;
	reader->at = text;
	reader->end = text + length;
	return length > 0;
}

int line_reader_next(struct line_reader *reader, struct text_line *line)
{
	int r = line_reader_is_drained(reader) ? line_reader_fill(reader) : 1;
	const char *stop;

	if (r <= 0)
		return r;
	line->text = reader->at;
	stop = input_split_line(line->text, reader->end, &reader->at);
	line->length = (size_t)(stop - line->text);
	line->end_length = (size_t)(reader->at - stop);
	line->number = ++reader->number;
	return 1;
}
