/* Places a program's spans, and sends them to the store a request's worth at a time. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"
#include "lib/format/span_stream.h"

struct recorder {
	struct timesync_device *device;
	const struct timesync_query *query;
	struct view view;
	struct placement placement; /* of the last begin */
	struct span_record record;
	struct span_encoder encoder;
	uint32_t waiting_epoch;
	size_t waiting_count;
	size_t recorded_count;
	char thread_track[TIMESYNC_NAME_SIZE];
	uint64_t request[WIRE_MAX_REQUEST_SIZE / sizeof(uint64_t)];
};

static int place(struct recorder *recorder, const struct timesync_span_ticks *span)
{
	struct placement *begin = &recorder->placement, end;
	struct span_record *record = &recorder->record;
	uint64_t mask;

	if (!line_covers(&begin->segment.line, span->begin_ticks)) {
		int r = locate_for_device(recorder->device, span->begin_ticks, recorder->query,
					  &recorder->view, begin);

		if (r < 0)
			return r;
	}
	mask = counter_mask(begin->bits);
	if (span->end_ticks > mask)
		return -ERANGE;
	if (mask == UINT64_MAX && span->end_ticks < span->begin_ticks)
		return -EINVAL;
	record->run.epoch = begin->segment.epoch;
	record->begin_ticks = span->begin_ticks + begin->wrap_ticks;
	record->length_ticks = (span->end_ticks - span->begin_ticks) & mask;
	if (line_covers(&begin->segment.line, span->begin_ticks + record->length_ticks))
		return 0;
	return segment_find(&recorder->view, record->run.epoch,
			    record->begin_ticks + record->length_ticks, CLOCK_REALTIME, false,
			    &end);
}

static int send_waiting(struct recorder *recorder)
{
	struct wire_record_spans *request = (struct wire_record_spans *)recorder->request;
	int r;

	if (!recorder->waiting_count)
		return 0;
	request->token = span_new_token();
	r = handle_ask(recorder->device->timeline->ts, WIRE_RECORD_SPANS, request,
		       sizeof(*request) + recorder->encoder.size, NULL, 0);
	if (r == 0)
		recorder->recorded_count += recorder->waiting_count;
	recorder->waiting_count = recorder->encoder.size = 0;
	/* The next spans may be newer than this view can convert. */
	recorder->placement.segment.line.tick_count = 0;
	return r;
}

static int add(struct recorder *recorder, const struct timesync_span_ticks *span)
{
	struct span_record *record = &recorder->record;
	int r;

	record->id = span->id;
	record->name = span->name ?: "";
	record->track = span->track ?: recorder->thread_track;
	if (strlen(record->name) >= TIMESYNC_TEXT_SIZE ||
	    strlen(record->track) >= TIMESYNC_NAME_SIZE)
		return -ENAMETOOLONG;
	r = place(recorder, span);
	if (r < 0)
		return r;
	if (record->run.epoch != recorder->waiting_epoch ||
	    !span_encode(&recorder->encoder, record)) {
		r = send_waiting(recorder);
		if (r < 0)
			return r;
		span_encode(&recorder->encoder, record);
	}
	recorder->waiting_epoch = record->run.epoch;
	recorder->waiting_count++;
	return 0;
}

static int record_all(struct recorder *recorder, const struct timesync_span_ticks *spans,
		      size_t count)
{
	struct wire_record_spans *request = (struct wire_record_spans *)recorder->request;
	int send_error, r = 0;

	SET_TEXT(request->device, "%s", recorder->device->timeline->name);
	SET_TEXT(recorder->thread_track, "thread %ld", syscall(SYS_gettid));
	recorder->record.run.kind = TIMESYNC_MARK_SPAN;
	recorder->record.device = request->device;
	recorder->encoder.bytes = request->piece;
	recorder->encoder.capacity = sizeof(recorder->request) - sizeof(*request);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = add(recorder, &spans[i]);
	send_error = send_waiting(recorder);
	return send_error ?: r;
}

int timesync_record_spans(struct timesync_device *device, const struct timesync_span_ticks *spans,
			  size_t count, const struct timesync_query *query, size_t *recorded)
{
	struct recorder *recorder = calloc(1, sizeof(*recorder));
	int r = -ENOMEM;

	if (recorder) {
		recorder->device = device;
		recorder->query = query;
		r = record_all(recorder, spans, count);
	}
	if (recorded)
		*recorded = recorder ? recorder->recorded_count : 0;
	free(recorder);
	return r;
}
