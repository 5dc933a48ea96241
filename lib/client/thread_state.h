/* All that the library keeps for each thread of the program, and its end with the thread. */
#pragma once

#include <sys/queue.h>

#include "lib/base/hot.h"
#include "lib/timeline/segment_cache.h"

struct external_stack {
	uint64_t *ids;
	size_t depth;
	size_t capacity;
};

/* What a thread needs for IDs only now and then, and what other threads look at. */
struct thread_record {
	pid_t thread_id;
	const _Atomic uint64_t *current_id;
	uint64_t id_block_size;
	struct external_stack stacks[TIMESYNC_EXTERNAL_KINDS];
	LIST_ENTRY(thread_record) link;
};

struct thread_state {
	struct segment_cache *cache;
	_Atomic uint64_t current_id;
	uint32_t last_id; /* its block's, cut to the bits that a block can span */
	uint32_t id_owner; /* the serial of the handle that the block came from */
	struct thread_record *record;
};

static_assert(sizeof(struct thread_state) <= 32, "static TLS is scarce; see hot.h");

extern FAST_THREAD_LOCAL struct thread_state this_thread __attribute__((visibility("hidden")));

/* Call before the thread keeps anything, and keep nothing if it fails. It takes no lock. */
bool thread_watch_exit(void);
/* The caller's, made on first use. NULL if memory is short. */
struct thread_record *thread_record(void);
/* 0 if there is no such thread, or it has taken no ID. */
uint64_t thread_current_id(pid_t thread_id);
