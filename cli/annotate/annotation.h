/* The state of one `timesync annotate`, and its look at the lines to come. */
#pragma once

#include "arrival.h"
#include "line_stamp.h"
#include "cli/io/output.h"

enum {
	SEEN_OTHER, /* it is parsed again */
	SEEN_STAMP,
	SEEN_STRAY, /* a stamp that is out of order between two that follow on */
};

/* What reading ahead found on a line, so that it is parsed only once. */
struct seen_line {
	uint64_t digits;
	uint32_t length;
	int16_t exponent;
	uint8_t end_length;
	uint8_t kind;
};

struct lines_ahead {
	struct stamp_run *runs;
	size_t run_count;
	struct seen_line *lines;
	size_t line_count;
	uint64_t first_number;
};

struct annotation {
	struct converter converter;
	struct stamp_finder finder;
	struct line_reader lines;
	struct output output;
	struct arrival arrival;
	int format;
	bool bounds;
	enum stamp_rank started_rank; /* of the stamps that the converter was started for */
	enum timesync_unit unit; /* theirs */
	struct lines_ahead ahead;
	uint64_t stamped_lines, other_lines;
	char noted_device[TIMESYNC_NAME_SIZE];
	int status;
};

/* A bootloader may count milliseconds where its application counts seconds. */
static inline const char *put_in_unit(const struct annotation *job, struct stamp *stamp)
{
	bool has_own_unit = stamp->is_clock || job->converter.stamp.unit == OPTION_UNSAID;

	if (stamp->problem || !has_own_unit || stamp->unit == job->unit)
		return stamp->problem;
	if (!stamp->unit || !job->unit)
		return "the log has both ticks and times; check --unit and --pattern";
	stamp->number = stamp_change_unit(stamp->number, (int)stamp->unit, (int)job->unit);
	return NULL;
}

/* Reads on from the line at hand, and tells the converter how the lines to come limit its place. */
int look_ahead(struct annotation *job);

static inline const struct seen_line *seen_as(const struct lines_ahead *ahead, uint64_t number,
					      int kind)
{
	const uint64_t index = number - ahead->first_number;

	return index < ahead->line_count && ahead->lines[index].kind == kind ?
		       &ahead->lines[index] :
		       NULL;
}

/* Takes the next line, if reading ahead found its stamp. That stamp lacks its text. */
static inline bool take_seen_line(struct annotation *job, struct text_line *line,
				  struct stamp *stamp)
{
	const struct seen_line *seen = seen_as(&job->ahead, job->lines.number + 1, SEEN_STAMP);

	if (!seen)
		return false;
	*line = (struct text_line){ job->lines.at, seen->length, seen->end_length,
				    ++job->lines.number };
	*stamp = (struct stamp){ .number = { seen->digits, seen->exponent }, .unit = job->unit };
	job->lines.at += line->length + line->end_length;
	return true;
}
