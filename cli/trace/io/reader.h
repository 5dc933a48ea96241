/* Streams the events of a Chrome trace: an object with "traceEvents", or a bare array. */
#pragma once

#include "cli/io/byte_buffer.h"
#include "cli/io/input.h"

/* What `trace retime` leaves: a key of the object, or the name of a metadata event. */
#define TRACE_MARK "timesyncRetimed"
/* The same for `trace repair` and `trace merge`. */
#define TRACE_REPAIR_MARK "timesyncRepaired"
#define TRACE_MERGE_MARK "timesyncMerged"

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
	/* The rest are in "args", under the keys that a visitor gives. */
	TRACE_PROCESS_NAME,
	TRACE_PROCESS_LABELS,
	TRACE_CORRELATION, /* shared by a call and the work that it launched */
	TRACE_CONNECTION, /* the same, but other calls have one too */
	TRACE_OPERATOR, /* the ID of the framework's operator that made a call */
	TRACE_STREAM,
	TRACE_AWAITED_STREAM,
	TRACE_AWAITED_CALL, /* the correlation ID of the call that recorded an event */
	TRACE_COLLECTIVE,
	TRACE_GROUP_NAME,
	TRACE_GROUP_RANKS,
	TRACE_SEQUENCE,
	TRACE_SIZE, /* if it is a list of lists, the end of the first */
	TRACE_SPLITS,
	TRACE_FIELD_COUNT,
};

struct trace_arg {
	const char *key;
	enum trace_field field;
};

#define TRACE_MAX_ARGS 32

struct trace_event {
	/* Numbers as written, and strings without their quotes. Empty if absent, null or false. */
	struct byte_buffer fields[TRACE_FIELD_COUNT];
	/* Where the text of these two starts in the input; 0 if it has escapes. */
	uint64_t ts_offset, dur_offset;
	/* Only with @wants_offsets: just after the opening brace, the closing one and each value.
	 */
	uint64_t start_offset, end_offset, end_offsets[TRACE_FIELD_COUNT];
};

struct trace_summary {
	bool is_array;
	bool is_retimed, is_repaired, is_merged;
	char host_name[72]; /* "host_name", or empty */
	int64_t rank; /* "rank" in "distributedInfo", or -1 */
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
	const struct trace_arg *args; /* NULL, or ends with an empty row */
	bool stops_at_mark, wants_offsets;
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

static inline bool trace_event_is_flow(const struct trace_event *event)
{
	char phase = trace_event_phase(event);

	return phase == 's' || phase == 't' || phase == 'f';
}

/* Returns NULL, or what is wrong with ts. Without a dur that can be used, it ends as it starts. */
const char *trace_event_times(const struct trace_event *event, int64_t *start_ns, int64_t *end_ns,
			      bool *has_dur);

/* Appends a field and a NUL, to build the key of a table. */
static inline void trace_key_add(struct byte_buffer *key, const struct trace_event *event,
				 enum trace_field field)
{
	byte_buffer_append(key, event->fields[field].bytes, event->fields[field].length);
	byte_buffer_append(key, "", 1);
}
