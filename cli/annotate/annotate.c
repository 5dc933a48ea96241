/* `timesync annotate`: puts the time before each line of a log that has a stamp. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "annotation.h"
#include "follow.h"
#include "cli/commands.h"
#include "cli/io/format.h"

enum { FORMAT_ISO, FORMAT_NS };

static int start_stamps(struct annotation *job, const struct stamp *stamp)
{
	struct stamp_amount *step = &job->converter.stamp.step;
	int unit = job->converter.stamp.unit;

	if (stamp->has_10_ms_step && unit != TIMESYNC_UNIT_TICKS && !step->number.digits)
		*step = (struct stamp_amount){ { .digits = 1, .exponent = -2 },
					       .is_seconds = true };
	job->started_rank = job->finder.rank;
	job->unit = unit == OPTION_UNSAID ? stamp->unit : (enum timesync_unit)unit;
	job->status = converter_start_log(&job->converter, job->unit);
	job->converter.stamps.can_read_ahead = job->converter.stamps.method == STAMPS_IN_ORDER;
	return job->status;
}

static void write_time(struct annotation *job, const struct timesync_time *time)
{
	/* The other clocks have no date. */
	bool iso = job->format == FORMAT_ISO && job->converter.query.clock == CLOCK_REALTIME;
	char *out = format_time(output_reserve(&job->output, 3 * (FORMAT_SIZE + 1)), time->ns, iso);

	*out++ = ' ';
	if (job->bounds) {
		out = format_time(out, time->earliest_ns, iso);
		*out++ = ' ';
		out = format_time(out, time->latest_ns, iso);
		*out++ = ' ';
	}
	output_advance(&job->output, out);
}

/* Returns false, having written nothing, if the rest of the log may tell what this line cannot. */
static bool annotate_stamp(struct annotation *job, const struct text_line *line,
			   struct stamp *stamp)
{
	struct timesync_stamps *stamps = &job->converter.stamps;
	const char *problem = stamp->problem;
	struct timesync_time time;
	int r = 0;

	if (!problem && job->started_rank != job->finder.rank && start_stamps(job, stamp))
		return true;
	problem = put_in_unit(job, stamp);
	if (seen_as(&job->ahead, line->number, SEEN_STRAY) && !job->arrival.span.to_ns) {
		problem =
			"it is out of order between two stamps that follow on, so it may be garbled";
		stamps->follows_stray = stamps_may_meet_later_boot(stamps);
		if (stamps->follows_stray)
			stamps_note_boot_message(stamps);
	}
	if (stamps->run && line->number > stamps->run->last_line &&
	    ++stamps->run == job->ahead.runs + job->ahead.run_count)
		stamps->run = NULL;
	if (!problem)
		r = arrival_convert(&job->arrival, stamp->number, &time);
	if (r == -EINPROGRESS)
		return false;
	job->stamped_lines++;
	if (!problem && r >= 0) {
		stamps->follows_stray = false;
		write_time(job, &time);
		return true;
	}
	problem = problem ?: converter_strerror(&job->converter, stamp->number, r);
	if (!stamp->text)
		stamp_find(&job->finder, line, stamp);
	report_bad_value(input_name(job->lines.input), line->number, stamp->text, stamp->length,
			 problem);
	return true;
}

static void annotate_lines_at_hand(struct annotation *job)
{
	struct text_line line;
	struct stamp stamp;

	while (!job->status) {
		const bool is_seen = take_seen_line(job, &line, &stamp);

		if (!is_seen && !line_reader_next_at_hand(&job->lines, &line))
			return;
		if (arrival_may_be_note(&line) && arrival_take_note(&job->arrival, &line))
			continue;
		if (!is_seen && !stamp_find(&job->finder, &line, &stamp)) {
			job->other_lines += line.length > 0;
			if (stamps_may_meet_later_boot(&job->converter.stamps) &&
			    line_tells_of_reset(&line))
				stamps_note_boot_message(&job->converter.stamps);
		} else if (!annotate_stamp(job, &line, &stamp)) {
			job->lines.at = line.text;
			job->lines.number--;
			job->status = look_ahead(job);
			continue;
		}
		output_write(&job->output, line.text, line.length + line.end_length);
	}
}

static void sum_up(const struct annotation *job)
{
	const char *name = input_name(job->lines.input);

	if (job->other_lines && job->stamped_lines)
		report_warning("%" PRIu64 " of the %" PRIu64 " lines of %s had no stamp",
			       job->other_lines, job->other_lines + job->stamped_lines, name);
	else if (job->other_lines)
		report_warning("no line of the %" PRIu64 " in %s has a stamp that %s",
			       job->other_lines, name,
			       job->finder.pattern ? "fits the pattern" :
						     "is known; describe it with --pattern");
}

/* The first lines may be at hand already. */
static int annotate_lines(struct annotation *job)
{
	struct line_reader *lines = &job->lines;
	int r = line_reader_is_drained(lines) ? line_reader_fill(lines) : 1;

	if (r > 0) {
		size_t bom_length = input_bom_length(lines->at, (size_t)(lines->end - lines->at));

		output_write(&job->output, lines->at, bom_length);
		lines->at += bom_length;
		stamp_finder_preview(&job->finder, *lines);
	}
	for (; r > 0; r = line_reader_fill(lines)) {
		arrival_note_read(&job->arrival, (size_t)(lines->end - lines->at));
		if (input_is_live(lines->input))
			converter_expect_new_ticks(&job->converter);
		annotate_lines_at_hand(job);
		if (job->status || output_flush(&job->output))
			return job->status ?: EXIT_FAILURE;
	}
	if (r == 0)
		sum_up(job);
	return r < 0 ? EXIT_FAILURE : 0;
}

/* A log that the daemon kept names its own device. */
static int open_log(struct annotation *job, const char *path)
{
	if (input_open(path, &job->lines.input))
		return EXIT_FAILURE;
	job->arrival.is_live |= input_is_port(job->lines.input);
	if (!job->converter.device_name && !job->arrival.is_live) {
		if (line_reader_fill(&job->lines) < 0)
			return EXIT_FAILURE;
		if (arrival_find_device(job->lines, job->noted_device))
			job->converter.device_name = job->noted_device;
	}
	return converter_open(&job->converter);
}

static int open_followed_log(struct annotation *job, const char *path)
{
	job->arrival.is_live = true;
	return converter_open(&job->converter) ?:
		       annotate_follow(&job->converter, path, &job->lines.input);
}

static bool is_said_to_be_past(const struct converter *converter)
{
	return converter->data_source.file || (converter->query.flags & TIMESYNC_NEAR) ||
	       converter->epoch;
}

static int run(struct annotation *job, const char *path, bool follow, const char *output_path)
{
	const struct converter *converter = &job->converter;
	int status = follow ? open_followed_log(job, path) : open_log(job, path);

	if (is_said_to_be_past(converter))
		job->arrival.is_live = false;
	job->arrival.converter = &job->converter;
	job->finder.is_hex = converter->stamp.is_hex;
	if (status == 0)
		status = output_open(&job->output, output_path);
	if (status == 0)
		status = output_close(&job->output, annotate_lines(job));
	input_close(job->lines.input);
	converter_close(&job->converter);
	pattern_free(job->finder.pattern);
	free(job->ahead.runs);
	free(job->ahead.lines);
	return status;
}

int annotate_main(int argc, char **argv)
{
	static const struct usage usage = {
		"annotate [OPTION]... [FILE]",
		"Put the time before each line of a log that starts with a stamp, and copy the others.\n"
		"The stamps of ESP-IDF, Zephyr, NuttX, dmesg, /dev/kmsg and defmt are known, as are ticks\n"
		"(1234, 0x4d2) and seconds (1.234), bare or in [brackets]. A saved log may span resets and\n"
		"wraps; --near then says when it began. A board's log that the daemon kept needs no option.",
		0, 1
	};
	struct annotation job = { .converter = CONVERTER_DEFAULTS };
	const char *pattern = NULL, *output_path = NULL, *problem;
	bool follow = false;
	const struct option_spec specs[] = {
		CONVERTER_OPTIONS(&job.converter),
		{ "pattern", "REGEX", "An extended expression whose first group is the stamp",
		  option_text, &pattern },
		{ "live", NULL, "Lines are printed just now, so their arrival places them",
		  option_flag, &job.arrival.is_live },
		{ "follow", NULL, "Show lines as they are added to FILE, or to the agent's own log",
		  option_flag, &follow },
		{ "bounds", NULL, "Also print the earliest and the latest time", option_flag,
		  &job.bounds },
		{ "format", "iso|ns", "How to print times (default: iso)", option_choice,
		  &job.format },
		OUTPUT_OPTION(&output_path),
		{ 0 },
	};
	const char *path = options_parse(argc, argv, &usage, specs)[0];

	if (follow && output_path)
		return report_usage("--follow never ends, so --output would never appear; use >");
	if (job.arrival.is_live && is_said_to_be_past(&job.converter))
		return report_usage(
			"--live places lines by their arrival; leave out --file, --near and --epoch");
	if (pattern && (problem = pattern_compile(pattern, &job.finder.pattern)))
		return report_usage("--pattern '%s': %s", pattern, problem);
	return run(&job, path, follow, output_path);
}
