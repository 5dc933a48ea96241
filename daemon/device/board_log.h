/* Appends a board's text to its log, and never waits for a reader. One thread uses it. */
#pragma once

#include <limits.h>

#include "drivers/common/spec.h"

struct board_log {
	int fd; /* -1 while closed */
	bool rotates;
	bool torn; /* the last write was cut short */
	size_t used;
	char buffer[4096];
	char path[PATH_MAX];
};

/* The spec's log=, or else NAME.log in @runtime_dir, which moves to NAME.log.1 when it is large. */
void board_log_init(struct board_log *log, const struct device_spec *spec, const char *runtime_dir,
		    const char *name);
/* Opens the file afresh. */
int board_log_open(struct board_log *log, struct problem *problem);
void board_log_add(struct board_log *log, uint8_t byte);
void board_log_flush(struct board_log *log);
void board_log_close(struct board_log *log);
