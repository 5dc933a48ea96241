/* `timesync convert`: one line out for each value in. */
#include <unistd.h>

#include "csv_column.h"
#include "cli/commands.h"
#include "cli/io/format.h"
#include "cli/io/json.h"
#include "cli/io/parse.h"

/* Small enough to stay in the cache, and large enough to pay for the set-up of a shuffled batch. */
#define BATCH_SIZE 2048

enum { FORMAT_NS, FORMAT_ISO };

struct conversion {
	struct converter converter;
	struct output output;
	struct json json;
	bool bounds, as_json, csv;
	int format;
	const char *column;
	const char *input_name; /* NULL for the command line */
	const char *lines_end; /* of the block in hand */
	uint64_t lines_done;
	/* The good values that follow those lines, one on each line. */
	size_t count;
	const char *texts[BATCH_SIZE + 1];
	uint64_t ticks[BATCH_SIZE];
	int64_t ns[BATCH_SIZE], earliest_ns[BATCH_SIZE], latest_ns[BATCH_SIZE];
};

static size_t text_length(const struct conversion *conversion, const char *text)
{
	const char *next;

	if (!conversion->input_name)
		return strlen(text);
	return (size_t)(input_split_line(text, conversion->lines_end, &next) - text);
}

static void print_failure(struct conversion *conversion, const char *text, const char *cause)
{
	struct json *json = &conversion->json;
	size_t length = text_length(conversion, text);

	report_bad_value(conversion->input_name, conversion->lines_done + 1, text, length, cause);
	if (!conversion->as_json) {
		output_text(&conversion->output,
			    conversion->bounds ? "error error error\n" : "error\n");
		return;
	}
	json_open_object(json, NULL);
	json_bytes(json, "input", text, length);
	json_text(json, "error", cause);
	json_close_object(json);
}

static inline void print_times(struct conversion *conversion, int64_t ns, int64_t earliest_ns,
			       int64_t latest_ns)
{
	char *at = output_reserve(&conversion->output, 3 * FORMAT_SIZE);
	bool iso = conversion->format == FORMAT_ISO;

	at = format_time(at, ns, iso);
	if (conversion->bounds) {
		*at = ' ';
		at = format_time(at + 1, earliest_ns, iso);
		*at = ' ';
		at = format_time(at + 1, latest_ns, iso);
	}
	*at = '\n';
	output_advance(&conversion->output, at + 1);
}

static void convert_one(struct conversion *conversion, struct decimal stamp, const char *text)
{
	struct converter *converter = &conversion->converter;
	struct timesync_time time;
	int r = converter_convert(converter, stamp, NULL, &time);

	if (r < 0) {
		print_failure(conversion, text, converter_strerror(converter, stamp, r));
	} else if (conversion->as_json) {
		json_open_object(&conversion->json, NULL);
		if (converter->stamp.unit <= TIMESYNC_UNIT_TICKS && !stamp.is_negative)
			json_uint(&conversion->json, "ticks", stamp.digits);
		else
			json_bytes(&conversion->json, "input", text, text_length(conversion, text));
		json_time(&conversion->json, &time, converter->query.clock == CLOCK_REALTIME);
		json_close_object(&conversion->json);
	} else {
		print_times(conversion, time.ns, time.earliest_ns, time.latest_ns);
	}
}

static void convert_together(struct conversion *conversion)
{
	converter_convert_batch(&conversion->converter, conversion->ticks, conversion->ns,
				conversion->bounds ? conversion->earliest_ns : NULL,
				conversion->bounds ? conversion->latest_ns : NULL,
				conversion->count);
	for (size_t i = 0; i < conversion->count; i++, conversion->lines_done++) {
		if (LIKELY(conversion->ns[i] != INT64_MIN))
			print_times(conversion, conversion->ns[i], conversion->earliest_ns[i],
				    conversion->latest_ns[i]);
		else
			convert_one(conversion, (struct decimal){ .digits = conversion->ticks[i] },
				    conversion->texts[i]);
	}
}

static void print_batch(struct conversion *conversion)
{
	if (conversion->as_json || !conversion->converter.is_plain) {
		for (size_t i = 0; i < conversion->count; i++, conversion->lines_done++)
			convert_one(conversion, (struct decimal){ .digits = conversion->ticks[i] },
				    conversion->texts[i]);
	} else if (conversion->count) {
		convert_together(conversion);
	}
	conversion->count = 0;
}

static void add_value(struct conversion *conversion, const char *text, size_t length)
{
	struct decimal stamp;
	const char *problem = stamp_parse(&conversion->converter.stamp, text, length, '.', &stamp);

	if (!problem && !stamp.exponent && !stamp.is_negative) {
		conversion->ticks[conversion->count] = stamp.digits;
		conversion->texts[conversion->count++] = text;
		if (conversion->count == BATCH_SIZE)
			print_batch(conversion);
		return;
	}
	print_batch(conversion);
	if (problem && !conversion->input_name && access(text, F_OK) == 0)
		problem =
			"that is a file; put < before it, or for a table give --csv --column NAME";
	if (!problem)
		convert_one(conversion, stamp, text);
	else if (problem == parse_no_value && conversion->input_name)
		output_text(&conversion->output, conversion->as_json ? "{}\n" : "\n");
	else
		print_failure(conversion, text, problem);
	conversion->lines_done++;
}

static void convert_lines(struct conversion *conversion, const char *line, const char *end)
{
	conversion->lines_end = end;
	while (line < end) {
		size_t count = conversion->count;
		const char *start;

		conversion->count += parse_bare_lines(
			line, end, conversion->ticks + count, conversion->texts + count,
			conversion->converter.stamp.is_hex ? 0 : BATCH_SIZE - count);
		line = start = conversion->texts[conversion->count];
		if (conversion->count == BATCH_SIZE)
			print_batch(conversion);
		else if (start < end)
			add_value(conversion, start,
				  (size_t)(input_split_line(start, end, &line) - start));
	}
	print_batch(conversion);
}

static int convert_stream(struct conversion *conversion, struct input *input)
{
	size_t length;
	char *lines;

	conversion->input_name = input_name(input);
	while (input_read_lines(input, &lines, &length) == 0) {
		size_t bom = conversion->lines_done ? 0 : input_bom_length(lines, length);

		if (length == 0)
			return 0;
		if (input_is_live(input))
			converter_expect_new_ticks(&conversion->converter);
		convert_lines(conversion, lines + bom, lines + length);
		if (output_flush(&conversion->output))
			break;
	}
	return EXIT_FAILURE;
}

static int convert_all(struct conversion *conversion, char **operands)
{
	bool has_values =
		!conversion->csv && operands[0] && (strcmp(operands[0], "-") != 0 || operands[1]);
	struct input *input;
	int status;

	status = converter_start_table(&conversion->converter);
	if (status)
		return status;
	if (conversion->format == FORMAT_ISO && conversion->converter.clock_choice)
		return report_usage(
			"only the realtime clock has dates, and the file does not have it");
	if (has_values) {
		struct timesync_stamps *stamps = &conversion->converter.stamps;

		/* Each takes the wrap that is nearest to --near. */
		if (stamps->method == STAMPS_AS_ROWS && stamp_source_wraps(&stamps->source))
			stamps->method = STAMPS_ALONE;
		for (; *operands; operands++)
			add_value(conversion, *operands, strlen(*operands));
		print_batch(conversion);
		return 0;
	}
	if (input_open(operands[0], &input))
		return EXIT_FAILURE;
	if (conversion->csv)
		status = csv_convert(&conversion->converter, input, &conversion->output,
				     conversion->column, conversion->format == FORMAT_ISO);
	else
		status = convert_stream(conversion, input);
	input_close(input);
	return status;
}

static int check_options(const struct conversion *conversion, char **operands)
{
	if (conversion->csv && !conversion->column)
		return report_usage("name the table's column of stamps with --column NAME");
	if (conversion->csv && conversion->as_json)
		return report_usage("give --csv or --json, not both");
	if (conversion->csv && operands[0] && operands[1])
		return report_usage("--csv takes one file at a time");
	if (conversion->format == FORMAT_ISO && conversion->converter.clock_choice > 0)
		return report_usage(
			"only the realtime clock has dates; leave out --format iso or --clock");
	return 0;
}

int convert_main(int argc, char **argv)
{
	static const struct usage usage = {
		"convert [OPTION]... [STAMP]...\n"
		"       timesync convert [OPTION]... --csv --column NAME [CSV_FILE]",
		"Print the time at which the counter had each value, in nanoseconds since 1970.\n"
		"A STAMP is ticks, in decimal or 0x hex, unless --unit and the like say otherwise.\n"
		"With none, read one from each line of standard input.\n"
		"A value that has no time gives the line 'error', a message and exit status 1.",
		0, ANY_OPERANDS
	};
	struct conversion conversion = { .converter = CONVERTER_DEFAULTS };
	const char *path = NULL;
	const struct option_spec specs[] = {
		CONVERTER_OPTIONS(&conversion.converter),
		{ "bounds", NULL, "Also print the earliest and the latest time", option_flag,
		  &conversion.bounds },
		{ "format", "ns|iso", "How to print times (default: ns)", option_choice,
		  &conversion.format },
		{ "json", NULL, "Print one JSON object on each line", option_flag,
		  &conversion.as_json },
		{ "csv", NULL, "Copy a table, adding time and bounds", option_flag,
		  &conversion.csv },
		{ "column", "NAME", "The table's column of stamps", option_text,
		  &conversion.column },
		OUTPUT_OPTION(&path),
		{ 0 },
	};
	char **operands = options_parse(argc, argv, &usage, specs);
	int status;

	conversion.csv |= conversion.column != NULL;
	status = check_options(&conversion, operands);
	if (status == 0)
		status = converter_open(&conversion.converter);
	if (status == 0)
		status = output_open(&conversion.output, path);
	if (status == 0) {
		json_start(&conversion.json, &conversion.output, false);
		status = output_close(&conversion.output, convert_all(&conversion, operands));
	}
	converter_close(&conversion.converter);
	return status;
}
