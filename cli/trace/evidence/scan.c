/* The pass over the file, which hands each event to the parts that it concerns. */
#include "scan.h"

static void keep_place(struct scan *scan, bool is_flow, bool has_dur)
{
	const struct trace_event *event = scan->event;
	size_t ts_length = event->fields[TRACE_TS].length;
	size_t dur_length = has_dur ? event->fields[TRACE_DUR].length : 0;

	*(struct time_place *)spool_add(&scan->evidence->places) = (struct time_place){
		.ns = scan->start_ns,
		.dur_ns = scan->end_ns - scan->start_ns,
		.ts_offset = ts_length <= UINT8_MAX ? event->ts_offset : 0,
		.dur_offset = has_dur && dur_length <= UINT8_MAX ? event->dur_offset : 0,
		.flow_id = is_flow ? evidence_id(&event->fields[TRACE_ID]) : 0,
		.track = scan->track->index,
		.ts_length = (uint8_t)ts_length,
		.dur_length = (uint8_t)MIN(dur_length, UINT8_MAX),
		.is_flow = is_flow,
		.is_host_timed = scan->meaning & HOST_TIMED,
	};
}

static uint32_t field_meaning(struct scan *scan, enum subject subject, enum trace_field field)
{
	const struct byte_buffer *text = &scan->event->fields[field];

	return meaning_of(&scan->evidence->meanings, subject, text->bytes, text->length);
}

static void note_span(struct scan *scan, bool has_id)
{
	bool wants_collectives = scan->evidence->wants_collectives;
	ptrdiff_t collective = -1;

	if (has_id || (wants_collectives && scan->meaning & (ANNOTATION | WORK)))
		scan->meaning |= field_meaning(scan, OF_NAME, TRACE_NAME);
	if (wants_collectives && scan->meaning & (COLLECTIVE | NAMES_COLLECTIVE))
		collective = collectives_note(scan);
	if (has_id)
		launches_note(scan, collective);
}

static int on_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	const struct byte_buffer *fields = event->fields, *ts = &fields[TRACE_TS];
	struct scan *scan = context;
	struct evidence *evidence = scan->evidence;
	char phase = trace_event_phase(event);
	bool is_flow = trace_event_is_flow(event);
	bool in = fields[TRACE_FLOW_IN].length, out = fields[TRACE_FLOW_OUT].length;
	bool is_bound = !is_flow && fields[TRACE_BIND_ID].length && (in || out);
	bool has_id = phase == 'X' &&
		      (fields[TRACE_CORRELATION].length || fields[TRACE_CONNECTION].length);
	bool is_evidence = is_flow || is_bound || has_id, keeps_place, has_dur;
	const char *problem;

	scan->event = event;
	scan->reader = reader;
	scan->meaning = field_meaning(scan, OF_CATEGORY, TRACE_CATEGORY);
	keeps_place = evidence->places_kept == PLACES_ALL ||
		      (evidence->places_kept && !(scan->meaning & HOST_TIMED));
	if (scan->meaning & HOST_TIMED && !is_evidence && !keeps_place &&
	    !evidence->wants_collectives)
		return 0;
	scan->track = tracks_get(&evidence->tracks, event);
	if (phase == 'M') {
		track_describe(scan->track, event);
		return 0;
	}
	scan->track->has_events = true;
	/* A lone "kernel" may as well be an operating system's. */
	scan->track->is_device |= scan->meaning & DEVICE_TIMED || (has_id && scan->meaning & WORK);
	if (!is_evidence && (ts->length == 0 || !(keeps_place || evidence->wants_collectives)))
		return 0;
	problem = trace_event_times(event, &scan->start_ns, &scan->end_ns, &has_dur);
	if (problem) {
		report_bad_value(scan->source->name, trace_reader_line(reader),
				 ts->length ? ts->bytes : "", ts->length, problem);
		evidence->bad_times++;
		return 0;
	}
	if (scan->start_ns) {
		evidence->first_ns = MIN(evidence->first_ns, scan->start_ns);
		evidence->last_ns = MAX(evidence->last_ns, scan->end_ns);
	}
	if (keeps_place)
		keep_place(scan, is_flow, has_dur);
	if (is_flow || is_bound)
		flows_note(scan,
			   (is_flow ? phase == 's' : !in)  ? FLOW_START :
			   (is_flow ? phase == 'f' : !out) ? FLOW_FINISH :
							     FLOW_FIRST_STEP,
			   is_bound);
	if (phase == 'X')
		note_span(scan, has_id);
	return 0;
}

static struct device *add_device(void *context, struct process *process)
{
	struct evidence *evidence = context;
	struct device *device = must_resize(NULL, 1, sizeof(*device));

	*device = (struct device){ .process = process, .index = (uint32_t)evidence->devices.count };
	return *LIST_ADD(&evidence->devices) = device;
}

int evidence_read(struct evidence *evidence, struct trace_source *source)
{
	struct scan scan = { .evidence = evidence, .source = source };
	const struct trace_visitor visitor = { .on_event = on_event,
					       .context = &scan,
					       .args = producer_args };
	int status;

	evidence->places.item_size = sizeof(struct time_place);
	evidence->first_ns = UNKNOWN_LATE;
	evidence->last_ns = UNKNOWN_EARLY;
	launches_start(&scan);
	flows_start(&scan);
	status = trace_source_read(source, &visitor, &evidence->summary);
	if (status == 0) {
		tracks_find_devices(&evidence->tracks, &evidence->meanings, add_device, evidence);
		launches_join(&scan);
		flows_join(&scan);
		waits_resolve(&scan);
		collectives_resolve(&scan);
	}
	join_clear(&scan.spans);
	join_clear(&scan.flow_ends);
	spool_clear(&scan.long_ids);
	free(scan.categories.items);
	free(scan.waits.items);
	free(scan.event_records.items);
	free(scan.collective_notes.items);
	return status;
}
