/* One device's knots, and where those that are not in its page come from. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "lib/format/page.h"
#include "lib/format/wire.h"

#define POSITION_HINTS 8192

struct timeline;

/* Where requests go: to the socket, or straight to a file or a store. */
struct backend {
	int (*call)(struct timesync *ts, struct wire_call *call);
	void (*close)(void *context);
};

/* What the timelines of one daemon, file or store share. */
struct timeline_source {
	const struct backend *backend;
	void *context;
	bool is_live; /* its pages are a daemon's, and grow */
	bool (*follow_new_page)(struct timeline *timeline); /* NULL if no page is ever replaced */
	struct time_offsets time_offsets;
	size_t knot_cache_slot_count; /* a power of two */
	pthread_mutex_t knot_cache_lock;
	struct knot_cache_chunk **knot_cache;
};

struct timeline {
	struct timesync *ts; /* opaque here, and only passed to the backend */
	struct timeline_source *source;
	_Atomic(const struct page *) page;
	char name[TIMESYNC_NAME_SIZE];
	uint64_t serial;
	struct later_history later; /* these two are a calibration file's */
	bool is_one_job;
	_Atomic int64_t unrepeated_ns; /* of a file or a store, once it has been worked out */
	struct epoch_record *epoch_cache; /* these two are under the source's knot_cache_lock */
	uint64_t epoch_cache_tag;
	struct timeline *next; /* of the same source */
	/* By ticks, about a second apart: the low bits of a position near them. Never trusted. */
	_Atomic uint32_t position_hints[POSITION_HINTS];
};
