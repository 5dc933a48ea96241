/* Recording counter values under correlation IDs, and finding them again. */
#include <errno.h>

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

static struct timesync_mark mark_from(const struct timesync_span *span, uint32_t kind)
{
	struct timesync_mark mark = {
		.id = span->id,
		.external = span->external,
		.ticks = kind == TIMESYNC_MARK_END ? span->end_ticks : span->begin_ticks,
		.time = kind == TIMESYNC_MARK_END ? span->end : span->begin,
		.kind = kind,
		.pid = span->pid,
	};

	SET_TEXT(mark.device, "%s", span->device);
	SET_TEXT(mark.label, "%s", span->name);
	return mark;
}

static int find_marks(struct timesync *ts, const struct timesync_span_filter *filter,
		      struct timesync_mark *out, size_t capacity, size_t *count)
{
	struct timesync_span_reader *reader = NULL;
	const struct timesync_span *span;
	size_t total = 0;
	int r = timesync_open_spans(ts, filter, &reader);

	while (r == 0 && (r = timesync_next_span(reader, &span)) == 0 && span) {
		bool is_span = span->kind == TIMESYNC_MARK_SPAN;

		if (total++ < capacity)
			out[total - 1] =
				mark_from(span, is_span ? TIMESYNC_MARK_BEGIN : span->kind);
		if (is_span && total++ < capacity)
			out[total - 1] = mark_from(span, TIMESYNC_MARK_END);
	}
	timesync_close_spans(reader);
	if (r == 0)
		*count = total;
	return r;
}

int timesync_find_marks(struct timesync *ts, uint64_t id, struct timesync_mark *out,
			size_t capacity, size_t *count)
{
	const struct timesync_span_filter filter = {
		.id = id, .flags = TIMESYNC_LIST_MARKS | TIMESYNC_LIST_SPANS
	};

	if (id)
		return find_marks(ts, &filter, out, capacity, count);
	*count = 0;
	return 0;
}

int timesync_find_marks_by_external_id(struct timesync *ts, unsigned int kind, uint64_t external_id,
				       struct timesync_mark *out, size_t capacity, size_t *count)
{
	struct timesync_span_filter filter = { .external_id = external_id,
					       .flags = TIMESYNC_LIST_MARKS };

	if (kind >= TIMESYNC_EXTERNAL_KINDS)
		return -EINVAL;
	filter.external_kinds = 1u << kind;
	return find_marks(ts, &filter, out, capacity, count);
}
