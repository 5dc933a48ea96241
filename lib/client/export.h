#pragma once

#include "timesync.h"

/* As timesync_export(), but the file says that only stamps from that time will be asked of it, so
 * nothing from before or after competes for them. */
int export_job_stretch(struct timesync *ts, int fd, const char *const *names, size_t name_count,
		       int64_t from_ns, int64_t to_ns);
