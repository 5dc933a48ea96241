/* What stands behind the public handles, whether they read a daemon, a file or a store. */
#pragma once

#include <sys/queue.h>

#include "lib/timeline/view.h"

#define IDLE_CONNECTIONS 4

/* The first three fields are all that a conversion from the thread's cache needs. */
struct timesync_device {
	_Atomic(const _Atomic uint64_t *) revision; /* the page's */
	uint64_t salt; /* added to the revision, it gives a cache key unique to this handle */
	_Atomic unsigned int cache_shift;
	_Atomic uint64_t cache_shift_end; /* the end of the timeline for which it was chosen */
	struct timeline *timeline;
	_Atomic uint32_t epoch;
	enum { HOST_COUNTER_NONE, HOST_COUNTER_NATIVE, HOST_COUNTER_RAW_CLOCK } host_counter;
	struct timesync_device *next;
};

struct timesync {
	uint32_t serial; /* unlike the address, not soon reused */
	struct timeline_source source;
	struct timesync *joined; /* the next file whose devices it also lists, and closes */
	char *runtime_dir; /* NULL for a file or a store */
	atomic_bool daemon_is_gone; /* a wait for its restart has run out, so calls fail at once */
	atomic_bool has_met_daemon; /* its pages were checked, and no connection was lost since */

	pthread_mutex_t lock; /* guards the rest, and is never held while waiting for the daemon */
	struct timeline *timelines;
	int idle_connections[IDLE_CONNECTIONS];
	size_t idle_connection_count;
	size_t busy_connection_count;
	pthread_cond_t connection_freed;
	pthread_cond_t lease_answered;
	struct {
		uint64_t next_id;
		uint64_t end_id;
		uint64_t next_count;
		bool is_asking; /* one thread asks the daemon, and the others share its result */
		unsigned int answer_count;
		int result;
	} lease;

	LIST_ENTRY(timesync) link; /* of all handles, for fork() */
};

/* A handle with no devices yet. On failure @context stays the caller's. */
int handle_new(const struct backend *backend, void *context, struct timesync **out);
/* Reads a daemon's pages, with its own @backend for all that they do not hold. */
int handle_open_pages(const char *runtime_dir, const struct backend *backend, void *context,
		      size_t knot_cache_slot_count, struct timesync **out);
/* Adds a device of a file or a store. */
int handle_add_recorded_device(struct timesync *ts, const struct wire_device *device);

static inline int handle_call(struct timesync *ts, struct wire_call *call)
{
	return ts->source.backend->call(ts, call);
}

/* For a reply of exactly @reply_size bytes. */
int handle_ask(struct timesync *ts, enum wire_type type, const void *request, size_t request_size,
	       void *reply, size_t reply_size);

/* Starts a socket-activated daemon, and waits for one that is starting to publish its devices. */
bool handle_await_daemon(struct timesync *ts);

/* Maps the pages that are new or replaced. Gives the first timeline, from which the rest can be
 * walked. */
int handle_list_timelines(struct timesync *ts, struct timeline **out);
/* Finds a device by name, UUID or PCI address. */
int handle_find_timeline(struct timesync *ts, const char *name, struct timeline **out);
/* The same, and makes sure that its page has not been replaced. */
int handle_find_current_timeline(struct timesync *ts, const char *name, struct timeline **out);
/* If the daemon has had to make the device a new page, moves to that one and returns true. */
bool timeline_follow_new_page(struct timeline *timeline);
/* The same for every device that is loaded. */
void timelines_follow_new_pages(struct timesync *ts);
/* view_open(), after following the daemon to a new page if this one seems abandoned. */
int timeline_open_view(struct timeline *timeline, struct view *out);
/* The one handle of an epoch. NULL if memory is short. */
struct timesync_device *timeline_device(struct timeline *timeline, uint32_t epoch,
					const struct timesync_device_info *info);
/* Makes the devices of @other, a file or a store, those of @ts too, which then owns @other. For a
 * name that both have it gives -EEXIST and the name, and changes nothing. */
int handle_join(struct timesync *ts, struct timesync *other, char clash[TIMESYNC_NAME_SIZE]);
/* Empties every cache of conversions. No other thread may be using @ts. */
void timelines_forget_answers(struct timesync *ts);
/* Frees one timeline, if it is loaded. No thread may be using it or walking the list unlocked. */
void handle_forget_timeline(struct timesync *ts, const char *name);
void timelines_free(struct timesync *ts);
