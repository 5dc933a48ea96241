/* Streams the events of a Chrome trace: an object with "traceEvents", or a bare array. */
#pragma once

#include "cli/io/byte_buffer.h"
#include "cli/io/input.h"

/* What `trace retime` leaves: a key of the object, or the name of a metadata event. */
#define TRACE_MARK "timesyncRetimed"

enum trace_field {
	TRACE_PHASE,
	TRACE_NAME,
	TRACE_CATEGORY,
	TRACE_PID,
	TRACE_TID,
	TRACE_TS,
	TRACE_DUR,
	TRACE_ID, /* "id", or "global" in "id2" */
	TRACE_LOCAL_ID, /* "local" in "id2" */
	TRACE_SCOPE,
	TRACE_BIND_ID,
	TRACE_FLOW_IN,
	TRACE_FLOW_OUT,
	TRACE_FIELD_COUNT,
};

struct trace_event {
	/* Numbers as written, and strings without their quotes. Empty if absent, null or false. */
	struct byte_buffer fields[TRACE_FIELD_COUNT];
	/* Where the text of these two starts in the input; 0 if it has escapes. */
	uint64_t ts_offset, dur_offset;
};

struct trace_summary {
	bool is_array;
	bool is_retimed;
	int64_t base_ns; /* "baseTimeNanoseconds", which often follows the events */
	uint64_t event_count;
	uint64_t size; /* in bytes, as are the offsets */
	uint64_t body_offset; /* just after the first bracket */
	uint64_t events_end_offset; /* just after the last event */
};

struct trace_reader;

struct trace_visitor {
	/* Each returns 0 to go on. on_bytes() may be NULL, and otherwise sees all of the input. */
	int (*on_event)(void *context, const struct trace_event *event,
			struct trace_reader *reader);
	int (*on_bytes)(void *context, const char *bytes, size_t length);
	void *context;
	bool stops_at_mark;
};

int trace_read(struct input *input, const struct trace_visitor *visitor,
	       struct trace_summary *summary);

/* The line on which the present event ends. */
uint64_t trace_reader_line(struct trace_reader *reader);

static inline char trace_event_phase(const struct trace_event *event)
{
	const struct byte_buffer *phase = &event->fields[TRACE_PHASE];

	return (char)(phase->length ? phase->bytes[0] : '\0');
}

/* Appends a field and a NUL, to build the key of a table. */
static inline void trace_key_add(struct byte_buffer *key, const struct trace_event *event,
				 enum trace_field field)
{
	byte_buffer_append(key, event->fields[field].bytes, event->fields[field].length);
	byte_buffer_append(key, "", 1);
}
