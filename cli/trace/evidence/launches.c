/* Joins work to the calls that share its correlation ID, and notes the calls that wait. */
#include "scan.h"

/* Keeps connection IDs apart from correlation IDs, which torch_npu writes too. */
#define CONNECTION_KEY (UINT64_C(1) << 62)

enum span_kind {
	SPAN_CORRELATED,
	SPAN_CONNECTED,
	SPAN_WAIT_RECORD,
	SPAN_WAIT_FOR_COPY, /* under the copy's ID */
	SPAN_COLLECTIVE,
};

struct span {
	uint64_t key;
	union {
		struct {
			int64_t start_ns, end_ns;
		};
		struct {
			uint64_t stream, recording_call;
		} awaited;
		size_t collective;
	};
	uint32_t track;
	uint16_t meaning;
	uint8_t kind;
};

_Static_assert(NEVER_BLOCKS <= UINT16_MAX, "a span holds the meanings of calls and work");

/* The host's side of one ID. A runtime's call and the driver's inside it count as one. */
struct call {
	int64_t start_ns, end_ns;
	uint32_t meaning;
	const struct track *track;
	const struct span *record, *wait_for_copy;
};

void launches_start(struct scan *scan)
{
	join_start(&scan->spans, sizeof(struct span));
}

static struct span *add_span(struct scan *scan, uint64_t key, enum span_kind kind)
{
	struct span *span = join_add(&scan->spans, key);

	*span = (struct span){ .key = key,
			       .start_ns = scan->start_ns,
			       .end_ns = scan->end_ns,
			       .track = scan->track->index,
			       .meaning = (uint16_t)scan->meaning,
			       .kind = (uint8_t)kind };
	return span;
}

static void note_wait_record(struct scan *scan, uint64_t id)
{
	const struct byte_buffer *fields = scan->event->fields;
	bool is_event = fields[TRACE_AWAITED_CALL].length;
	struct span *span = add_span(scan, id, SPAN_WAIT_RECORD);

	span->awaited.stream =
		track_stream(scan->track, &fields[is_event ? TRACE_AWAITED_STREAM : TRACE_STREAM]);
	span->awaited.recording_call = is_event ? evidence_id(&fields[TRACE_AWAITED_CALL]) : 0;
}

/* A wait for a stream that follows a copy within one operator is for that copy's stream. */
static void follow_copies(struct scan *scan, uint64_t id)
{
	const struct byte_buffer *text = &scan->event->fields[TRACE_OPERATOR];
	struct track *track = scan->track;
	uint64_t operator_id =
		scan->meaning & (COPY | AWAITS_STREAM) && text->length ? evidence_id(text) : 0;

	if (scan->meaning & AWAITS_STREAM && operator_id &&
	    operator_id == track->copy.operator_id && track->copy.end_ns <= scan->start_ns)
		add_span(scan, track->copy.id, SPAN_WAIT_FOR_COPY);
	track->copy.id = id;
	track->copy.operator_id = scan->meaning & COPY ? operator_id : 0;
	track->copy.end_ns = scan->end_ns;
}

void launches_note(struct scan *scan, ptrdiff_t collective)
{
	const struct byte_buffer *fields = scan->event->fields;
	bool is_correlated = fields[TRACE_CORRELATION].length;
	uint64_t id = is_correlated ? evidence_id(&fields[TRACE_CORRELATION]) :
				      evidence_id(&fields[TRACE_CONNECTION]) ^ CONNECTION_KEY;
	struct track *track = scan->track;

	if (scan->meaning & DESCRIBES_WAIT) {
		note_wait_record(scan, id);
		return;
	}
	add_span(scan, id, is_correlated ? SPAN_CORRELATED : SPAN_CONNECTED);
	if (collective >= 0)
		add_span(scan, id, SPAN_COLLECTIVE)->collective = (size_t)collective;
	if (scan->meaning & WORK) {
		if (!track->stream && fields[TRACE_STREAM].length)
			track->stream = track_stream(track, &fields[TRACE_STREAM]);
		return;
	}
	track->process->calls++;
	track->process->whole_us_calls += (scan->end_ns - scan->start_ns) % NS_PER_US == 0;
	if (scan->meaning & RECORDS_EVENT)
		*LIST_ADD(&scan->event_records) = (struct event_record){ id, scan->start_ns };
	follow_copies(scan, id);
}

/* Whether the wait is one that proves something, with the span that says what it waited for. */
static void add_wait(struct scan *scan, const struct span *span, const struct span *record)
{
	struct wait wait = { .since_ns = span->start_ns,
			     .returned_ns = span->end_ns,
			     .process = evidence_track(scan->evidence, span->track)->process };

	if (span->meaning & AWAITS_DEVICE) {
		const struct device *named =
			record ? evidence_track(scan->evidence, record->track)->process->device :
				 NULL;

		if (record && !named)
			return;
		wait.target = named ? named->index : WAIT_FOR_ONLY_DEVICE;
	} else if (record && !(span->meaning & AWAITS_EVENT) == !record->awaited.recording_call) {
		wait.target = record->awaited.stream;
		wait.recording_call = record->awaited.recording_call;
	} else {
		return;
	}
	*LIST_ADD(&scan->waits) = wait;
}

static bool is_on_host(const struct scan *scan, const struct span *span)
{
	return span->kind <= SPAN_CONNECTED && span->start_ns &&
	       !track_device(evidence_track(scan->evidence, span->track), span->meaning);
}

static struct call find_call(struct scan *scan, const struct span *spans, size_t count)
{
	struct call call = { .start_ns = UNKNOWN_LATE, .end_ns = UNKNOWN_EARLY };

	for (const struct span *span = spans; span < spans + count; span++) {
		const struct track *track = evidence_track(scan->evidence, span->track);

		if (span->meaning & HOST_TIMED && track_device(track, 0))
			*LIST_ADD(&scan->evidence->host_timed_ids) = span->key;
		if (span->kind == SPAN_WAIT_RECORD)
			call.record = span;
		if (span->kind == SPAN_WAIT_FOR_COPY)
			call.wait_for_copy = span;
		if (!is_on_host(scan, span) ||
		    (span->kind == SPAN_CONNECTED && !(span->meaning & LAUNCH)))
			continue;
		call.start_ns = MIN(call.start_ns, span->start_ns);
		call.end_ns = MAX(call.end_ns, span->end_ns);
		call.meaning |= span->meaning;
		call.track = track;
	}
	return call;
}

static void add_work(struct scan *scan, struct device *device, const struct span *span,
		     const struct call *call)
{
	struct work work = { span->start_ns, span->end_ns, UNKNOWN_EARLY, UNKNOWN_LATE,
			     span->track };
	uint32_t meaning = span->meaning | call->meaning;

	if (span->start_ns == 0) {
		scan->evidence->untimed_works++;
		return;
	}
	if (call->track) {
		struct process *process = call->track->process;
		struct process *own = evidence_track(scan->evidence, span->track)->process;

		work.caused_ns = call->start_ns;
		work.submitted_ns = call->end_ns;
		own->early_ns = MAX(own->early_ns, work.caused_ns - work.start_ns);
		process_note_target(process, device);
		device->is_coarse |= process_is_coarse(process);
		if (meaning & BLOCKS && !(meaning & NEVER_BLOCKS))
			waits_add_deadline(device, &work, call->end_ns, process);
		if (call->wait_for_copy)
			waits_add_deadline(device, &work, call->wait_for_copy->end_ns, process);
	}
	*LIST_ADD(&device->works) = work;
}

static void take_spans(void *context, void *records, size_t count)
{
	const struct span *spans = records;
	struct scan *scan = context;
	struct call call = find_call(scan, spans, count);

	for (const struct span *span = spans; span < spans + count; span++) {
		struct device *device =
			track_device(evidence_track(scan->evidence, span->track), span->meaning);

		if (span->kind <= SPAN_CONNECTED && device)
			add_work(scan, device, span, &call);
		else if (is_on_host(scan, span) &&
			 span->meaning & (AWAITS_DEVICE | AWAITS_STREAM | AWAITS_EVENT))
			add_wait(scan, span, call.record);
		else if (span->kind == SPAN_COLLECTIVE && call.track)
			*LIST_ADD(&scan->collective_notes) =
				(struct collective_note){ .start_ns = call.start_ns,
							  .track = call.track->index,
							  .is_launch = true,
							  .value = span->collective };
	}
}

static int compare_works(const void *a, const void *b)
{
	const struct work *one = a, *other = b;

	return one->start_ns != other->start_ns ? COMPARE(one->start_ns, other->start_ns) :
						  COMPARE(one->track, other->track);
}

void launches_sort(struct device *device)
{
	LIST_SORT(&device->works, compare_works);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void launches_join(struct scan *scan)
{
	join_drain(&scan->spans, take_spans, scan);
	LIST_SORT(&scan->evidence->host_timed_ids, compare_ids);
	LIST_EACH(device, &scan->evidence->devices)
		launches_sort(*device);
}
