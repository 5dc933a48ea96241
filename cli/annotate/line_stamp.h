/* Finds the stamp on a line of a log. */
#pragma once

#include "pattern.h"
#include "cli/io/line_reader.h"
#include "cli/stamps/stamp_options.h"

/* How sure a form is to be a stamp. Once a log has shown one, those before it are text. */
enum stamp_rank {
	RANK_NONE,
	RANK_BARE_COUNT,
	RANK_BARE_SECONDS,
	RANK_BRACKETED_COUNT,
	RANK_DEFMT, /* bare seconds, in a log where a level has followed some */
	RANK_KNOWN_TIME,
};

struct stamp {
	const char *text;
	size_t length;
	const char *problem; /* NULL if the rest is set */
	struct decimal number;
	enum timesync_unit unit; /* what its form suggests */
	bool is_clock; /* hours, minutes and seconds, which have no other unit */
	bool has_10_ms_step; /* ESP-IDF's default tick, which begins at any digit */
};

/* Start it as all zero, but for the first two. */
struct stamp_finder {
	struct pattern *pattern; /* NULL for the known forms */
	bool is_hex;
	enum stamp_rank rank;
	enum timesync_unit pattern_unit; /* of the whole numbers that the pattern finds */
};

/* Whether the line has a stamp. It may raise the finder's rank. */
bool stamp_find(struct stamp_finder *finder, const struct text_line *line, struct stamp *stamp);

/* Learns the rank from the lines at hand, so that a banner above the first stamp is text. */
void stamp_finder_preview(struct stamp_finder *finder, struct line_reader lines);

/* As the banners of Zephyr, MCUboot, ESP32's ROM and NuttX do. */
bool line_tells_of_reset(const struct text_line *line);
