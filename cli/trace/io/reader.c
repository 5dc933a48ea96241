/* yajl does the parsing. This follows where in a trace it is, and keeps the fields that matter. */
#include "reader.h"

#include <inttypes.h>
#include <yajl/yajl_parse.h>

#include "microseconds.h"
#include "cli/io/parse.h"

/* yajl holds a whole value in memory, and scans it again with each piece of input. */
#define MAX_VALUE_MIB 16
#define MAX_DEPTH 10000
#define MAX_ARG_KEY_BYTES 63

/* What the next value is, other than a field of an event. */
enum {
	KEY_OTHER = TRACE_FIELD_COUNT,
	KEY_ID2,
	KEY_ARGS,
	KEY_EVENTS,
	KEY_BASE,
	KEY_HOST_NAME,
	KEY_DISTRIBUTED,
	KEY_RANK,
};

struct trace_reader {
	const char *name;
	const struct trace_visitor *visitor;
	struct trace_summary *summary;
	yajl_handle parser;
	struct trace_event event;
	unsigned int depth; /* open objects and arrays */
	unsigned int event_depth; /* that of an event's keys while in the array of events, else 0 */
	unsigned int key;
	unsigned int parent_key, parent_depth; /* of the open object whose keys matter, if any */
	uint32_t args_by_length[MAX_ARG_KEY_BYTES + 1]; /* a bit for each of the visitor's rows */
	bool saw_events, saw_token, finishing;
	const char *chunk;
	uint64_t chunk_offset, token_chunk_offset;
	size_t counted; /* line is that of chunk[counted] */
	uint64_t line;
};

static void count_lines(struct trace_reader *reader, size_t up_to)
{
	/* A loop of fixed length is one that the compiler turns into vector code. */
	enum { BLOCK = 64 };
	const char *at = reader->chunk + reader->counted, *end = reader->chunk + up_to;
	uint64_t line = reader->line;

	for (; end - at >= BLOCK; at += BLOCK) {
		unsigned char found = 0;

		for (int i = 0; i < BLOCK; i++)
			found = (unsigned char)(found + (at[i] == '\n'));
		line += found;
	}
	for (; at < end; at++)
		line += *at == '\n';
	reader->line = line;
	reader->counted = up_to;
}

static size_t consumed(const struct trace_reader *reader)
{
	return reader->finishing ? 0 : yajl_get_bytes_consumed(reader->parser);
}

static uint64_t offset(const struct trace_reader *reader)
{
	return reader->chunk_offset + consumed(reader);
}

uint64_t trace_reader_line(struct trace_reader *reader)
{
	count_lines(reader, MAX(consumed(reader), reader->counted));
	return reader->line;
}

/* Returns 0, which is how a callback stops yajl. */
static int refuse(struct trace_reader *reader, const char *problem)
{
	report_error("%s, line %" PRIu64 " (byte %" PRIu64 "): %s", reader->name,
		     trace_reader_line(reader), offset(reader), problem);
	return 0;
}

static int found_mark(struct trace_reader *reader)
{
	reader->summary->is_retimed = true;
	return !reader->visitor->stops_at_mark;
}

#define KEY_IS(word) (length == sizeof(word) - 1 && !memcmp(key, word, sizeof(word) - 1))

static unsigned int event_key(const unsigned char *key, size_t length)
{
	return KEY_IS("ph")	  ? TRACE_PHASE :
	       KEY_IS("ts")	  ? TRACE_TS :
	       KEY_IS("id")	  ? TRACE_ID :
	       KEY_IS("pid")	  ? TRACE_PID :
	       KEY_IS("tid")	  ? TRACE_TID :
	       KEY_IS("cat")	  ? TRACE_CATEGORY :
	       KEY_IS("dur")	  ? TRACE_DUR :
	       KEY_IS("id2")	  ? KEY_ID2 :
	       KEY_IS("name")	  ? TRACE_NAME :
	       KEY_IS("args")	  ? KEY_ARGS :
	       KEY_IS("scope")	  ? TRACE_SCOPE :
	       KEY_IS("bind_id")  ? TRACE_BIND_ID :
	       KEY_IS("flow_in")  ? TRACE_FLOW_IN :
	       KEY_IS("flow_out") ? TRACE_FLOW_OUT :
				    KEY_OTHER;
}

static unsigned int arg_key(const struct trace_reader *reader, const unsigned char *key,
			    size_t length)
{
	uint32_t rows = length <= MAX_ARG_KEY_BYTES ? reader->args_by_length[length] : 0;

	for (; rows; rows &= rows - 1) {
		const struct trace_arg *arg = &reader->visitor->args[__builtin_ctz(rows)];

		if (*arg->key == (char)*key && !memcmp(arg->key, key, length))
			return arg->field;
	}
	return KEY_OTHER;
}

static unsigned int inner_key(const struct trace_reader *reader, const unsigned char *key,
			      size_t length)
{
	if (reader->parent_key == KEY_ARGS)
		return arg_key(reader, key, length);
	if (reader->parent_key == KEY_ID2)
		return KEY_IS("local") ? TRACE_LOCAL_ID : KEY_IS("global") ? TRACE_ID : KEY_OTHER;
	return KEY_IS("rank") ? KEY_RANK : KEY_OTHER;
}

static int on_top_key(struct trace_reader *reader, const unsigned char *key, size_t length)
{
	reader->key = KEY_IS("traceEvents")	    ? KEY_EVENTS :
		      KEY_IS("baseTimeNanoseconds") ? KEY_BASE :
		      KEY_IS("host_name")	    ? KEY_HOST_NAME :
		      KEY_IS("distributedInfo")	    ? KEY_DISTRIBUTED :
						      KEY_OTHER;
	reader->summary->is_merged |= KEY_IS(TRACE_MERGE_MARK);
	return KEY_IS(TRACE_MARK) ? found_mark(reader) : 1;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
	struct trace_reader *reader = context;

	reader->saw_token = true;
	if (reader->depth == reader->event_depth)
		reader->key = event_key(key, length);
	else if (reader->depth == reader->parent_depth)
		reader->key = inner_key(reader, key, length);
	else if (reader->depth == 1)
		return on_top_key(reader, key, length);
	else
		reader->key = KEY_OTHER;
	return 1;
}

static int refuse_non_event(struct trace_reader *reader)
{
	return refuse(reader, "this is no Chrome trace, which is a list of objects");
}

static int take_base(struct trace_reader *reader, const char *text, size_t length)
{
	uint64_t base_ns = 0;

	if (length && (parse_ticks(text, length, &base_ns) || base_ns > INT64_MAX))
		return refuse(reader, "baseTimeNanoseconds is not a whole number of nanoseconds");
	reader->summary->base_ns = (int64_t)base_ns;
	return 1;
}

static int take_header(struct trace_reader *reader, const char *text, size_t length)
{
	uint64_t rank;

	if (reader->key == KEY_HOST_NAME)
		SET_TEXT(reader->summary->host_name, "%.*s", (int)length, text);
	if (reader->key == KEY_RANK && !parse_ticks(text, length, &rank) && rank <= INT32_MAX)
		reader->summary->rank = (int64_t)rank;
	return reader->key == KEY_BASE ? take_base(reader, text, length) : 1;
}

/* yajl tells only where a value ends, and gives a string with its escapes undone. */
static uint64_t value_offset(const struct trace_reader *reader, const char *text, size_t length,
			     bool quoted)
{
	size_t end = consumed(reader);

	if (quoted && end >= length + 2 &&
	    (reader->chunk[end - 2 - length] != '"' ||
	     memcmp(reader->chunk + end - 1 - length, text, length) != 0))
		return 0;
	return reader->chunk_offset + end - quoted - length;
}

static inline int on_value(struct trace_reader *reader, const char *text, size_t length,
			   bool quoted)
{
	unsigned int key = reader->key;

	reader->saw_token = true;
	if (key < TRACE_FIELD_COUNT) {
		reader->event.fields[key].length = 0;
		byte_buffer_append(&reader->event.fields[key], text, length);
		if (key == TRACE_TS)
			reader->event.ts_offset = value_offset(reader, text, length, quoted);
		else if (key == TRACE_DUR)
			reader->event.dur_offset = value_offset(reader, text, length, quoted);
		if (reader->visitor->wants_offsets)
			reader->event.end_offsets[key] = offset(reader);
		return 1;
	}
	if (UNLIKELY(reader->depth + 1 == reader->event_depth || reader->depth == 0))
		return refuse_non_event(reader);
	return key >= KEY_BASE ? take_header(reader, text, length) : 1;
}

static int on_null(void *context)
{
	return on_value(context, "", 0, false);
}

static int on_boolean(void *context, int value)
{
	return on_value(context, "true", value ? 4 : 0, false);
}

static int on_number(void *context, const char *text, size_t length)
{
	return on_value(context, text, length, false);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	return on_value(context, (const char *)text, length, true);
}

static int descend(struct trace_reader *reader)
{
	if (++reader->depth == 1)
		reader->summary->body_offset = offset(reader);
	return reader->depth <= MAX_DEPTH || refuse(reader, "the JSON is nested too deeply");
}

static int on_object_start(void *context)
{
	struct trace_reader *reader = context;

	if (reader->key == KEY_ID2 || reader->key == KEY_ARGS || reader->key == KEY_DISTRIBUTED) {
		reader->parent_key = reader->key;
		reader->parent_depth = reader->depth + 1;
	}
	if (reader->depth + 1 == reader->event_depth) {
		for (size_t i = 0; i < TRACE_FIELD_COUNT; i++)
			reader->event.fields[i].length = 0;
		if (reader->visitor->wants_offsets)
			reader->event.start_offset = offset(reader);
	}
	reader->key = KEY_OTHER;
	return descend(reader);
}

static int on_object_end(void *context)
{
	struct trace_reader *reader = context;
	const struct trace_event *event = &reader->event;

	reader->key = KEY_OTHER;
	if (reader->depth == reader->parent_depth)
		reader->parent_depth = 0;
	if (reader->depth-- != reader->event_depth)
		return 1;
	reader->summary->event_count++;
	reader->summary->events_end_offset = reader->event.end_offset = offset(reader);
	if (trace_event_phase(event) == 'M' &&
	    byte_buffer_is(&event->fields[TRACE_NAME], TRACE_MARK))
		return found_mark(reader);
	return reader->visitor->on_event(reader->visitor->context, event, reader) == 0;
}

static int on_array_start(void *context)
{
	struct trace_reader *reader = context;

	if (reader->depth + 1 == reader->event_depth)
		return refuse_non_event(reader);
	if (reader->depth == 0 || reader->key == KEY_EVENTS) {
		reader->summary->is_array = reader->depth == 0;
		reader->event_depth = reader->depth + 2;
		reader->saw_events = true;
	}
	if (reader->key != TRACE_SIZE)
		reader->key = KEY_OTHER;
	return descend(reader);
}

static int on_array_end(void *context)
{
	struct trace_reader *reader = context;

	reader->key = KEY_OTHER;
	if (reader->depth-- + 1 == reader->event_depth)
		reader->event_depth = 0;
	return 1;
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
	refuse(reader, problem);
	return EXIT_FAILURE;
}

static int parse_chunk(struct trace_reader *reader, const char *bytes, size_t length)
{
	size_t skipped = reader->summary->size ? 0 : input_bom_length(bytes, length);
	int status;

	reader->chunk = bytes + skipped;
	reader->chunk_offset = reader->summary->size + skipped;
	reader->counted = 0;
	reader->saw_token = false;
	reader->summary->size += length;
	length -= skipped;
	status = explain(reader,
			 yajl_parse(reader->parser, (const unsigned char *)reader->chunk, length));
	count_lines(reader, length);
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
	static const yajl_callbacks callbacks = {
		.yajl_null = on_null,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object_start,
		.yajl_map_key = on_key,
		.yajl_end_map = on_object_end,
		.yajl_start_array = on_array_start,
		.yajl_end_array = on_array_end,
	};
	struct trace_reader reader = { .name = input_name(input),
				       .visitor = visitor,
				       .summary = summary,
				       .key = KEY_OTHER,
				       .line = 1 };
	int status;

	*summary = (struct trace_summary){ .rank = -1 };
	for (unsigned int i = 0; visitor->args && visitor->args[i].key; i++)
		reader.args_by_length[strlen(visitor->args[i].key)] |= 1U << i;
	reader.parser = yajl_alloc(&callbacks, NULL, &reader);
	/* Names that a profiler has cut in the middle of a character do no harm here. */
	yajl_config(reader.parser, yajl_dont_validate_strings, 1);
	yajl_config(reader.parser, yajl_allow_partial_values, 1);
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
