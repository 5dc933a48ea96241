/* Appends a board's log text to a file, and never waits for a reader. */
#pragma once

#include <limits.h>

#include "drivers/common/spec.h"

struct agent_log {
	int fd; /* -1 if the text has nowhere to go */
	bool rotates;
	bool torn; /* the last write was cut short */
	size_t used;
	char buffer[4096];
	char path[PATH_MAX];
};

/* @path may be NULL. A file that @rotates moves to PATH.1 when it has grown large. */
int agent_log_open(struct agent_log *log, const char *path, bool rotates, struct problem *problem);
void agent_log_add(struct agent_log *log, uint8_t byte);
void agent_log_flush(struct agent_log *log);
void agent_log_close(struct agent_log *log);
