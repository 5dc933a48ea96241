/* `timesync annotate`: puts the time before each line of a log that has a stamp. */
#include "follow.h"
#include "line_stamp.h"
#include "live.h"
#include "cli/commands.h"
#include "cli/io/format.h"

enum { FORMAT_ISO, FORMAT_NS };

struct annotation {
	struct converter converter;
	struct stamp_finder finder;
	struct line_reader lines;
	struct output output;
	struct live_log live;
	struct stream stream; /* for a saved log */
	bool may_be_live, iso, bounds;
	uint64_t stamps;
};

static const char *convert(struct annotation *job, uint64_t ticks, struct timesync_time *time)
{
	int r;

	if (job->may_be_live)
		return live_log_convert(&job->live, ticks, time);
	r = stream_convert(&job->stream, &job->converter, ticks, time);
	return r < 0 ? converter_strerror(&job->converter, ticks, r) : NULL;
}

static void write_time(struct annotation *job, const struct text_line *line,
		       const struct stamp *stamp)
{
	const char *problem = stamp->problem;
	struct timesync_time time;
	char *out;

	job->stamps++;
	if (problem || (problem = convert(job, stamp->ticks, &time))) {
		report_bad_value(input_name(job->lines.input), line->number, stamp->text,
				 stamp->length, problem);
		return;
	}
	out = format_time(output_reserve(&job->output, 3 * (FORMAT_SIZE + 1)), time.ns, job->iso);
	*out++ = ' ';
	if (job->bounds) {
		out = format_time(out, time.earliest_ns - stamp->resolution_ns, job->iso);
		*out++ = ' ';
		out = format_time(out, time.latest_ns + stamp->resolution_ns, job->iso);
		*out++ = ' ';
	}
	output_advance(&job->output, out);
}

static void annotate_line(struct annotation *job, const struct text_line *line)
{
	struct stamp stamp;

	if (stamp_find(&job->finder, line, &job->lines, &stamp))
		write_time(job, line, &stamp);
	output_write(&job->output, line->text, line->length + line->end_length);
}

static void start_read(struct annotation *job)
{
	struct line_reader *lines = &job->lines;

	if (lines->number == 0) {
		size_t bom_length = input_bom_length(lines->at, (size_t)(lines->end - lines->at));

		output_write(&job->output, lines->at, bom_length);
		lines->at += bom_length;
		stamp_finder_preview(&job->finder, *lines);
	}
	if (job->may_be_live)
		live_log_note_arrival(&job->live, &job->finder, lines);
	else if (input_is_live(lines->input))
		converter_expect_new_ticks(&job->converter);
}

static int annotate_lines(struct annotation *job)
{
	struct text_line line;
	int r;

	while ((r = line_reader_fill(&job->lines)) > 0) {
		start_read(job);
		while (line_reader_next_at_hand(&job->lines, &line))
			annotate_line(job, &line);
		if (output_flush(&job->output))
			return EXIT_FAILURE;
	}
	if (r == 0 && job->stamps == 0 && job->lines.number)
		report_warning("no line of %s has a stamp that %s", input_name(job->lines.input),
			       job->finder.has_pattern ? "fits the pattern" :
							 "is known; describe it with --pattern");
	return r < 0 ? EXIT_FAILURE : 0;
}

static int annotate_input(struct annotation *job, const char *path, const char *output_path)
{
	const struct converter *converter = &job->converter;
	int status;

	if (input_open(path, &job->lines.input))
		return EXIT_FAILURE;
	job->may_be_live = input_is_live(job->lines.input) && !converter->data_source.file &&
			   !(converter->query.flags & TIMESYNC_NEAR) && !converter->epoch &&
			   !converter->predicted;
	job->live.converter = &job->converter;
	stamp_finder_set_counter(&job->finder, &converter->info);
	status = output_open(&job->output, output_path);
	if (status == 0)
		status = output_close(&job->output, annotate_lines(job));
	input_close(job->lines.input);
	return status;
}

int annotate_main(int argc, char **argv)
{
	static const struct usage usage = {
		"annotate [OPTION]... [FILE]",
		"Put the time before each line of a log that starts with a stamp, and copy the others.\n"
		"A stamp is ticks (1234, 0x4d2) or seconds (1.234), bare or in [brackets], or Zephyr's\n"
		"[00:00:01.234,567]. A live pipe is placed by the time at which its lines arrive;\n"
		"a saved log of a counter that wraps needs --near.",
		0, 1
	};
	struct annotation job = { .converter = CONVERTER_DEFAULTS, .stream.is_log = true };
	const char *pattern = NULL, *output_path = NULL;
	int format = FORMAT_ISO, status;
	bool follow = false;
	const struct option_spec specs[] = {
		CONVERTER_OPTIONS(&job.converter),
		{ "pattern", "REGEX", "An extended expression whose first group is the stamp",
		  option_text, &pattern },
		{ "follow", NULL, "Show lines as they are added to FILE, or to the agent's own log",
		  option_flag, &follow },
		{ "bounds", NULL, "Also print the earliest and the latest time", option_flag,
		  &job.bounds },
		{ "format", "iso|ns", "How to print times (default: iso)", option_choice, &format },
		OUTPUT_OPTION(&output_path),
		{ 0 },
	};
	const char *path = options_parse(argc, argv, &usage, specs)[0];

	if (follow && output_path)
		return report_usage("--follow never ends, so --output would never appear; use >");
	if (stamp_finder_start(&job.finder, pattern))
		return EXIT_USAGE;
	status = converter_open(&job.converter);
	/* The other clocks have no date. */
	job.iso = format == FORMAT_ISO && job.converter.query.clock == CLOCK_REALTIME;
	job.live.is_live = follow;
	if (status == 0 && follow)
		status = annotate_follow(&job.converter, path);
	if (status == 0)
		status = annotate_input(&job, follow ? NULL : path, output_path);
	converter_close(&job.converter);
	stamp_finder_finish(&job.finder);
	return status;
}
