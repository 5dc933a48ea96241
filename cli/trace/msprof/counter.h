/* One of the clocks in an msprof export, and the device whose history converts its ticks. */
#pragma once

#include "anchor.h"
#include "cli/data/data_source.h"

/* Start it as all zero, with its number and anchor. */
struct counter {
	int number; /* of the NPU, or ANCHOR_OF_HOST */
	struct anchor anchor;
	struct timesync_device *device;
	char device_name[TIMESYNC_NAME_SIZE];
	bool is_borrowed; /* the device only ties CLOCK_MONOTONIC_RAW to CLOCK_REALTIME */
	/* Of its events: all, those that each exporter would have written so, and the furthest
	 * move. */
	uint64_t events, exact_events[EXPORTER_COUNT];
	int64_t furthest_ns;
};

/* As in "NPU 3". It lasts until the next call. */
const char *counter_name(const struct counter *counter);

/* Finds the device that had the anchor's ticks at the anchor's time. @name, unless NULL, is the
 * only one to try. @spare, unless NULL, is one that was found on the same host. */
int counter_find_device(struct counter *counter, struct data_source *source, const char *name,
			const struct counter *spare);

/* Takes a time from the export's to the history's. Returns 0, or the library's error. */
int counter_convert(const struct counter *counter, enum exporter exporter, int64_t *ns);
