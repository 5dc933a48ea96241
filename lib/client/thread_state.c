#include "thread_state.h"

#include <stdlib.h>
#include <unistd.h>

FAST_THREAD_LOCAL struct thread_state this_thread = { .cache = &segment_cache_none };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, thread_record) records = LIST_HEAD_INITIALIZER(records);
static pthread_key_t exit_key;
/* Only while the key stands do we hear of a thread's end, so only then may it be listed. */
static atomic_bool has_exit_key;

static void lock_records(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_records(void)
{
	pthread_mutex_unlock(&lock);
}

static void on_thread_exit(void *unused)
{
	struct thread_record *record = this_thread.record;

	segment_cache_give_back(&this_thread.cache);
	if (!record)
		return;
	lock_records();
	if (has_exit_key)
		LIST_REMOVE(record, link);
	unlock_records();
	for (size_t kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++)
		free(record->stacks[kind].ids);
	free(record);
	this_thread.record = NULL;
	/* The size of its blocks went with the record, so a later destructor starts afresh. */
	this_thread.id_owner = 0;
}

/*
 * Only the forking thread lives on. Its block stays the parent's, and its stacks are inherited.
 * What the others had is left alone, as they may have been changing it.
 */
static void on_fork_in_child(void)
{
	struct thread_record *record;

	LIST_FOREACH(record, &records, link)
		record->thread_id = record == this_thread.record ? gettid() : 0;
	this_thread.current_id = this_thread.last_id = 0;
	unlock_records();
}

/* First and last, so that the constructors and destructors of a program may use the library. */
__attribute__((constructor(101))) static void watch_threads(void)
{
	has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
	pthread_atfork(lock_records, unlock_records, on_fork_in_child);
}

/*
 * After dlclose() of a plugin that links the library statically, on_thread_exit() is gone. Other
 * threads' records are left: this also runs at exit(), when they may still be in use.
 */
__attribute__((destructor(101))) static void stop_watching_threads(void)
{
	on_thread_exit(NULL);
	lock_records();
	if (atomic_exchange(&has_exit_key, false))
		pthread_key_delete(exit_key);
	LIST_INIT(&records);
	unlock_records();
}

bool thread_watch_exit(void)
{
	return !has_exit_key || pthread_setspecific(exit_key, &this_thread) == 0;
}

struct thread_record *thread_record(void)
{
	struct thread_record *record = this_thread.record;

	if (record || !thread_watch_exit() || !(record = calloc(1, sizeof(*record))))
		return record;
	record->thread_id = gettid();
	record->current_id = &this_thread.current_id;
	lock_records();
	if (has_exit_key)
		LIST_INSERT_HEAD(&records, record, link);
	unlock_records();
	return this_thread.record = record;
}

uint64_t thread_current_id(pid_t thread_id)
{
	const struct thread_record *record;
	uint64_t id = 0;

	lock_records();
	LIST_FOREACH(record, &records, link)
		if (record->thread_id == thread_id)
			id = atomic_load_explicit(record->current_id, memory_order_relaxed);
	unlock_records();
	return id;
}
