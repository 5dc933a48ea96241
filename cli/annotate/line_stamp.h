/* Finds the stamp on a line of a log, and turns it into ticks. */
#pragma once

#include <regex.h>

#include "timesync.h"
#include "cli/io/line_reader.h"

enum stamp_form {
	STAMP_DECIMAL,
	STAMP_HEX,
	STAMP_SECONDS,
	STAMP_BRACKETED_TICKS,
	STAMP_BRACKETED_SECONDS, /* and Zephyr's hours, minutes and seconds */
	STAMP_FORM_COUNT,
};

struct stamp {
	const char *text;
	size_t length;
	const char *problem; /* NULL if the rest is set */
	uint64_t ticks;
	int64_t resolution_ns; /* of a stamp in seconds; else 0 */
};

/* Start it as all zero. */
struct stamp_finder {
	regex_t pattern;
	bool has_pattern;
	uint64_t nominal_millihertz, tick_mask;
	uint64_t votes[STAMP_FORM_COUNT], most_votes, previewed_lines;
	uint64_t bare_end_columns; /* a bit for each column at which a bare stamp has ended */
	uint64_t last_bare_ticks;
	size_t last_bare_length;
};

/* @pattern is NULL for the usual forms. */
int stamp_finder_start(struct stamp_finder *finder, const char *pattern);
void stamp_finder_set_counter(struct stamp_finder *finder, const struct timesync_device_info *info);
void stamp_finder_finish(struct stamp_finder *finder);

/* Lets the lines at hand vote first, so that a banner above the first stamp is not taken for one.
 */
void stamp_finder_preview(struct stamp_finder *finder, struct line_reader lines);

/* Whether the line has a stamp; @rest stands at the lines after it. Each line also teaches the
 * finder which form this log uses. */
bool stamp_find(struct stamp_finder *finder, const struct text_line *line,
		const struct line_reader *rest, struct stamp *stamp);
