/* Feeds a trace to yajl, and allows the endings that viewers allow. */
#include "tokens.h"

#include <inttypes.h>

#include "microseconds.h"

/* yajl holds a whole value in memory, and scans it again with each piece of input. */
#define MAX_VALUE_MIB 16

static void start_parser(struct trace_reader *reader)
{
	reader->parser = yajl_alloc(&tokens_callbacks, NULL, reader);
	/* Names that a profiler has cut in the middle of a character do no harm here. */
	yajl_config(reader->parser, yajl_dont_validate_strings, 1);
	yajl_config(reader->parser, yajl_allow_partial_values, 1);
}

static yajl_status parse(struct trace_reader *reader, const char *text, size_t length)
{
	return yajl_parse(reader->parser, (const unsigned char *)text, length);
}

/* Whether yajl has failed at the end of the list of events, which only a comma makes it do. */
static bool failed_at_last_comma(const struct trace_reader *reader)
{
	size_t used = yajl_get_bytes_consumed(reader->parser);
	unsigned char *message = yajl_get_error(reader->parser, 0, NULL, 0);
	bool is_token = !strncmp((char *)message, "parse error", strlen("parse error"));

	yajl_free_error(reader->parser, message);
	return is_token && reader->depth + 1 == reader->event_depth && used &&
	       reader->chunk[used - 1] == ']';
}

/* Goes on after the bracket, with a new parser that has just seen an empty list of events. */
static yajl_status resume_after_list(struct trace_reader *reader, size_t *length)
{
	const char *start = reader->summary->is_array ? "[]" : "{\"traceEvents\":[]";
	size_t used = yajl_get_bytes_consumed(reader->parser);

	tokens_count_lines(reader, used);
	yajl_free(reader->parser);
	start_parser(reader);
	reader->depth = reader->event_depth = 0;
	parse(reader, start, strlen(start));
	reader->chunk += used;
	reader->chunk_offset += used;
	reader->counted = 0;
	*length -= used;
	return parse(reader, reader->chunk, *length);
}

static int explain(struct trace_reader *reader, yajl_status status)
{
	unsigned char *message;
	char problem[256];

	if (status == yajl_status_ok)
		return 0;
	if (status == yajl_status_client_canceled)
		return reader->summary->is_retimed && reader->visitor->stops_at_mark ? 0 :
										       EXIT_FAILURE;
	message = yajl_get_error(reader->parser, 0, NULL, 0);
	SET_TEXT(problem, "not valid JSON (%.*s)", (int)strcspn((char *)message, "\n"), message);
	yajl_free_error(reader->parser, message);
	tokens_refuse(reader, problem);
	return EXIT_FAILURE;
}

static int parse_chunk(struct trace_reader *reader, const char *bytes, size_t length)
{
	size_t skipped = reader->summary->size ? 0 : input_bom_length(bytes, length);
	yajl_status parsed;
	int status;

	reader->chunk = bytes + skipped;
	reader->chunk_offset = reader->summary->size + skipped;
	reader->counted = 0;
	reader->saw_token = false;
	reader->summary->size += length;
	length -= skipped;
	parsed = parse(reader, reader->chunk, length);
	if (parsed == yajl_status_error && failed_at_last_comma(reader))
		parsed = resume_after_list(reader, &length);
	status = explain(reader, parsed);
	tokens_count_lines(reader, length);
	if (reader->saw_token)
		reader->token_chunk_offset = reader->summary->size;
	if (reader->summary->size - reader->token_chunk_offset > (uint64_t)MAX_VALUE_MIB << 20)
		return report_error(
			"%s, line %" PRIu64
			": a single value is longer than %d MiB; take it out of the trace",
			reader->name, reader->line, MAX_VALUE_MIB);
	return status;
}

static int finish(struct trace_reader *reader)
{
	/* A tracer that only appends may leave the array open, with or without a last comma. */
	bool may_end = reader->depth == 0 || (reader->depth == 1 && reader->summary->is_array);

	reader->finishing = true;
	reader->chunk_offset = reader->summary->size;
	if (!may_end)
		return report_error("%s is cut short at line %" PRIu64
				    "; wait for the profiler to finish it, or copy it again",
				    reader->name, reader->line);
	if (explain(reader, yajl_complete_parse(reader->parser)))
		return EXIT_FAILURE;
	if (!reader->saw_events)
		return report_error("%s is no Chrome trace: it %s", reader->name,
				    reader->summary->body_offset ? "has no list named traceEvents" :
								   "is empty");
	return 0;
}

static int read_all(struct trace_reader *reader, struct input *input)
{
	const struct trace_visitor *visitor = reader->visitor;

	while (!(visitor->stops_at_mark && reader->summary->is_retimed)) {
		size_t length;
		char *bytes;

		if (input_read(input, &bytes, &length))
			return EXIT_FAILURE;
		if (length == 0)
			return finish(reader);
		if (visitor->on_bytes && visitor->on_bytes(visitor->context, bytes, length))
			return EXIT_FAILURE;
		if (parse_chunk(reader, bytes, length))
			return EXIT_FAILURE;
	}
	return 0;
}

int trace_read(struct input *input, const struct trace_visitor *visitor,
	       struct trace_summary *summary)
{
	struct trace_reader reader = { .name = input_name(input),
				       .visitor = visitor,
				       .summary = summary,
				       .key = KEY_OTHER,
				       .line = 1 };
	int status;

	*summary = (struct trace_summary){ .rank = -1 };
	for (unsigned int i = 0; visitor->args && visitor->args[i].key; i++)
		reader.args_by_length[strlen(visitor->args[i].key)] |= 1U << i;
	start_parser(&reader);
	status = read_all(&reader, input);
	yajl_free(reader.parser);
	for (size_t i = 0; i < TRACE_FIELD_COUNT; i++)
		free(reader.event.fields[i].bytes);
	return status;
}

const char *trace_event_times(const struct trace_event *event, int64_t *start_ns, int64_t *end_ns,
			      bool *has_dur)
{
	const struct byte_buffer *ts = &event->fields[TRACE_TS], *dur = &event->fields[TRACE_DUR];
	const char *problem = trace_time_parse(ts->bytes, ts->length, start_ns);
	int64_t dur_ns;

	if (problem)
		return problem;
	/* Tracers write -1 for a span that never ended. */
	*has_dur = !trace_time_parse(dur->bytes, dur->length, &dur_ns) && dur_ns >= 0 &&
		   *start_ns + dur_ns < TRACE_MAX_NS;
	*end_ns = *start_ns + (*has_dur ? dur_ns : 0);
	return NULL;
}
