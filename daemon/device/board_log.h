/* Appends a board's text to its log, with notes of when it came, and never waits for a reader. */
#pragma once

#include <limits.h>

#include "drivers/common/driver.h"
#include "lib/stamp/log_note.h"

/* One thread uses it. */
struct board_log {
	int fd; /* -1 while closed */
	bool torn; /* the last write was cut short */
	bool is_in_line;
	bool needs_note; /* before the next line */
	int64_t size; /* of the file, if it rotates */
	struct log_note note; /* the last */
	int64_t longest_note_ns; /* that the counter's wrap allows */
	int64_t began_ns; /* of the first note since a boot, or since one was needed */
	int64_t byte_ns; /* when the last text came */
	size_t used;
	char buffer[4096];
	const char *given_path; /* log=, or NULL */
	char own_path[PATH_MAX];
};

/* The log is NAME.log in @runtime_dir, which moves to NAME.log.1 when it is large; or the spec's
 * log=, to which that name then links. @spec must outlive the log. */
void board_log_init(struct board_log *log, const struct device_spec *spec, const char *runtime_dir,
		    const char *name);
/* Opens the file afresh. */
int board_log_open(struct board_log *log, struct problem *problem);
/* Call whenever the board has been opened, or has rebooted. */
void board_log_describe(struct board_log *log, const struct counter_traits *traits);
/* Call when the board announces a boot. */
void board_log_note_boot(struct board_log *log);
void board_log_add(struct board_log *log, uint8_t byte);
void board_log_flush(struct board_log *log);
void board_log_close(struct board_log *log);
