#include "annotation.h"

#include <stdlib.h>

#include "cli/io/report.h"
#include "lib/stamp/step.h"

#define LOOK_AHEAD_BYTES ((size_t)64 << 20)
#define LOOK_AHEAD_RUNS 100000
#define REMEMBERED_LINES ((size_t)2 << 20)

/* @stamp may be NULL. */
static void remember(struct lines_ahead *ahead, const struct text_line *line,
		     const struct stamp *stamp)
{
	struct seen_line seen = { 0 };

	if (stamp && !stamp->number.is_negative && abs(stamp->number.exponent) <= INT16_MAX)
		seen = (struct seen_line){ stamp->number.digits, (uint32_t)line->length,
					   (int16_t)stamp->number.exponent,
					   (uint8_t)line->end_length, true };
	if (ahead->line_count < REMEMBERED_LINES)
		ahead->lines[ahead->line_count++] = seen;
}

/* Splits the lines at hand into runs, at each step back and boot message. */
static void find_runs(struct annotation *job)
{
	const struct timesync_stamps *stamps = &job->converter.stamps;
	struct lines_ahead *ahead = &job->ahead;
	struct stamp_place before = stamps->last;
	struct stamp_finder finder = job->finder;
	struct line_reader rest = job->lines;
	bool begins_run = true;
	size_t capacity = 0;
	struct text_line line;
	struct stamp stamp;
	int128_t quanta;

	ahead->run_count = ahead->line_count = 0;
	ahead->first_number = rest.number + 1;
	while (ahead->run_count < LOOK_AHEAD_RUNS && line_reader_next_at_hand(&rest, &line)) {
		const bool is_found = stamp_find(&finder, &line, &stamp);
		const bool is_usable = is_found && !put_in_unit(job, &stamp) &&
				       !stamp_quanta(&stamps->source.form, stamp.number, &quanta);

		remember(ahead, &line,
			 is_usable && finder.rank == job->started_rank ? &stamp : NULL);
		begins_run |= !is_found && line_tells_of_reset(&line);
		if (!is_usable)
			continue;
		if (begins_run || measure_step(&before, quanta, false).falls) {
			if (ahead->run_count == capacity)
				ahead->runs = must_resize(ahead->runs, capacity = 2 * capacity + 16,
							  sizeof(*ahead->runs));
			ahead->runs[ahead->run_count++].first_quanta = quanta;
		}
		ahead->runs[ahead->run_count - 1].last_quanta = quanta;
		ahead->runs[ahead->run_count - 1].last_line = line.number;
		before.parts = quanta * before.scale.per_quantum;
		begins_run = false;
	}
}

int look_ahead(struct annotation *job)
{
	struct lines_ahead *ahead = &job->ahead;
	size_t length;
	char *text;
	int r;

	if (output_flush(&job->output) ||
	    input_read_ahead(job->lines.input, job->lines.at, LOOK_AHEAD_BYTES, &text, &length))
		return EXIT_FAILURE;
	job->lines.at = text;
	job->lines.end = text + length;
	if (input_is_live(job->lines.input) && !job->converter.data_source.file)
		converter_settle(&job->converter);
	if (!ahead->lines)
		ahead->lines = must_reserve(NULL, REMEMBERED_LINES * sizeof(*ahead->lines));
	find_runs(job);
	job->converter.stamps.run = ahead->runs;
	r = stamps_limit_runs(&job->converter.stamps, ahead->runs, ahead->run_count);
	return r < 0 ? data_source_fail(&job->converter.data_source, "read the history", r) : 0;
}
