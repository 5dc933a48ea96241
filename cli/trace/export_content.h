/* Reads all that goes into an exported trace into memory. */
#pragma once

#include "export_layout.h"
#include "cli/spans/walk.h"

/* An event counter's total at a resync. */
struct export_sample {
	const char *device;
	const char *name;
	int64_t ns;
	uint64_t value;
};

/* Start it as all zero. Equal texts in it are the same pointer. */
struct export_content {
	struct export_slice *slices;
	size_t slice_count;
	struct export_sample *samples;
	size_t sample_count;
	size_t untimed_count; /* of spans and marks that were left out */
	struct time_range extent;

	uint32_t track_count;
	void *texts; /* trees of tsearch() */
	void *tracks;
};

int export_content_read(struct export_content *content, struct span_walk *walk);
void export_content_free(struct export_content *content);
