#include "table.h"

#include <inttypes.h>
#include <math.h>

#include "cli/io/report.h"
#include "table_count.h"
#include "table_time.h"
#include "table_wrap.h"

/* A wall clock shows no earlier time, unless it was never set; an uptime no later one. */
#define YEAR_2000_NS (INT64_C(946684800) * NS_PER_S)
#define SAME_FALL_PARTS 1000
#define SHOWN_BYTES 64

enum column { BEFORE, TICKS, AFTER };

struct table {
	const struct table_options *options;
	struct input *input;
	struct csv_reader *reader;
	char names[CSV_MAX_WANTED][SHOWN_BYTES]; /* from the latest header, as are their units */
	int64_t named_unit_ns[CSV_MAX_WANTED];
	int64_t finest_digit_ns;
	uint64_t empty_rows;
	bool has_width; /* on some row, the two times differ */
	struct table_wrap wrap;
	double last_fall; /* in ticks */
	bool has_warned_of_wrap, has_warned_of_brackets;
	bool has_just_fallen;
	char other_point;
	void (*before_waiting)(void *context);
	void *context;
	struct table_row last; /* the latest in the right order; its line is 0 before the first */
	int64_t last_written_before_ns;
};

/* A row as it was written. */
struct values {
	struct table_time before, after;
	struct table_count count;
	enum column bad_column;
};

int table_open(struct input *input, const struct table_options *options, struct table **out)
{
	struct csv_reader *reader;

	if (csv_reader_open(input, &options->columns, &reader))
		return EXIT_FAILURE;
	*out = must_resize(NULL, 1, sizeof(**out));
	**out = (struct table){ .options = options,
				.input = input,
				.reader = reader,
				.other_point = csv_reader_separator(reader) == ',' ? '.' : ',',
				.finest_digit_ns = options->host_step_ns ? 0 : INT64_MAX };
	for (size_t i = 0; i < CSV_MAX_WANTED; i++)
		SET_TEXT((*out)->names[i], "%zu", options->columns.positions[i]);
	return 0;
}

void table_close(struct table *table)
{
	if (table)
		csv_reader_close(table->reader);
	free(table);
}

void table_set_live(struct table *table, void (*call)(void *context), void *context)
{
	table->before_waiting = call;
	table->context = context;
}

/* 0 if nothing states it. */
static int64_t host_unit_ns(const struct table *table, enum column column)
{
	return table->options->host_unit_ns ? table->options->host_unit_ns :
					      table->named_unit_ns[column];
}

/* Nanoseconds may go unsaid only for a wall clock, where any other unit gives the wrong century. */
static const char *parse_host_time(const struct table *table, const struct csv_cell *cell,
				   enum column column, struct table_time *time)
{
	const struct table_options *options = table->options;
	const int64_t unit_ns = host_unit_ns(table, column);
	const char *problem = table_time_parse(cell->text, cell->length, unit_ns ? unit_ns : 1,
					       table->other_point, time);

	if (problem || table->last.line)
		return problem;
	if (options->clock != CLOCK_REALTIME && time->ns >= YEAR_2000_NS)
		return "that is a wall-clock time, or in another unit; check --clock and --host-unit";
	if (options->clock_choice < 0 && time->ns < YEAR_2000_NS)
		return "that host time is before the year 2000; give its unit with --host-unit, or "
		       "for an uptime fit's --clock";
	if (!unit_ns && time->ns < YEAR_2000_NS)
		return "say which unit the host times have, with --host-unit";
	return NULL;
}

/* As dmesg, candump and serial terminals print a time. */
static struct csv_cell without_brackets(struct csv_cell cell)
{
	if (cell.length > 2 && csv_closing_bracket(cell.text[0]) &&
	    cell.text[cell.length - 1] == csv_closing_bracket(cell.text[0]))
		return (struct csv_cell){ cell.text + 1, cell.length - 2, cell.problem };
	return cell;
}

static const char *parse_row(const struct table *table, const struct csv_row *row,
			     struct values *values)
{
	const char *problem = NULL;

	for (enum column column = BEFORE; !problem && column < table->options->columns.count;
	     column++) {
		const struct csv_cell cell = without_brackets(row->cells[column]);

		values->bad_column = column;
		if (cell.problem)
			problem = cell.problem;
		else if (column != TICKS)
			problem = parse_host_time(table, &cell, column,
						  column == BEFORE ? &values->before :
								     &values->after);
		else
			problem = table_count_parse(cell.text, cell.length, table->options,
						    table->other_point, &values->count);
	}
	if (table->options->columns.count <= AFTER)
		values->after = values->before;
	return problem;
}

/*
 * A time may be off by its last digit; zeros at its end count only once the log has shown another
 * digit there. A whole number was most likely cut off, and at worst rounded.
 */
static struct timesync_reading widen(struct table *table, const struct values *values)
{
	const struct table_options *options = table->options;
	const struct table_time *before = &values->before, *after = &values->after;
	/* One exact time in a few hundred looks like a double, but hardly ever two. */
	const int64_t double_ns = before->double_ns && after->double_ns ? after->double_ns : 0;
	const int64_t doubt_ns = options->within_ns + values->count.doubt_ns + double_ns;
	struct timesync_reading reading = { before->ns - doubt_ns, values->count.ticks,
					    after->ns + options->host_step_ns + doubt_ns };
	int64_t digit_ns;

	table->finest_digit_ns =
		MIN(table->finest_digit_ns, MIN(before->nonzero_digit_ns, after->nonzero_digit_ns));
	digit_ns = MAX(before->digit_ns, table->finest_digit_ns);
	reading.before_ns -= digit_ns == host_unit_ns(table, BEFORE) ? digit_ns / 2 : digit_ns;
	reading.after_ns += MAX(after->digit_ns, table->finest_digit_ns);

	/* Where trailing zeros are left out, a coarse time must not look like a step back. */
	if (table->last.line && before->ns >= table->last_written_before_ns &&
	    !values->count.doubt_ns)
		reading.before_ns = MAX(reading.before_ns, table->last.reading.before_ns);
	return reading;
}

/* Resets seldom come at the same count twice in a row. */
static void warn_if_wrapping(struct table *table, const struct table_row *row)
{
	const struct timesync_reading *last = &table->last.reading, *now = &row->reading;
	const double moved = (double)(now->before_ns - last->before_ns) * table->options->hz / 1e9;
	const double fall = (double)last->ticks + moved - (double)now->ticks;
	/* One that falls on every row counts down, or wraps too quickly for this to tell. */
	const bool falls_again = table->has_just_fallen;

	table->has_just_fallen = now->ticks < last->ticks;
	if (table->options->counter.bits < 64 || !table->has_just_fallen || falls_again ||
	    table->has_warned_of_wrap)
		return;
	table->has_warned_of_wrap = fabs(fall - table->last_fall) < fall / SAME_FALL_PARTS;
	table->last_fall = fall;
	if (table->has_warned_of_wrap && fall > 2 * moved)
		report_warning("%s, line %" PRIu64
			       ": the counter has again fallen by about %.0f; if it "
			       "wraps, give --bits, or fit's --wrap",
			       input_name(table->input), row->line, fall);
}

static void take_values(struct table *table, const struct values *values, struct table_row *out)
{
	if (values->after.ns < values->before.ns) {
		out->reading = (struct timesync_reading){ values->before.ns, values->count.ticks,
							  values->after.ns };
		return;
	}
	out->reading = widen(table, values);
	table->has_width |= values->after.ns > values->before.ns;
	if (table->options->wrap_ticks)
		out->has_restarted =
			table_wrap_add_laps(&table->wrap, table->options, &out->reading);
	else
		warn_if_wrapping(table, out);
	table->last = *out;
	table->last_written_before_ns = values->before.ns;
}

enum table_brackets table_brackets(const struct table *table)
{
	if (!table->last.line || table->has_width || table->options->within_ns)
		return TABLE_BRACKETS_GIVEN;
	return table->options->host_step_ns || table->finest_digit_ns >= NS_PER_MS ?
		       TABLE_BRACKETS_IN_DIGIT :
		       TABLE_BRACKETS_MISSING;
}

/* Among blanks, a read that gave no value leaves the row short. */
static bool lacks_value(const struct table *table, const struct csv_row *row)
{
	bool is_short = false, is_empty = false;

	for (size_t i = 0; i < table->options->columns.count; i++) {
		is_short |= row->cells[i].problem != NULL;
		is_empty |= row->cells[i].length == 0;
	}
	return is_empty || (is_short && csv_reader_separator(table->reader) == ' ');
}

/* Returns 0 if the row may be left out, and otherwise -1. */
static int judge_bad_row(struct table *table, const struct csv_row *row, enum column column,
			 const char *problem)
{
	const struct csv_cell *cell = &row->cells[column];
	char text[2 * TIMESYNC_TEXT_SIZE];

	if (row->line.text[0] == '#')
		return 0;
	if (table->last.line && row->line.end_length == 0) {
		report_warning("%s, line %" PRIu64 " is cut short, and is left out",
			       input_name(table->input), row->line.number);
		return 0;
	}
	if (lacks_value(table, row)) {
		table->empty_rows++;
		return 0;
	}
	SET_TEXT(text, "line %" PRIu64 ", column %s: '%.*s': %s", row->line.number,
		 table->names[column], (int)MIN(cell->length, SHOWN_BYTES), cell->text, problem);
	if (!table->before_waiting || !table->last.line) {
		report_error("%s, %s", input_name(table->input), text);
		return -1;
	}
	report_warning("%s, %s; the row is left out", input_name(table->input), text);
	return 0;
}

static void take_header(struct table *table, const struct csv_row *row)
{
	const struct csv_columns *columns = &table->options->columns;

	for (size_t i = 0; i < columns->count && columns->names[i]; i++) {
		const struct csv_cell *cell = &row->cells[i];

		SET_TEXT(table->names[i], "%.*s", (int)MIN(cell->length, SHOWN_BYTES), cell->text);
		table->named_unit_ns[i] = table_unit_of_name(cell->text, cell->length);
	}
}

/* Returns 1 if it gave a reading, 0 if it is left out, and -1 for a failure. */
static int take_row(struct table *table, const struct csv_row *row, struct table_row *out)
{
	struct values values = { 0 };
	const char *problem;

	if (row->kind == CSV_ROW_HEADER)
		take_header(table, row);
	if (row->kind != CSV_ROW_DATA ||
	    (row->line.text[0] == '#' && csv_reader_separator(table->reader) == ' '))
		return 0;
	problem = parse_row(table, row, &values);
	if (problem)
		return judge_bad_row(table, row, values.bad_column, problem);
	*out = (struct table_row){ .line = row->line.number };
	take_values(table, &values, out);
	if (!table->before_waiting || table_brackets(table) != TABLE_BRACKETS_MISSING)
		return 1;
	if (!table->has_warned_of_brackets)
		report_warning("%s, line %" PRIu64 ": rows are left out while " TABLE_NO_WIDTH,
			       input_name(table->input), out->line);
	table->has_warned_of_brackets = true;
	return 0;
}

int table_next(struct table *table, struct table_row *out)
{
	const struct csv_row *row;
	int r;

	do {
		if (table->before_waiting && csv_reader_is_drained(table->reader))
			table->before_waiting(table->context);
		r = csv_reader_next(table->reader, &row);
	} while (r > 0 && (r = take_row(table, row, out)) == 0);
	if (r == 0 && table->empty_rows)
		report_warning("%s: rows with an empty cell are left out: %" PRIu64,
			       input_name(table->input), table->empty_rows);
	return r;
}
