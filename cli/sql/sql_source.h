/* What one SQLite connection converts with: a file, a store or the daemon. */
#pragma once

#include "timesync.h"

#define SQL_SOURCE_SLOTS 256

/* Start it as all zero, which stands for the daemon. Each int is 0 or a library error. */
struct sql_source {
	struct timesync *ts;
	bool is_file;
	int64_t next_settle_ns;
	/* By a hash of the name that SQL gave, since each row may name another device. */
	struct sql_device {
		char name[TIMESYNC_NAME_SIZE];
		size_t length;
		struct timesync_device *device;
	} devices[SQL_SOURCE_SLOTS];
};

/* A NULL @path is the daemon. On failure the source stays as it was. */
int sql_source_open(struct sql_source *source, const char *path, size_t *device_count);
void sql_source_close(struct sql_source *source);

int sql_source_get_device(struct sql_source *source, const char *name, size_t length,
			  struct timesync_device **out);

/* Asks the daemon to settle first, if the answer would not be final without. */
int sql_source_convert(struct sql_source *source, struct timesync_device *device, uint64_t ticks,
		       const struct timesync_query *query, struct timesync_time *out);
