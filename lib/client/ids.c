/*
 * Correlation IDs. The process leases a range from the daemon, and each thread takes blocks of that
 * range for itself, so a new ID is one increment of a thread-local word.
 */
#include "ids.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "handle.h"
#include "lib/base/hot.h"
#include "lib/base/util.h"

/* Both grow with use: a short-lived thread or process wastes little, and a busy one rarely asks. */
#define FIRST_BLOCK UINT64_C(64)
#define LARGEST_BLOCK UINT64_C(65536)
#define FIRST_LEASE (UINT64_C(1) << 20)
#define GROWTH 16

struct external_stack {
	uint64_t *ids;
	size_t depth;
	size_t capacity;
};

/* What a thread needs only now and then, and what other threads look at. */
struct thread_record {
	pid_t thread_id;
	const _Atomic uint64_t *current_id;
	uint64_t block_size;
	struct external_stack stacks[TIMESYNC_EXTERNAL_KINDS];
	LIST_ENTRY(thread_record) link;
};

static FAST_THREAD_LOCAL struct {
	uint64_t owner; /* the serial of the handle that the block came from */
	_Atomic uint64_t current_id;
	uint64_t last_id;
	struct thread_record *record;
} self;

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, thread_record) records = LIST_HEAD_INITIALIZER(records);
static pthread_key_t exit_key;
static int exit_key_error;

static void record_free(struct thread_record *record)
{
	for (size_t kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++)
		free(record->stacks[kind].ids);
	free(record);
}

static void lock_records(void)
{
	pthread_mutex_lock(&records_lock);
}

static void unlock_records(void)
{
	pthread_mutex_unlock(&records_lock);
}

static void on_thread_exit(void *context)
{
	struct thread_record *record = context;

	lock_records();
	LIST_REMOVE(record, link);
	unlock_records();
	record_free(record);
	self.record = NULL;
	self.owner = 0;
}

/* Only the forking thread lives on. Its block stays the parent's, and its stacks are inherited. */
static void on_fork_in_child(void)
{
	struct thread_record *record = LIST_FIRST(&records), *next;

	for (; record; record = next) {
		next = LIST_NEXT(record, link);
		if (record != self.record)
			record_free(record);
	}
	LIST_INIT(&records);
	if (self.record) {
		self.record->thread_id = gettid();
		LIST_INSERT_HEAD(&records, self.record, link);
	}
	self.owner = 0;
	self.current_id = 0;
	unlock_records();
}

__attribute__((constructor)) static void watch_threads(void)
{
	exit_key_error = pthread_key_create(&exit_key, on_thread_exit);
	pthread_atfork(lock_records, unlock_records, on_fork_in_child);
}

static struct thread_record *own_record(void)
{
	struct thread_record *record = self.record;

	if (record || exit_key_error)
		return record;
	record = calloc(1, sizeof(*record));
	if (!record || pthread_setspecific(exit_key, record) != 0) {
		free(record);
		return NULL;
	}
	record->thread_id = gettid();
	record->current_id = &self.current_id;
	lock_records();
	LIST_INSERT_HEAD(&records, record, link);
	unlock_records();
	return self.record = record;
}

/* Takes up to *@count IDs from the process's lease, renewing it if it is used up. */
static int take_block(struct timesync *ts, uint64_t *first_id, uint64_t *count)
{
	pthread_mutex_lock(&ts->lock);
	if (ts->lease.next_id == ts->lease.end_id) {
		uint64_t wanted = MAX(ts->lease.next_count, FIRST_LEASE);
		struct timesync_lease lease;
		int r;

		pthread_mutex_unlock(&ts->lock);
		r = handle_ask(ts, WIRE_LEASE, &wanted, sizeof(wanted), &lease, sizeof(lease));
		if (r < 0)
			return r;
		if (!lease.first_id || !lease.count || lease.count > UINT64_MAX - lease.first_id)
			return -EPROTO;
		/* If another thread has renewed it meanwhile, the rest of that lease goes unused.
		 */
		pthread_mutex_lock(&ts->lock);
		ts->lease.next_id = lease.first_id;
		ts->lease.end_id = lease.first_id + lease.count;
		ts->lease.next_count = MIN(wanted * GROWTH, WIRE_MAX_LEASE);
	}
	*first_id = ts->lease.next_id;
	*count = MIN(*count, ts->lease.end_id - ts->lease.next_id);
	ts->lease.next_id += *count;
	pthread_mutex_unlock(&ts->lock);
	return 0;
}

__attribute__((noinline)) static int next_id_from_new_block(struct timesync *ts, uint64_t *id)
{
	struct thread_record *record = own_record();
	uint64_t first_id, count;
	int r;

	if (!record)
		return -ENOMEM;
	count = self.owner == ts->serial ? MIN(record->block_size * GROWTH, LARGEST_BLOCK) :
					   FIRST_BLOCK;
	record->block_size = count;
	r = take_block(ts, &first_id, &count);
	if (r < 0)
		return r;
	self.owner = ts->serial;
	self.last_id = first_id + count - 1;
	self.current_id = *id = first_id;
	return 0;
}

HOT_FUNCTION int timesync_next_correlation_id(struct timesync *ts, uint64_t *id)
{
	uint64_t current_id = atomic_load_explicit(&self.current_id, memory_order_relaxed);

	if (UNLIKELY(self.owner != ts->serial || current_id == self.last_id))
		return next_id_from_new_block(ts, id);
	atomic_store_explicit(&self.current_id, current_id + 1, memory_order_relaxed);
	*id = current_id + 1;
	return 0;
}

void ids_get_external(struct timesync_external_ids *out)
{
	*out = (struct timesync_external_ids){ 0 };
	for (size_t kind = 0; self.record && kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		const struct external_stack *stack = &self.record->stacks[kind];

		if (stack->depth) {
			out->kinds |= UINT64_C(1) << kind;
			out->ids[kind] = stack->ids[stack->depth - 1];
		}
	}
}

int timesync_next_correlation_id_with_external(struct timesync *ts, uint64_t *id,
					       struct timesync_external_ids *external)
{
	int r = timesync_next_correlation_id(ts, id);

	if (r == 0)
		ids_get_external(external);
	return r;
}

int timesync_current_correlation_id(int32_t thread_id, uint64_t *id)
{
	uint64_t found = thread_id ? 0 : self.current_id;
	const struct thread_record *record;

	if (thread_id) {
		lock_records();
		LIST_FOREACH(record, &records, link)
			if (record->thread_id == thread_id)
				found = atomic_load_explicit(record->current_id,
							     memory_order_relaxed);
		unlock_records();
	}
	if (!found)
		return -ESRCH;
	*id = found;
	return 0;
}

int timesync_push_external_id(unsigned int kind, uint64_t id)
{
	struct external_stack *stack;

	if (kind >= TIMESYNC_EXTERNAL_KINDS)
		return -EINVAL;
	if (!own_record())
		return -ENOMEM;
	stack = &self.record->stacks[kind];
	if (stack->depth == TIMESYNC_EXTERNAL_DEPTH)
		return -EOVERFLOW;
	if (stack->depth == stack->capacity) {
		size_t capacity = MAX(2 * stack->capacity, 8);
		uint64_t *ids = reallocarray(stack->ids, capacity, sizeof(*ids));

		if (!ids)
			return -ENOMEM;
		stack->ids = ids;
		stack->capacity = capacity;
	}
	stack->ids[stack->depth++] = id;
	return 0;
}

int timesync_pop_external_id(unsigned int kind, uint64_t *id)
{
	struct external_stack *stack;

	if (kind >= TIMESYNC_EXTERNAL_KINDS)
		return -EINVAL;
	if (!self.record || !self.record->stacks[kind].depth)
		return -ENOENT;
	stack = &self.record->stacks[kind];
	stack->depth--;
	if (id)
		*id = stack->ids[stack->depth];
	return 0;
}

int timesync_find_lease(struct timesync *ts, uint64_t id, struct timesync_lease *out)
{
	struct timesync_lease lease;
	int r = handle_ask(ts, WIRE_FIND_LEASE, &id, sizeof(id), &lease, sizeof(lease));

	if (r < 0)
		return r;
	END_TEXT(lease.command);
	*out = lease;
	return 0;
}
