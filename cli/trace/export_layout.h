/* Lays spans out for a trace viewer: in lanes where they nest, and with arrows. It does no I/O. */
#pragma once

#include "timesync.h"

struct export_track {
	const char *device; /* NULL for the host's own clock */
	const char *name;
	int32_t pid; /* of the program that recorded it; 0 for firmware */
	uint32_t number; /* from 0, in the order of first use */
};

struct export_count {
	const char *name;
	uint64_t value;
};

/* A span or a mark. */
struct export_slice {
	const struct export_track *track;
	const char *name;
	uint64_t id;
	int64_t begin_ns;
	int64_t end_ns;
	int64_t bound_ns;
	uint64_t length_ticks;
	struct export_count *counts; /* events of a span, or external IDs of a mark */
	uint32_t order;
	uint32_t uid;
	uint8_t count_count;
	uint8_t kind;
	/* From export_assign_lanes(). */
	uint32_t lane;
	const struct export_slice *parent;
};

/* Sorts the slices by track and time. A viewer drops one that overlaps another in part, so such a
 * one gets a further lane of its track. */
void export_assign_lanes(struct export_slice *slices, size_t count);

typedef void export_arrow_fn(void *context, const struct export_slice *from,
			     const struct export_slice *to);

/* Pairs each outermost span of a device with the host's last span of that ID that can have begun
 * before it. Returns how many began, beyond doubt, before every such span. */
size_t export_find_arrows(const struct export_slice *slices, size_t count, export_arrow_fn *add,
			  void *context);
