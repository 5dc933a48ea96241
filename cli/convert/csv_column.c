#include "csv_column.h"

#include <csv.h>
#include <inttypes.h>

#include "cli/io/csv_reader.h"
#include "cli/io/format.h"
#include "cli/io/parse.h"
#include "cli/io/report.h"

#define ADDED_COLUMNS 3
#define SPREADSHEET_DIGITS 15
/* By chance, a value of 17 digits or more ends in two zeros once in a hundred times. */
#define LEAST_TELLING_TICKS UINT64_C(10000000000000000)
#define CUT_VALUES_TO_REFUSE 6

struct rounding_signs {
	bool ruled_out;
	unsigned int cut_values;
	uint64_t last_ticks, last_step_ticks;
};

struct table_job {
	struct converter *converter;
	struct output *output;
	const char *input_name;
	const char *column;
	bool iso;
	char separator;
	size_t width; /* of the header */
	struct rounding_signs rounding;
	struct decimal stamp; /* of the present row, unless it has a problem */
	const char *problem;
};

static int write_name(struct table_job *job, const struct text_line *header, const char *suffix)
{
	size_t size = strlen(job->column) + strlen(suffix) + sizeof("_ns");
	char *name = must_resize(NULL, 3, size), *quoted = name + size;
	size_t length =
		(size_t)snprintf(name, size, "%s%s%s", job->column, suffix, job->iso ? "" : "_ns");
	const char *old = memmem(header->text, header->length, name, length);
	const char *header_end = header->text + header->length;
	int status = 0;

	if (old && (old == header->text || old[-1] == job->separator) &&
	    (old + length == header_end || old[length] == job->separator))
		status = report_error("%s already has a column '%s'; convert the original file",
				      job->input_name, name);
	output_write(job->output, &job->separator, 1);
	if (strchr(name, job->separator) || strchr(name, '"'))
		output_write(job->output, quoted, csv_write(quoted, 2 * size, name, length));
	else
		output_write(job->output, name, length);
	free(name);
	return status;
}

static int write_names(struct table_job *job, const struct text_line *header)
{
	static const char *const suffixes[ADDED_COLUMNS] = { "_time", "_earliest", "_latest" };

	for (size_t i = 0; i < ADDED_COLUMNS; i++) {
		if (write_name(job, header, suffixes[i]))
			return EXIT_FAILURE;
	}
	return 0;
}

static bool convert_cell(struct table_job *job, const struct csv_row *row,
			 struct timesync_time *time)
{
	const struct csv_cell *cell = &row->cells[0];
	int r = job->problem ? 0 : converter_convert(job->converter, job->stamp, NULL, time);
	const char *problem =
		r < 0 ? converter_strerror(job->converter, job->stamp, r) : job->problem;

	/* An empty cell is a row with no stamp. */
	if (problem && problem != parse_no_value)
		report_bad_value(job->input_name, row->line.number, cell->text, cell->length,
				 problem);
	return !problem;
}

/* Formatted as a number, a rounded value has zeros for its lost digits, and only a run of such
 * values gives that away. Even steps do not count: those come from a program. */
static bool column_is_rounded(struct rounding_signs *signs, uint64_t ticks)
{
	uint64_t step_ticks = ticks - signs->last_ticks;
	char text[FORMAT_SIZE], *end;

	if (LIKELY(signs->ruled_out || ticks < LEAST_TELLING_TICKS))
		return false;
	for (end = format_uint(text, ticks); end[-1] == '0';)
		end--;
	signs->ruled_out = end - text > SPREADSHEET_DIGITS;
	signs->cut_values +=
		end - text == SPREADSHEET_DIGITS && step_ticks != signs->last_step_ticks;
	signs->last_ticks = ticks;
	signs->last_step_ticks = step_ticks;
	return signs->cut_values == CUT_VALUES_TO_REFUSE;
}

static char *put_time(const struct table_job *job, char *out, int64_t ns)
{
	*out = job->separator;
	return format_time(out + 1, ns, job->iso);
}

/* A value that gives no time gets empty cells. */
static void write_times(struct table_job *job, const struct csv_row *row)
{
	struct timesync_time time;
	bool good = convert_cell(job, row, &time);
	char *out = output_reserve(job->output, ADDED_COLUMNS * (FORMAT_SIZE + 1));

	if (good) {
		out = put_time(job, out, time.ns);
		out = put_time(job, out, time.earliest_ns);
		out = put_time(job, out, time.latest_ns);
	} else {
		out = (char *)memset(out, job->separator, ADDED_COLUMNS) + ADDED_COLUMNS;
	}
	output_advance(job->output, out);
}

/* The new cells go under their names, so before any spare separators at the end of the row. */
static size_t insertion_point(const struct table_job *job, const struct csv_row *row)
{
	size_t at = row->line.length;

	for (size_t fields = row->field_count; fields > job->width && !row->cells[0].problem;)
		fields -= row->line.text[--at] == job->separator;
	return at;
}

static int write_row(struct table_job *job, const struct csv_row *row)
{
	const struct text_line *line = &row->line;
	size_t at = row->kind == CSV_ROW_DATA ? insertion_point(job, row) : line->length;
	const struct csv_cell *cell = &row->cells[0];

	if (row->kind == CSV_ROW_DATA)
		job->problem = cell->problem ?
				       cell->problem :
				       stamp_parse(&job->converter->stamp, cell->text, cell->length,
						   job->separator == ';' ? ',' : '.', &job->stamp);
	if (row->kind == CSV_ROW_DATA && !job->problem &&
	    column_is_rounded(&job->rounding, job->stamp.digits))
		return report_error(
			"%s, line %" PRIu64
			": the values of '%s' up to here have only %d digits before their zeros, so a spreadsheet has rounded them; take them from the source again, with the column as text",
			job->input_name, line->number, job->column, SPREADSHEET_DIGITS);
	output_write(job->output, line->text, at);
	if (row->kind == CSV_ROW_DATA) {
		for (size_t fields = row->field_count; fields < job->width; fields++)
			output_write(job->output, &job->separator, 1);
		write_times(job, row);
	} else if (row->kind == CSV_ROW_HEADER) {
		job->width = job->width ? job->width : row->field_count;
		if (write_names(job, line))
			return EXIT_FAILURE;
	}
	output_write(job->output, line->text + at, line->length + line->end_length - at);
	return job->output->failed ? EXIT_FAILURE : 0;
}

static int copy_rows(struct table_job *job, struct csv_reader *reader, bool live)
{
	for (;;) {
		const struct csv_row *row;
		int r;

		if (live && csv_reader_is_drained(reader)) {
			output_flush(job->output);
			converter_expect_new_ticks(job->converter);
		}
		r = csv_reader_next(reader, &row);
		if (r == 0)
			return 0;
		if (r < 0 || write_row(job, row))
			return EXIT_FAILURE;
	}
}

int csv_convert(struct converter *converter, struct input *input, struct output *output,
		const char *column, bool iso)
{
	struct table_job job = { .converter = converter,
				 .output = output,
				 .input_name = input_name(input),
				 .column = column,
				 .iso = iso };
	struct csv_reader *reader;
	const char *title;
	size_t title_length;
	int status;

	if (csv_reader_open(input, &(struct csv_columns){ .count = 1, .names = { column } },
			    &reader))
		return EXIT_FAILURE;
	if (input_is_live(input))
		converter_expect_new_ticks(converter);
	job.separator = csv_reader_separator(reader);
	title = csv_reader_title(reader, &title_length);
	output_write(output, title, title_length);
	status = copy_rows(&job, reader, input_is_live(input));
	csv_reader_close(reader);
	return status;
}
