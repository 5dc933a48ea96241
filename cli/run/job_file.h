/* The calibration file of one job: its name, and writing the job's stretch into it. */
#pragma once

#include <limits.h>

#include "readiness.h"

struct job_file {
	char path[PATH_MAX];
	/* The file that may be replaced: the one that was there at the start, then our own. It is
	 * held open so that no other file gets its inode number. -1 if there is none. */
	int replaceable;
	int64_t start_realtime_ns;
	int64_t start_boottime_ns;
};

/* Expands %h (the host), %p (the process), %q{NAME} (a variable) and %% in @pattern. */
int job_file_init(struct job_file *file, const char *pattern);

/* Fails if the file could not be written, and changes nothing. */
int job_file_check(const struct job_file *file);

/* The job's stretch begins now. */
void job_file_begin(struct job_file *file);

/* Settles the job's devices, and writes the stretch up to now, whole or not at all. Only the
 * @is_final one warns of what it lacks. */
int job_file_write(struct job_file *file, struct data_source *data_source,
		   const struct readiness *readiness, bool is_final);
