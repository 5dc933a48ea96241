/* yajl does the parsing. This follows where in a trace it is, and keeps the fields that matter. */
#include "tokens.h"

#include <inttypes.h>

#include "cli/io/parse.h"

#define MAX_DEPTH 10000

void tokens_count_lines(struct trace_reader *reader, size_t up_to)
{
	/* A loop of fixed length is one that the compiler turns into vector code. */
	enum { BLOCK = 64 };
	const char *at = reader->chunk + reader->counted, *end = reader->chunk + up_to;
	uint64_t line = reader->line;

	/* Some traces are one long line. */
	if (at < end && !memchr(at, '\n', (size_t)(end - at)))
		at = end;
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
	tokens_count_lines(reader, MAX(consumed(reader), reader->counted));
	return reader->line;
}

int tokens_refuse(struct trace_reader *reader, const char *problem)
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
	reader->summary->is_repaired |= KEY_IS(TRACE_REPAIR_MARK);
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
	return tokens_refuse(reader, "this is no Chrome trace, which is a list of objects");
}

static int take_base(struct trace_reader *reader, const char *text, size_t length)
{
	uint64_t base_ns = 0;

	if (length && (parse_ticks(text, length, &base_ns) || base_ns > INT64_MAX))
		return tokens_refuse(reader,
				     "baseTimeNanoseconds is not a whole number of nanoseconds");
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
	if (++reader->depth == 1 && !reader->summary->body_offset)
		reader->summary->body_offset = offset(reader);
	return reader->depth <= MAX_DEPTH || tokens_refuse(reader, "the JSON is nested too deeply");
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
	if (trace_event_phase(event) == 'M') {
		if (byte_buffer_is(&event->fields[TRACE_NAME], TRACE_MARK))
			return found_mark(reader);
		reader->summary->is_repaired |=
			byte_buffer_is(&event->fields[TRACE_NAME], TRACE_REPAIR_MARK);
	}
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

const yajl_callbacks tokens_callbacks = {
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
