/* The host and its devices at one moment: what `status` and `metrics` print. */
#pragma once

#include "data_source.h"

struct device_snapshot {
	struct timesync_device_info info;
	bool has_knot;
	struct timesync_dev_time_info knot; /* the newest */
	int64_t age_ns; /* of that knot */
	int64_t oldest_ns; /* where the history of a file starts; else INT64_MIN */
	int64_t live_bound_ns; /* of a value stamped just now; -1 if it would not convert */
};

struct snapshot {
	/* Why the daemon or the file gave no answer, or NULL. Then host is empty, and the devices
	 * are as a daemon last left them. */
	char *problem;
	struct timesync_host_info host;
	struct device_snapshot *devices;
	size_t device_count;
};

/* Opens and closes @data_source, so that each snapshot finds whichever daemon runs now. */
void snapshot_take(struct snapshot *snapshot, struct data_source *data_source);
void snapshot_free(struct snapshot *snapshot);
