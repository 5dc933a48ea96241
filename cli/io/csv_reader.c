/* libcsv reads quoted fields. It is fed a line at a time, so that each row keeps its own text. */
#include "csv_reader.h"

#include <assert.h>
#include <csv.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "byte_buffer.h"
#include "report.h"

#define MAX_TITLE_LINES 10000
#define MAX_REPEATED_TITLE_BYTES 4096
#define MAX_ROW_BYTES ((size_t)INPUT_MAX_LINE_MIB << 20)
/* libcsv grows its buffer by this much at a time. */
#define FIELD_BLOCK_BYTES ((size_t)1 << 20)
/* Every line end outside quotes then ends a row, even a blank one. */
#define PARSER_OPTIONS CSV_REPALL_NL
#define LEAST_HEX_DIGITS 4 /* shorter words may be names */
#define MAX_BRACKETED 64

/* The blank stands for any run of blanks and tabs. */
static const char separators[] = ",;\t| ";

struct column {
	const char *name; /* NULL if it is given by position */
	const char *const *other_names;
	size_t index;
	unsigned int matches, exact_matches;
	struct byte_buffer text;
};

struct csv_reader {
	struct line_reader lines;
	struct csv_parser parser;
	struct column columns[CSV_MAX_WANTED];
	size_t column_count, separator_count;
	size_t header_width, first_data_width;
	struct byte_buffer title, joined, squeezed;
	bool first_row_is_next;
	struct csv_row row;
	size_t filled_width; /* the row's fields up to the last that is not empty */
	size_t names_in_row;
	bool row_ended;
	char width_problem[128];
};

static int fold(char byte)
{
	return byte == ' ' ? '_' : tolower((unsigned char)byte);
}

/* libcsv trims a field only outside its quotes. A header may also be written as a comment. */
static bool is_name(const char *name, const char *field, size_t length, bool *exact)
{
	size_t bom_length = input_bom_length(field, length);

	field += bom_length;
	length -= bom_length;
	for (; length && (*field == ' ' || (*field == '#' && *name != '#')); length--)
		field++;
	while (length && field[length - 1] == ' ')
		length--;
	if (length != strlen(name))
		return false;
	for (size_t i = 0; i < length; i++) {
		if (fold(name[i]) != fold(field[i]))
			return false;
	}
	*exact = memcmp(name, field, length) == 0;
	return true;
}

static bool names_column(const struct column *column, const char *field, size_t length, bool *exact)
{
	bool other_is_exact;

	*exact = false;
	for (const char *const *other = column->other_names; other && *other; other++)
		if (is_name(*other, field, length, &other_is_exact))
			return true;
	return column->name && is_name(column->name, field, length, exact);
}

/* Or a date, a long hex word, or one of them in brackets. Another separator within it shows that
 * this one is wrong. */
static bool is_number(const char *field, size_t length)
{
	const char *end = field + length;
	bool is_date, is_hex = length >= LEAST_HEX_DIGITS;

	if (length && csv_closing_bracket(*field) && end[-1] != csv_closing_bracket(*field))
		return false;
	while (field < end && strchr("[( -", *field))
		field++;
	is_date = end - field > 10 && field[4] == '-';
	for (const char *at = field; at < end; at++) {
		if (strchr(";\t|", *at) || (*at == ' ' && !is_date))
			return false;
		is_hex &= isxdigit((unsigned char)*at) != 0;
	}
	return field < end && (isdigit((unsigned char)*field) || *field == '.' || is_hex);
}

/* Where a word such as "[  12.345678]" ends, whose blanks separate nothing; else NULL. */
static const char *end_of_bracketed(const char *text, const char *end)
{
	char bracket = csv_closing_bracket(*text);
	const char *close =
		bracket ? memchr(text, bracket, MIN((size_t)(end - text), MAX_BRACKETED)) : NULL;

	if (!close || (close + 1 < end && !isblank((unsigned char)close[1])) ||
	    memchr(text, '"', (size_t)(close - text)))
		return NULL;
	return is_number(text, (size_t)(close + 1 - text)) ? close + 1 : NULL;
}

/* Leaves one blank between fields, and drops the '#' before a header. */
static const char *squeeze(struct csv_reader *reader, const char *text, size_t *length)
{
	struct byte_buffer *squeezed = &reader->squeezed;
	const char *end = text + *length;

	squeezed->length = 0;
	while (text < end) {
		const char *start = text, *bracketed = end_of_bracketed(text, end);

		text = bracketed ? bracketed : text;
		while (text < end && !isblank((unsigned char)*text))
			text++;
		if (text > start && (squeezed->length || text - start > 1 || *start != '#')) {
			byte_buffer_append(squeezed, " ", squeezed->length > 0);
			byte_buffer_append(squeezed, "\"", bracketed != NULL);
			byte_buffer_append(squeezed, start, (size_t)(text - start));
			byte_buffer_append(squeezed, "\"", bracketed != NULL);
		}
		text += text < end;
	}
	*length = squeezed->length;
	return squeezed->bytes;
}

static void on_header_field(void *field, size_t length, void *context)
{
	struct csv_reader *reader = context;

	for (size_t i = 0; i < reader->column_count; i++) {
		struct column *column = &reader->columns[i];
		bool exact;

		if (!column->name && column->index == reader->header_width)
			column->matches += is_number(field, length);
		if (!names_column(column, field, length, &exact))
			continue;
		if (exact || !column->exact_matches)
			column->index = reader->header_width;
		column->matches++;
		column->exact_matches += exact;
	}
	reader->header_width++;
}

/* Returns how many of the names the line has. */
static size_t try_header(struct csv_reader *reader, const struct text_line *line, char separator)
{
	size_t bom_length = input_bom_length(line->text, line->length), found = 0;
	const char *text = line->text + bom_length;
	size_t length = line->length - bom_length;

	if (!reader->columns[0].name && length && *text == '#')
		return 0;
	if (separator == ' ')
		text = squeeze(reader, text, &length);
	for (size_t i = 0; i < reader->column_count; i++)
		reader->columns[i].matches = reader->columns[i].exact_matches = 0;
	reader->header_width = 0;
	csv_set_delim(&reader->parser, (unsigned char)separator);
	csv_parse(&reader->parser, text, length, on_header_field, NULL, reader);
	csv_fini(&reader->parser, on_header_field, NULL, reader);
	for (size_t i = 0; i < reader->column_count; i++)
		found += reader->columns[i].matches > 0;
	return found;
}

/* The row that looks most like a header, for the message when none will do. */
struct near_miss {
	size_t found, width;
	const char *missing;
	uint64_t number;
	char text[200];
};

static bool is_header(struct csv_reader *reader, const struct text_line *line,
		      struct near_miss *best)
{
	for (const char *separator = separators; separator < separators + reader->separator_count;
	     separator++) {
		size_t found = try_header(reader, line, *separator), missing = 0;

		if (found == reader->column_count)
			return true;
		if (!reader->columns[0].name || found < best->found ||
		    (found == best->found && reader->header_width <= best->width))
			continue;
		while (reader->columns[missing].matches)
			missing++;
		*best = (struct near_miss){ .found = found,
					    .width = reader->header_width,
					    .missing = reader->columns[missing].name,
					    .number = line->number };
		SET_TEXT(best->text, "%.*s", (int)line->length, line->text);
	}
	return false;
}

static int refuse_repeated_names(const struct csv_reader *reader)
{
	for (size_t i = 0; i < reader->column_count; i++) {
		const struct column *column = &reader->columns[i];

		if (column->matches > 1 && column->exact_matches != 1)
			return report_error(
				"%s, line %" PRIu64
				": more than one column is named '%s'; rename the others",
				input_name(reader->lines.input), reader->row.line.number,
				column->name);
	}
	return 0;
}

static int find_header(struct csv_reader *reader, const char *advice)
{
	const char *name = input_name(reader->lines.input);
	struct text_line *line = &reader->row.line;
	struct near_miss best = { 0 };
	int r;

	while ((r = line_reader_next(&reader->lines, line)) > 0) {
		if (is_header(reader, line, &best))
			return refuse_repeated_names(reader);
		if (line->number > MAX_TITLE_LINES || reader->title.length > MAX_ROW_BYTES)
			break;
		byte_buffer_append(&reader->title, line->text, line->length + line->end_length);
	}
	if (r < 0)
		return EXIT_FAILURE;
	if (!reader->columns[0].name)
		return report_error(
			"%s has no row with numbers in those columns; they count from 1", name);
	if (!best.missing)
		return report_error("%s is empty; it needs a header row that names the column '%s'",
				    name, reader->columns[0].name);
	return report_error("%s has no column '%s'; the nearest to a header row is line %" PRIu64
			    ": %s%s",
			    name, best.missing, best.number, best.text, advice);
}

int csv_reader_open(struct input *input, const struct csv_columns *columns, struct csv_reader **out)
{
	struct csv_reader *reader = must_resize(NULL, 1, sizeof(*reader));

	assert(columns->count >= 1 && columns->count <= CSV_MAX_WANTED);
	*reader = (struct csv_reader){ .lines.input = input,
				       .column_count = columns->count,
				       .separator_count =
					       strlen(separators) - !columns->blanks_may_separate,
				       .first_row_is_next = true };
	for (size_t i = 0; i < columns->count; i++)
		reader->columns[i] = (struct column){ .name = columns->names[i],
						      .other_names = columns->other_names[i],
						      .index = columns->positions[i] - 1 };
	csv_init(&reader->parser, PARSER_OPTIONS);
	csv_set_blk_size(&reader->parser, FIELD_BLOCK_BYTES);
	if (find_header(reader, columns->advice ? columns->advice : "")) {
		csv_reader_close(reader);
		return EXIT_FAILURE;
	}
	*out = reader;
	return 0;
}

void csv_reader_close(struct csv_reader *reader)
{
	if (!reader)
		return;
	csv_free(&reader->parser);
	for (size_t i = 0; i < reader->column_count; i++)
		free(reader->columns[i].text.bytes);
	free(reader->squeezed.bytes);
	free(reader->title.bytes);
	free(reader->joined.bytes);
	free(reader);
}

char csv_reader_separator(const struct csv_reader *reader)
{
	return (char)reader->parser.delim_char;
}

const char *csv_reader_title(const struct csv_reader *reader, size_t *length)
{
	*length = reader->title.length;
	return reader->title.bytes;
}

bool csv_reader_is_drained(const struct csv_reader *reader)
{
	return !reader->first_row_is_next && line_reader_is_drained(&reader->lines);
}

/* @field is copied unless it lasts as long as the row. */
static inline void add_field(struct csv_reader *reader, const char *field, size_t length,
			     bool lasts)
{
	size_t index = reader->row.field_count++;

	if (length)
		reader->filled_width = index + 1;
	for (size_t i = 0; i < reader->column_count; i++) {
		struct column *column = &reader->columns[i];
		bool exact;

		if (column->index != index)
			continue;
		column->text.length = 0;
		byte_buffer_append(&column->text, field, lasts ? 0 : length);
		reader->row.cells[i] = (struct csv_cell){ lasts	 ? field :
							  length ? column->text.bytes :
								   "",
							  length, NULL };
		if (UNLIKELY(length && !isdigit((unsigned char)*field)))
			reader->names_in_row += names_column(column, field, length, &exact);
	}
}

static void on_field(void *field, size_t length, void *context)
{
	add_field(context, field, length, false);
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

/* A row with no quote is split as libcsv would, which takes a quarter of a conversion's time. */
static void split_plain(struct csv_reader *reader, const char *at, const char *end)
{
	for (const char *next; !reader->row_ended; at = next + 1) {
		const char *stop = memchr(at, reader->parser.delim_char, (size_t)(end - at));

		reader->row_ended = !stop;
		next = stop = stop ?: end;
		while (at < stop && is_blank(*at))
			at++;
		while (at < stop && is_blank(stop[-1]))
			stop--;
		add_field(reader, at, (size_t)(stop - at), true);
	}
}

static void on_row_end(int byte, void *context)
{
	((struct csv_reader *)context)->row_ended = true;
}

static bool feed(struct csv_reader *reader, const struct text_line *line, size_t skipped)
{
	bool is_squeezed = reader->parser.delim_char == ' ';
	bool has_end = line->end_length && !is_squeezed;
	size_t length = line->length - skipped + has_end;
	const char *text = line->text + skipped;

	if (is_squeezed)
		text = squeeze(reader, text, &length);
	if (csv_parse(&reader->parser, text, length, on_field, on_row_end, reader) != length)
		return false;
	return has_end || csv_parse(&reader->parser, "\n", 1, on_field, on_row_end, reader);
}

/* Reads on while a quote is open; strictly, or a stray one would swallow rows up to the next. */
static int join_lines(struct csv_reader *reader)
{
	struct text_line *whole = &reader->row.line, line = *whole;
	int r;

	csv_set_opts(&reader->parser, PARSER_OPTIONS | CSV_STRICT);
	reader->joined.length = 0;
	byte_buffer_append(&reader->joined, line.text, line.length + line.end_length);
	while (!reader->row_ended) {
		r = line_reader_next(&reader->lines, &line);
		if (r < 0)
			return EXIT_FAILURE;
		if (r == 0 || reader->joined.length > MAX_ROW_BYTES || !feed(reader, &line, 0))
			return report_error(
				"%s, line %" PRIu64
				": a quote is opened and not closed; close it, or remove it",
				input_name(reader->lines.input), whole->number);
		byte_buffer_append(&reader->joined, line.text, line.length + line.end_length);
	}
	csv_set_opts(&reader->parser, PARSER_OPTIONS);
	*whole = (struct text_line){ reader->joined.bytes, reader->joined.length - line.end_length,
				     line.end_length, whole->number };
	return 0;
}

/* A field too many shifts the others, so no value of such a row can be trusted. Only a separator
 * at the end of every row is harmless, and what follows columns that are given by position. */
static void check_width(struct csv_reader *reader)
{
	struct csv_row *row = &reader->row;
	bool too_wide;

	if (!reader->first_data_width)
		reader->first_data_width = row->field_count;
	if (LIKELY(row->field_count == reader->header_width))
		return;
	too_wide = reader->columns[0].name &&
		   (reader->filled_width > reader->header_width ||
		    row->field_count > MAX(reader->header_width, reader->first_data_width));
	for (size_t i = 0; i < reader->column_count; i++) {
		if (!too_wide && reader->columns[i].index < row->field_count)
			continue;
		SET_TEXT(reader->width_problem, "fields in this row: %zu, and in the %s: %zu%s",
			 row->field_count, reader->columns[0].name ? "header" : "first",
			 reader->header_width,
			 too_wide ? "; quote any text that holds the separator" : "");
		row->cells[i] = (struct csv_cell){ row->line.text, row->line.length,
						   reader->width_problem };
	}
}

/* Where the columns have no names, a header is known by having stood above the first row. */
static bool is_in_title(const struct csv_reader *reader, const struct text_line *line)
{
	return reader->title.length && line->length && !isdigit((unsigned char)*line->text) &&
	       memmem(reader->title.bytes, MIN(reader->title.length, MAX_REPEATED_TITLE_BYTES),
		      line->text, line->length);
}

static enum csv_row_kind classify(const struct csv_reader *reader)
{
	const struct csv_row *row = &reader->row;

	if (reader->columns[0].name ?
		    reader->first_row_is_next || reader->names_in_row == reader->column_count :
		    is_in_title(reader, &row->line))
		return CSV_ROW_HEADER;
	if (reader->filled_width == 0 ||
	    (row->line.text[0] == '#' && row->field_count < reader->header_width))
		return CSV_ROW_FILLER;
	return CSV_ROW_DATA;
}

int csv_reader_next(struct csv_reader *reader, const struct csv_row **out)
{
	struct csv_row *row = &reader->row;
	int r = reader->first_row_is_next ? 1 : line_reader_next(&reader->lines, &row->line);
	size_t skipped;

	if (r <= 0)
		return r;
	row->field_count = reader->filled_width = reader->names_in_row = 0;
	reader->row_ended = false;
	skipped = input_bom_length(row->line.text, row->line.length);
	if (reader->parser.delim_char != ' ' && !memchr(row->line.text, '"', row->line.length))
		split_plain(reader, row->line.text + skipped, row->line.text + row->line.length);
	else if (!feed(reader, &row->line, skipped))
		exit(report_error("out of memory"));
	if (!reader->row_ended && join_lines(reader))
		return -1;
	row->kind = classify(reader);
	if (reader->first_row_is_next)
		reader->header_width = row->field_count;
	if (row->kind == CSV_ROW_DATA)
		check_width(reader);
	reader->first_row_is_next = false;
	*out = row;
	return 1;
}
