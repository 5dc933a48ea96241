/* Recording counter values under correlation IDs, and finding them again. */
#include <errno.h>
#include <stdlib.h>

#include "device.h"
#include "ids.h"

int timesync_record_mark(struct timesync_device *device, uint64_t id, uint64_t ticks,
			 const struct timesync_query *query, const char *label)
{
	struct wire_mark mark = { .id = id };
	struct placement placement;
	struct view view;
	int r;

	if (!id)
		return -EINVAL;
	if (label && strlen(label) >= sizeof(mark.label))
		return -ENAMETOOLONG;
	r = locate_for_device(device, ticks, query, &view, &placement);
	if (r < 0)
		return r;

	memcpy(mark.device, device->timeline->name, sizeof(mark.device));
	ids_get_external(&mark.external);
	mark.extended_ticks = ticks + placement.wrap_ticks;
	mark.epoch = placement.segment.epoch;
	SET_TEXT(mark.label, "%s", label ? label : "");
	return handle_ask(device->timeline->ts, WIRE_MARK, &mark, sizeof(mark), NULL, 0);
}

/* The bytes of a reply need not be valid text or booleans. */
static void copy_mark(const struct timesync_mark *mark, struct timesync_mark *out)
{
	memcpy(out, mark, sizeof(*out));
	out->time.settled = *(const uint8_t *)&mark->time.settled != 0;
	out->time.warming_up = *(const uint8_t *)&mark->time.warming_up != 0;
	END_TEXT(out->device);
	END_TEXT(out->label);
}

static int find_marks(struct timesync *ts, struct wire_find_marks request,
		      struct timesync_mark *out, size_t capacity, size_t *count)
{
	struct wire_marks *reply = malloc(WIRE_MAX_REPLY_SIZE);
	struct wire_call call = { WIRE_FIND_MARKS,     &request, sizeof(request), reply,
				  WIRE_MAX_REPLY_SIZE, 0 };
	size_t total = 0;
	int r = reply ? 0 : -ENOMEM;

	while (r == 0 && (r = handle_call(ts, &call)) == 0) {
		if (call.reply_size < sizeof(*reply) ||
		    (reply->resume && reply->resume <= request.after)) {
			r = -EPROTO;
			break;
		}
		for (size_t i = 0; i < (call.reply_size - sizeof(*reply)) / sizeof(*out);
		     i++, total++)
			if (total < capacity)
				copy_mark(&reply->marks[i], &out[total]);
		request.after = reply->resume;
		if (!request.after) {
			*count = total;
			break;
		}
	}
	free(reply);
	return r;
}

int timesync_find_marks(struct timesync *ts, uint64_t id, struct timesync_mark *out,
			size_t capacity, size_t *count)
{
	return find_marks(ts, (struct wire_find_marks){ WIRE_KIND_CORRELATION, id, 0 }, out,
			  capacity, count);
}

int timesync_find_marks_by_external_id(struct timesync *ts, unsigned int kind, uint64_t external_id,
				       struct timesync_mark *out, size_t capacity, size_t *count)
{
	if (kind >= TIMESYNC_EXTERNAL_KINDS)
		return -EINVAL;
	return find_marks(ts, (struct wire_find_marks){ kind, external_id, 0 }, out, capacity,
			  count);
}
