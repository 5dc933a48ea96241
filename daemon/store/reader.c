#include "reader.h"

#include <errno.h>

#include "answer.h"
#include "page_match.h"

#define KNOT_CACHE_SLOTS 64

static __thread bool is_store_thread;

void reader_allow_store(void)
{
	is_store_thread = true;
}

int reader_open_view(struct timesync *ts, const char *name, struct view *out)
{
	struct timeline *timeline;
	int r = handle_find_timeline(ts, name, &timeline);

	return r < 0 ? r : view_open(timeline, out);
}

static bool is_history_of(const struct reader *reader, const struct view *view)
{
	const char *name = view->timeline->name;
	struct stored_device other;

	return (reader->knows_history && reader->knows_history(reader->context, name)) ||
	       !store_has_other_history(reader->store, name, view->page, &other);
}

/* The store's knots end where its last commit did, and the page has the rest. */
int reader_read_knots(struct reader *reader, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	struct wire_knots *reply = call->reply;
	size_t capacity =
		MIN((call->reply_capacity - sizeof(*reply)) / sizeof(struct knot), range->count);
	struct store *store = reader->store;
	struct view view;
	size_t count = 0;
	int r = reader_open_view(reader->ts, range->device, &view);

	if (r != 0)
		return r;
	reply->position = CLAMP(range->position, view.oldest, view.end);
	if (reply->position < view.ring_first) {
		if (!is_store_thread)
			return -EINPROGRESS;
		if (!reader->fetches_left)
			return -EBUSY;
		reader->fetches_left--;
		if (is_history_of(reader, &view))
			count = store_read_knots(store, view.timeline->name, &reply->position,
						 reply->knots, capacity);
		if (store->error)
			return -ENOSPC;
		if (!count || reply->position > view.ring_first) {
			reply->position = view.ring_first;
			count = 0;
		}
	}
	for (uint64_t at = reply->position + count;
	     at >= view.ring_first && at < view.end && count < capacity; at++)
		if (view_get(&view, at, &reply->knots[count++]) < 0)
			return -ENODATA;
	call->reply_size = sizeof(*reply) + count * sizeof(struct knot);
	return 0;
}

static int answer(struct timesync *ts, struct wire_call *call)
{
	struct reader *reader = ts->source.context;

	if (call->type != WIRE_EPOCHS)
		return call->type == WIRE_KNOTS ? reader_read_knots(reader, call) : -ENOTSUP;
	if (!is_store_thread)
		return -EINPROGRESS;
	store_answer(reader->store, ts, 0, call);
	return reader->store->error ? -ENOSPC : 0;
}

int reader_open(struct reader *reader, const char *runtime_dir, struct store *store)
{
	static const struct backend backend = { .call = answer };

	*reader = (struct reader){ .store = store };
	return handle_open_pages(runtime_dir, &backend, reader, KNOT_CACHE_SLOTS, &reader->ts);
}
