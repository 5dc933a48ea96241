#include "answer.h"

#include <errno.h>

#include "epochs.h"
#include "records.h"
#include "span_search.h"
#include "timelines.h"

static void answer_knots(struct store *store, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	struct wire_knots *reply = call->reply;
	size_t count = (call->reply_capacity - sizeof(*reply)) / sizeof(*reply->knots);

	reply->position = range->position;
	count = store_read_knots(store, range->device, &reply->position, reply->knots,
				 MIN(count, range->count));
	call->reply_size = sizeof(*reply) + count * sizeof(*reply->knots);
}

static void answer_epochs(struct store *store, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	size_t count = MIN(call->reply_capacity / sizeof(struct epoch_record), range->count);

	count = store_read_epochs(store, range->device, range->position, call->reply, count);
	call->reply_size = count * sizeof(struct epoch_record);
}

static void answer_events(struct store *store, struct wire_call *call)
{
	const struct wire_range *range = call->request;
	struct timesync_event_sample *samples = call->reply;
	size_t count = MIN(call->reply_capacity / sizeof(*samples), range->count);

	count = store_read_events(store, range->device, range->position, samples, count);
	call->reply_size = count * sizeof(*samples);
}

static int answer_lease(struct store *store, uint32_t uid, struct wire_call *call)
{
	struct timesync_lease *lease = call->reply;

	if (!store_find_lease(store, *(const uint64_t *)call->request, lease))
		return -ENOENT;
	if (uid != 0 && uid != lease->uid) {
		lease->pid = 0;
		lease->uid = UINT32_MAX;
		memset(lease->command, 0, sizeof(lease->command));
	}
	call->reply_size = sizeof(*lease);
	return 0;
}

int store_answer(struct store *store, struct timesync *ts, uint32_t uid, struct wire_call *call)
{
	switch (call->type) {
	case WIRE_HOST:
		store_read_host(store, call->reply);
		call->reply_size = sizeof(struct timesync_host_info);
		return 0;
	case WIRE_KNOTS:
		answer_knots(store, call);
		return 0;
	case WIRE_EPOCHS:
		answer_epochs(store, call);
		return 0;
	case WIRE_EVENTS:
		answer_events(store, call);
		return 0;
	case WIRE_FIND_LEASE:
		return answer_lease(store, uid, call);
	case WIRE_FIND_MARKS:
		return span_search_answer_marks(store, ts, uid, call);
	case WIRE_LIST_SPANS:
		return span_search_answer(store, uid, call);
	default:
		return -ENOTSUP;
	}
}
