#include "annotation.h"

#include <stdlib.h>

#include "cli/io/report.h"
#include "lib/stamp/step.h"

#define LOOK_AHEAD_BYTES ((size_t)64 << 20)
#define LOOK_AHEAD_RUNS 100000
#define REMEMBERED_LINES ((size_t)2 << 20)
/* Fewer may be a whole boot of a log that has little in it. */
#define LINES_BEFORE_STRAY 4

/* The last two stamps of the log, as they are split into runs. */
struct splitter {
	struct lines_ahead *ahead;
	size_t capacity; /* of its runs */
	struct stamp_place last; /* only to measure steps from */
	int128_t last_quanta, former_quanta;
	uint64_t last_number, former_number;
	uint64_t last_in_order, former_in_order; /* each one's position in its run */
	bool last_fell, saw_boot_message;
	bool finds_strays;
};

/* @stamp may be NULL. */
static void remember(struct lines_ahead *ahead, const struct text_line *line,
		     const struct stamp *stamp)
{
	struct seen_line seen = { 0 };

	if (stamp && !stamp->number.is_negative && abs(stamp->number.exponent) <= INT16_MAX)
		seen = (struct seen_line){ stamp->number.digits, (uint32_t)line->length,
					   (int16_t)stamp->number.exponent,
					   (uint8_t)line->end_length, SEEN_STAMP };
	if (ahead->line_count < REMEMBERED_LINES)
		ahead->lines[ahead->line_count++] = seen;
}

static bool follows_former_within_a_second(const struct splitter *splitter, int128_t quanta)
{
	struct stamp_place former = splitter->last;
	struct step step;

	former.parts = splitter->former_quanta * former.scale.per_quantum;
	step = measure_step(&former, quanta, false);
	return !step.falls && parts_ns(&former, step.length) <= NS_PER_S;
}

/* Such a stamp is garbled, or there was a reset. So it counts as a boot message would. */
static bool drop_last_if_stray(struct splitter *splitter, int128_t quanta, bool falls)
{
	struct lines_ahead *ahead = splitter->ahead;
	const uint64_t index = splitter->last_number - ahead->first_number;

	if (falls == splitter->last_fell || !splitter->finds_strays ||
	    splitter->former_in_order < LINES_BEFORE_STRAY || index >= ahead->line_count ||
	    !follows_former_within_a_second(splitter, quanta))
		return false;
	ahead->lines[index].kind = SEEN_STRAY;
	ahead->run_count -= splitter->last_fell;
	ahead->runs[ahead->run_count - 1].last_quanta = splitter->former_quanta;
	ahead->runs[ahead->run_count - 1].last_line = splitter->former_number;
	return true;
}

static void add_stamp(struct splitter *splitter, int128_t quanta, uint64_t number)
{
	struct lines_ahead *ahead = splitter->ahead;
	const bool falls = measure_step(&splitter->last, quanta, false).falls;
	const bool is_new =
		splitter->saw_boot_message || drop_last_if_stray(splitter, quanta, falls);

	if (is_new || falls) {
		if (ahead->run_count == splitter->capacity)
			ahead->runs = must_resize(ahead->runs,
						  splitter->capacity = 2 * splitter->capacity + 16,
						  sizeof(*ahead->runs));
		ahead->runs[ahead->run_count++].first_quanta = quanta;
	}
	ahead->runs[ahead->run_count - 1].last_quanta = quanta;
	ahead->runs[ahead->run_count - 1].last_line = number;
	splitter->former_quanta = splitter->last_quanta;
	splitter->former_number = splitter->last_number;
	splitter->former_in_order = is_new ? 0 : splitter->last_in_order;
	splitter->last.parts = quanta * splitter->last.scale.per_quantum;
	splitter->last_quanta = quanta;
	splitter->last_number = number;
	splitter->last_in_order = is_new || falls ? 1 : splitter->last_in_order + 1;
	splitter->last_fell = falls;
	splitter->saw_boot_message = false;
}

/* Splits the lines at hand into runs, at each step back and boot message. */
static void find_runs(struct annotation *job)
{
	const struct timesync_stamps *stamps = &job->converter.stamps;
	struct lines_ahead *ahead = &job->ahead;
	struct splitter splitter = { .ahead = ahead,
				     .last = stamps->last,
				     .saw_boot_message = true,
				     .finds_strays = !stamps->is_stream };
	struct stamp_finder finder = job->finder;
	struct line_reader rest = job->lines;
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
		if (is_usable)
			add_stamp(&splitter, quanta, line.number);
		else if (!is_found && line_tells_of_reset(&line))
			splitter.saw_boot_message = true;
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
