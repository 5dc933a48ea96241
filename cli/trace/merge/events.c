#include "events.h"

#include "cli/trace/io/microseconds.h"

/* Each rank has this many IDs. The lower half holds any 32-bit ID as it was, so that it can still
 * be read; the upper half numbers all other IDs as they come. */
#define IDS_PER_RANK UINT64_C(10000000000)

static const enum trace_field id_fields[] = {
	TRACE_ID,	  TRACE_BIND_ID,  TRACE_CORRELATION,
	TRACE_CONNECTION, TRACE_OPERATOR, TRACE_AWAITED_CALL
};

struct replacement {
	size_t start, end; /* in the copier's text */
	int64_t value;
	bool is_time, is_quoted;
};

struct copier {
	struct rank *rank;
	struct output *output;
	uint64_t first_number, first_id;
	int64_t base_ns;
	struct trace_table long_ids; /* of uint64_t */
	/* The input since the end of the last event, which starts at @text_offset. */
	struct byte_buffer text;
	uint64_t text_offset, used_offset;
	struct replacement replacements[ARRAY_SIZE(id_fields) + 4]; /* in order */
	size_t replacement_count;
};

static int keep_bytes(void *context, const char *bytes, size_t length)
{
	struct copier *copier = context;
	size_t used = copier->used_offset - copier->text_offset;

	copier->text.length -= used;
	if (used)
		memmove(copier->text.bytes, copier->text.bytes + used, copier->text.length);
	copier->text_offset = copier->used_offset;
	byte_buffer_append(&copier->text, bytes, length);
	return copier->output->failed;
}

static bool has_field(const struct trace_event *event, enum trace_field field)
{
	return event->end_offsets[field] > event->start_offset;
}

/* The reader tells where a value ends. A quote within a string has a backslash before it. */
static size_t value_start(const char *text, size_t end)
{
	size_t start = end - 1;

	if (text[start] != '"') {
		while (!strchr(":[, \t\r\n\v\f", text[start - 1]))
			start--;
		return start;
	}
	do
		start--;
	while (text[start] != '"' || text[start - 1] == '\\');
	return start;
}

static void replace(struct copier *copier, const struct trace_event *event, enum trace_field field,
		    int64_t value)
{
	size_t end = event->end_offsets[field] - copier->text_offset;
	size_t i = copier->replacement_count++;
	/* Perfetto would read an ID in quotes as hexadecimal. */
	bool keeps_quotes = field == TRACE_TS || field == TRACE_DUR || field == TRACE_CORRELATION;

	for (; i && copier->replacements[i - 1].end > end; i--)
		copier->replacements[i] = copier->replacements[i - 1];
	copier->replacements[i] = (struct replacement){
		.start = value_start(copier->text.bytes, end),
		.end = end,
		.value = value,
		.is_time = field == TRACE_TS || field == TRACE_DUR,
		.is_quoted = keeps_quotes && copier->text.bytes[end - 1] == '"',
	};
}

static void replace_id(struct copier *copier, const struct trace_event *event,
		       enum trace_field field)
{
	const struct byte_buffer *text = &event->fields[field];
	uint64_t id;

	/* Profilers write these for "none". */
	if (text->length == 0 || (field >= TRACE_CORRELATION && byte_buffer_is(text, "-1")) ||
	    (field == TRACE_OPERATOR && byte_buffer_is(text, "0")))
		return;
	id = evidence_id(text);
	if (id >= IDS_PER_RANK / 2) {
		uint64_t *known = trace_table_get(&copier->long_ids, (const char *)&id, sizeof(id));

		id = *known = *known ? *known : IDS_PER_RANK / 2 + copier->long_ids.count;
	}
	replace(copier, event, field, (int64_t)(copier->first_id + id));
}

static void replace_times(struct copier *copier, const struct trace_event *event,
			  const struct track *track)
{
	const struct byte_buffer *category = &event->fields[TRACE_CATEGORY];
	struct evidence *evidence = &copier->rank->evidence;
	const struct device *device;
	int64_t start_ns, end_ns, dur_ns;
	bool has_dur;

	if (trace_event_times(event, &start_ns, &end_ns, &has_dur) || start_ns == 0)
		return;
	/* Metadata marks no moment. */
	if (trace_event_phase(event) == 'M') {
		replace(copier, event, TRACE_TS, 0);
		return;
	}
	if (trace_event_is_flow(event))
		device = evidence_flow_device(evidence, track,
					      evidence_id(&event->fields[TRACE_ID]));
	else
		device = track_device(track, meaning_of(&evidence->meanings, OF_CATEGORY,
							category->bytes, category->length));
	dur_ns = end_ns - start_ns;
	rank_correct(copier->rank, device, track->index, &start_ns, &end_ns);
	replace(copier, event, TRACE_TS, start_ns - copier->base_ns);
	if (has_dur && end_ns - start_ns != dur_ns)
		replace(copier, event, TRACE_DUR, end_ns - start_ns);
}

static void write_event(struct copier *copier, const struct trace_event *event)
{
	struct output *output = copier->output;
	size_t at = event->start_offset - copier->text_offset;

	for (size_t i = 0; i < copier->replacement_count; i++) {
		const struct replacement *replacement = &copier->replacements[i];
		char *out;

		output_write(output, copier->text.bytes + at, replacement->start - at);
		out = output_reserve(output, TRACE_TIME_SIZE + 2);
		*out = '"';
		out += replacement->is_quoted;
		out = (replacement->is_time ? trace_time_format : format_int)(out,
									      replacement->value);
		*out = '"';
		output_advance(output, out + replacement->is_quoted);
		at = replacement->end;
	}
	output_write(output, copier->text.bytes + at, event->end_offset - copier->text_offset - at);
}

static bool is_written_anew(const struct trace_event *event)
{
	const struct byte_buffer *name = &event->fields[TRACE_NAME];

	return trace_event_phase(event) == 'M' &&
	       (byte_buffer_is(name, "process_name") || byte_buffer_is(name, "process_sort_index"));
}

static int copy_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	struct copier *copier = context;
	const struct track *track;
	uint64_t pid;

	copier->used_offset = event->end_offset;
	/* JAX ends its list with an empty object. */
	if (!trace_event_phase(event) || is_written_anew(event))
		return 0;
	track = tracks_get(&copier->rank->evidence.tracks, event);
	pid = merged_pid(copier->first_number, track->process);
	copier->replacement_count = 0;
	output_text(copier->output, ",\n{");
	if (has_field(event, TRACE_PID))
		replace(copier, event, TRACE_PID, (int64_t)pid);
	else
		output_printf(copier->output, "\"pid\": %ju, ", (uintmax_t)pid);
	if (has_field(event, TRACE_TID))
		replace(copier, event, TRACE_TID,
			(int64_t)merged_tid(copier->first_number, copier->rank, track));
	for (size_t i = 0; i < ARRAY_SIZE(id_fields); i++)
		replace_id(copier, event, id_fields[i]);
	replace_times(copier, event, track);
	write_event(copier, event);
	return 0;
}

int events_copy(struct rank *rank, size_t index, uint64_t first_number, int64_t base_ns,
		struct output *output)
{
	struct copier copier = { .rank = rank,
				 .output = output,
				 .first_number = first_number,
				 .first_id = index * IDS_PER_RANK,
				 .base_ns = base_ns,
				 .long_ids.value_size = sizeof(uint64_t) };
	const struct trace_visitor visitor = { .on_event = copy_event,
					       .on_bytes = keep_bytes,
					       .context = &copier,
					       .args = producer_args,
					       .wants_offsets = true };
	struct trace_summary summary;
	int status = trace_source_read(&rank->source, &visitor, &summary);

	if (status == 0 && summary.size != rank->evidence.summary.size)
		status = report_error("%s changed while it was read; try again once it is complete",
				      rank->source.name);
	trace_table_clear(&copier.long_ids);
	meanings_clear(&rank->evidence.meanings);
	free(copier.text.bytes);
	return status;
}
