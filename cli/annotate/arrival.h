/* Places a log's stamps by when their lines arrived: just now, or as the daemon's notes say. */
#pragma once

#include "cli/io/line_reader.h"
#include "cli/stamps/converter.h"

/* Start it as all zero, but for the first two. */
struct arrival {
	struct converter *converter;
	bool is_live; /* the log is being written now */
	bool has_notes;
	struct stamp_arrival span; /* all zero while it is unknown */
	int64_t noted_to_ns;
	int64_t booted_ns; /* from a note since the last stamp; or 0 */
	unsigned int hardware_bits;
	int64_t read_ns; /* on the query's clock */
	int64_t next_settle_monotonic_ns;
	struct timesync_time last;
	uint64_t last_ticks;
};

/* Copies the name of the device from the first note at hand. False if there is none. */
bool arrival_find_device(struct line_reader lines, char name[TIMESYNC_NAME_SIZE]);

/* Call after each read of @length bytes. */
void arrival_note_read(struct arrival *arrival, size_t length);
/* Whether the line is one of the daemon's notes, which then holds for the lines below it. */
bool arrival_take_note(struct arrival *arrival, const struct text_line *line);

/* As converter_convert(), by the arrival if that is known. */
int arrival_convert(struct arrival *arrival, struct decimal stamp, struct timesync_time *out);

static inline bool arrival_may_be_note(const struct text_line *line)
{
	return line->length && line->text[0] == '-';
}
