/* What stands behind the public handles, whether they read a daemon, a file or a store. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "lib/format/page.h"
#include "lib/format/wire.h"

#define IDLE_CONNECTIONS 4
#define SPARE_SEGMENT_TABLES 4
#define CACHE_WAYS 4
#define POSITION_HINTS 8192

/* One device's knots. The handles of all its epochs share it. */
struct timeline {
	struct timesync *ts;
	_Atomic(const struct page *) page;
	char name[TIMESYNC_NAME_SIZE];
	uint64_t serial;
	ino_t page_inode;
	struct replaced_page *replaced_pages;
	_Atomic(struct segment_table *) spare_tables[SPARE_SEGMENT_TABLES];
	struct timesync_device *handles;
	struct timeline *next;
	/* By ticks, about a second apart: the low bits of a position near them. Never trusted. */
	_Atomic uint32_t position_hints[POSITION_HINTS];
};

/* The first three fields are all that a conversion from the thread's cache needs. */
struct timesync_device {
	_Atomic(const _Atomic uint64_t *) revision; /* the page's */
	uint64_t salt; /* added to the revision, it gives a cache key unique to this handle */
	size_t cache_way;
	struct timeline *timeline;
	uint32_t epoch;
	enum { HOST_COUNTER_NONE, HOST_COUNTER_NATIVE, HOST_COUNTER_RAW_CLOCK } host_counter;
	struct timesync_device *next;
};

/* Where requests go: to the socket, or straight to a file or a store. */
struct backend {
	int (*call)(struct timesync *ts, struct wire_call *call);
	void (*close)(void *context);
};

struct timesync {
	uint64_t serial; /* unlike the address, never reused */
	const struct backend *backend;
	void *context;
	char *runtime_dir; /* NULL for a file or a store */
	struct time_offsets time_offsets;
	atomic_bool daemon_is_gone; /* a wait for its restart has run out, so calls fail at once */
	size_t knot_cache_slot_count; /* a power of two */

	pthread_mutex_t lock; /* guards the rest, and is never held while waiting for the daemon */
	struct timeline *timelines;
	struct knot_cache_chunk **knot_cache;
	int idle_connections[IDLE_CONNECTIONS];
	size_t idle_connection_count;
	struct {
		uint64_t next_id;
		uint64_t end_id;
		uint64_t next_count;
	} lease;

	LIST_ENTRY(timesync) link; /* of all handles, for fork() */
};

/* A handle with no devices yet. On failure @context stays the caller's. */
int handle_new(const struct backend *backend, void *context, struct timesync **out);
/* Adds a device of a file or a store. */
int handle_add_recorded_device(struct timesync *ts, const struct wire_device *device);

static inline int handle_call(struct timesync *ts, struct wire_call *call)
{
	return ts->backend->call(ts, call);
}

/* For a reply of exactly @reply_size bytes. */
int handle_ask(struct timesync *ts, enum wire_type type, const void *request, size_t request_size,
	       void *reply, size_t reply_size);

/* Starts a socket-activated daemon, and waits for one that is starting to publish its devices. */
bool handle_await_daemon(struct timesync *ts);

/* Finds a device by name, UUID or PCI address. */
int handle_find_timeline(struct timesync *ts, const char *name, struct timeline **out);
/* If the daemon has had to make the device a new page, moves to that one and returns true. */
bool timeline_follow_new_page(struct timeline *timeline);
/* Empties every cache of conversions. No other thread may be using @ts. */
void timelines_forget_answers(struct timesync *ts);
void timelines_free(struct timesync *ts);
