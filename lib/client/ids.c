/*
 * Correlation IDs. The process leases a range from the daemon, and each thread takes blocks of that
 * range for itself, so a new ID is one increment of a thread-local word.
 */
#include "ids.h"

#include <errno.h>
#include <stdlib.h>

#include "handle.h"
#include "thread_state.h"

/* Both grow with use: a short-lived thread or process wastes little, and a busy one rarely asks. */
#define FIRST_BLOCK UINT64_C(64)
#define LARGEST_BLOCK UINT64_C(65536)
#define FIRST_LEASE (UINT64_C(1) << 20)
#define GROWTH 16

/* Called and returns with the lock held. */
static int renew_lease(struct timesync *ts)
{
	uint64_t wanted = MAX(ts->lease.next_count, FIRST_LEASE);
	unsigned int answer_count = ts->lease.answer_count;
	struct timesync_lease lease;
	int r;

	if (ts->lease.is_asking) {
		while (ts->lease.answer_count == answer_count)
			pthread_cond_wait(&ts->lease_answered, &ts->lock);
		return ts->lease.result;
	}
	ts->lease.is_asking = true;
	pthread_mutex_unlock(&ts->lock);
	r = handle_ask(ts, WIRE_LEASE, &wanted, sizeof(wanted), &lease, sizeof(lease));
	if (r == 0 &&
	    (!lease.first_id || !lease.count || lease.count > UINT64_MAX - lease.first_id))
		r = -EPROTO;
	pthread_mutex_lock(&ts->lock);
	if (r == 0) {
		ts->lease.next_id = lease.first_id;
		ts->lease.end_id = lease.first_id + lease.count;
		ts->lease.next_count = MIN(wanted * GROWTH, WIRE_MAX_LEASE);
	}
	ts->lease.is_asking = false;
	ts->lease.answer_count++;
	pthread_cond_broadcast(&ts->lease_answered);
	return ts->lease.result = r;
}

/* Takes up to *@count IDs from the process's lease, renewing it if it is used up. */
static int take_block(struct timesync *ts, uint64_t *first_id, uint64_t *count)
{
	int r = 0, cancel_state;

	/* Others wait for this thread's answer, so it must not be cancelled meanwhile. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&ts->lock);
	while (r == 0 && ts->lease.next_id == ts->lease.end_id)
		r = renew_lease(ts);
	*first_id = ts->lease.next_id;
	*count = r < 0 ? 0 : MIN(*count, ts->lease.end_id - ts->lease.next_id);
	ts->lease.next_id += *count;
	pthread_mutex_unlock(&ts->lock);
	pthread_setcancelstate(cancel_state, NULL);
	return r;
}

__attribute__((noinline)) static int next_id_from_new_block(struct timesync *ts, uint64_t *id)
{
	struct thread_record *record = thread_record();
	uint64_t first_id, count;
	int r;

	if (!record)
		return -ENOMEM;
	count = this_thread.id_owner == ts->serial ? record->id_block_size * GROWTH : 0;
	count = CLAMP(count, FIRST_BLOCK, LARGEST_BLOCK);
	record->id_block_size = count;
	r = take_block(ts, &first_id, &count);
	if (r < 0)
		return r;
	this_thread.id_owner = ts->serial;
	this_thread.last_id = (uint32_t)(first_id + count - 1);
	atomic_store_explicit(&this_thread.current_id, first_id, memory_order_relaxed);
	*id = first_id;
	return 0;
}

HOT_FUNCTION int timesync_next_correlation_id(struct timesync *ts, uint64_t *id)
{
	uint64_t current_id = atomic_load_explicit(&this_thread.current_id, memory_order_relaxed);

	if (UNLIKELY(this_thread.id_owner != ts->serial ||
		     (uint32_t)current_id == this_thread.last_id))
		return next_id_from_new_block(ts, id);
	atomic_store_explicit(&this_thread.current_id, current_id + 1, memory_order_relaxed);
	*id = current_id + 1;
	return 0;
}

void ids_get_external(struct timesync_external_ids *out)
{
	*out = (struct timesync_external_ids){ 0 };
	for (size_t kind = 0; this_thread.record && kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		const struct external_stack *stack = &this_thread.record->stacks[kind];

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
	uint64_t found = thread_id ? thread_current_id(thread_id) : this_thread.current_id;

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
	if (!thread_record())
		return -ENOMEM;
	stack = &this_thread.record->stacks[kind];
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
	if (!this_thread.record || !this_thread.record->stacks[kind].depth)
		return -ENOENT;
	stack = &this_thread.record->stacks[kind];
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
