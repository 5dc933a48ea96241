/* Lists spans and marks a piece at a time, from a daemon, a store or a calibration file. */
#include "span_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "handle.h"
#include "span_timer.h"

struct timesync_span_reader {
	struct timesync *ts;
	struct timesync *asked; /* that, then each file that is joined to it; NULL at the end */
	struct wire_list_spans request;
	struct span_decoder decoder;
	struct view view;
	struct span_timer timer; /* it has no view if the run's device is gone */
	struct timesync_span span;
	uint64_t reply[WIRE_MAX_REPLY_SIZE / sizeof(uint64_t)];
};

static int make_request(struct timesync *ts, const struct timesync_span_filter *filter,
			struct wire_list_spans *out)
{
	struct timeline *timeline;
	int r;

	*out = (struct wire_list_spans){
		.id = filter->id,
		.external_id = filter->external_id,
		.from_ns = filter->from_ns ?: INT64_MIN,
		.to_ns = filter->to_ns ?: INT64_MAX,
		.flags = filter->flags ?: TIMESYNC_LIST_SPANS,
		.external_kinds = filter->external_kinds,
	};
	if (filter->flags & ~(TIMESYNC_LIST_SPANS | TIMESYNC_LIST_MARKS) ||
	    filter->external_kinds >> TIMESYNC_EXTERNAL_KINDS || out->from_ns > out->to_ns)
		return -EINVAL;
	if (filter->name && strlen(filter->name) >= sizeof(out->name))
		return -ENAMETOOLONG;
	SET_TEXT(out->name, "%s", filter->name ?: "");
	if (!filter->device)
		return 0;
	r = handle_find_timeline(ts, filter->device, &timeline);
	if (r == 0)
		SET_TEXT(out->device, "%s", timeline->name);
	return r;
}

int timesync_open_spans(struct timesync *ts, const struct timesync_span_filter *filter,
			struct timesync_span_reader **out)
{
	struct timesync_span_reader *reader = calloc(1, sizeof(*reader));
	int r;

	if (!reader)
		return -ENOMEM;
	r = make_request(ts, filter ?: &(struct timesync_span_filter){ 0 }, &reader->request);
	if (r < 0) {
		free(reader);
		return r;
	}
	reader->ts = reader->asked = ts;
	*out = reader;
	return 0;
}

void timesync_close_spans(struct timesync_span_reader *reader)
{
	free(reader);
}

static int fetch_piece(struct timesync_span_reader *reader)
{
	struct wire_spans *reply = (struct wire_spans *)reader->reply;
	struct wire_call call = { WIRE_LIST_SPANS, &reader->request,	  sizeof(reader->request),
				  reply,	   sizeof(reader->reply), 0 };
	int r = handle_call(reader->asked, &call);

	if (r < 0)
		return r;
	if (call.reply_size < sizeof(*reply) ||
	    (reply->cursor.position && reply->cursor.position <= reader->request.cursor.position))
		return -EPROTO;
	reader->request.cursor = reply->cursor;
	if (!reply->cursor.position)
		reader->asked = reader->asked->joined;
	reader->decoder = (struct span_decoder){ .next = reply->piece,
						 .end = (const char *)reply + call.reply_size };
	return 0;
}

static int follow_run(struct timesync_span_reader *reader)
{
	struct timeline *timeline;
	int r = handle_find_timeline(reader->ts, reader->decoder.record.device, &timeline);

	if (r == 0)
		r = timeline_open_view(timeline, &reader->view);
	reader->timer = (struct span_timer){ .view = r == 0 ? &reader->view : NULL };
	return r == -ENODEV ? 0 : r;
}

/* Return: 1, or 0 at the end. */
static int next_wanted_record(struct timesync_span_reader *reader)
{
	for (;;) {
		int r = span_decode(&reader->decoder);

		if (r == 0 && !reader->asked)
			return 0;
		if (r == 0) {
			r = fetch_piece(reader);
		} else if (r > 0) {
			r = reader->decoder.starts_run ? follow_run(reader) : 0;
			if (r == 0 && span_is_wanted(&reader->request, &reader->decoder.record))
				return 1;
		}
		if (r < 0)
			return r;
	}
}

static bool is_in_range(const struct wire_list_spans *request, const struct span_times *times)
{
	int64_t first_ns = times->begin.ns == INT64_MIN ? times->end.ns : times->begin.ns;
	int64_t last_ns = times->end.ns == INT64_MIN ? times->begin.ns : times->end.ns;

	if (request->from_ns == INT64_MIN && request->to_ns == INT64_MAX)
		return true;
	return first_ns != INT64_MIN && MIN(first_ns, last_ns) <= request->to_ns &&
	       MAX(first_ns, last_ns) >= request->from_ns;
}

static void describe(struct timesync_span_reader *reader, const struct span_times *times)
{
	const struct span_record *record = &reader->decoder.record;
	const struct view *view = reader->timer.view;
	unsigned int bits = reader->timer.placement.bits;
	uint64_t mask;

	if (!bits)
		bits = view && view->newest.bits ? knot_bits(&view->newest) : 64;
	mask = counter_mask(bits);
	reader->span = (struct timesync_span){
		.id = record->id,
		.begin_ticks = record->begin_ticks & mask,
		.end_ticks = (record->begin_ticks + record->length_ticks) & mask,
		.length_ticks = record->length_ticks,
		.begin = times->begin,
		.end = times->end,
		.duration_ns = times->duration_ns,
		.device = record->device,
		.name = record->name,
		.track = record->track,
		.event_names = record->event_names,
		.event_counts = record->event_counts,
		.event_count = record->run.event_count,
		.kind = record->run.kind,
		.uid = record->run.uid,
		.pid = record->run.pid,
		.external.kinds = record->run.external_kinds,
	};
	memcpy(reader->span.external.ids, record->external_ids, sizeof(record->external_ids));
}

int timesync_next_span(struct timesync_span_reader *reader, const struct timesync_span **span)
{
	const struct span_record *record = &reader->decoder.record;
	int r;

	while ((r = next_wanted_record(reader)) > 0) {
		struct span_times times = span_times_unknown(record->run.epoch);

		r = !reader->timer.view ?
			    0 :
			    span_timer_convert(&reader->timer, record->run.epoch,
					       record->begin_ticks, record->length_ticks, &times);
		if (r < 0)
			return r;
		if (is_in_range(&reader->request, &times)) {
			describe(reader, &times);
			*span = &reader->span;
			return 0;
		}
	}
	if (r == 0)
		*span = NULL;
	return r;
}

const struct span_record *span_reader_record(const struct timesync_span_reader *reader)
{
	return &reader->decoder.record;
}
