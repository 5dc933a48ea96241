/*
 * The line that the daemon puts into a board's log, so that the log converts with no options:
 *
 *   --- timesync: board 2027-01-15T08:00:02.101334Z +2000000us 32-bit ---
 *
 * The stamps below it, up to the next, arrived in that stretch. The width is the hardware's.
 * One that ends in "booted ---" was written as the board announced a boot.
 */
#pragma once

#include "timesync.h"

#define LOG_NOTE_SIZE 160

struct log_note {
	char device[TIMESYNC_NAME_SIZE];
	int64_t from_ns, length_ns;
	unsigned int bits; /* 0 if the board has yet to answer */
	bool is_boot;
};

/* Writes it with its line end, and returns the length. */
size_t log_note_format(const struct log_note *note, char out[LOG_NOTE_SIZE]);
bool log_note_parse(const char *line, size_t length, struct log_note *out);
