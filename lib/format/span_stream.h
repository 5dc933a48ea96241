/*
 * Spans and marks as bytes, on the socket and in calibration files. docs/spans.md has the layout.
 * Records that share their device, epoch and owner form a run, which states those once.
 */
#pragma once

#include "timesync.h"

/* The most that a piece of a stream holds. Each piece can be read by itself. */
#define SPAN_PIECE_BYTES 65504

struct span_run {
	uint32_t epoch;
	uint32_t uid;
	int32_t pid;
	uint8_t kind; /* enum timesync_mark_kind */
	uint8_t external_kinds;
	uint8_t event_count;
	uint8_t reserved;
};

/* After decoding, its texts point into the stream. */
struct span_record {
	struct span_run run;
	const char *device;
	const char *event_names[TIMESYNC_MAX_EVENTS];

	uint64_t id;
	uint64_t begin_ticks; /* extended */
	uint64_t length_ticks;
	uint64_t event_counts[TIMESYNC_MAX_EVENTS];
	uint64_t external_ids[TIMESYNC_EXTERNAL_KINDS];
	const char *name;
	const char *track;
};

/* Set the first two, and the rest to zero. */
struct span_encoder {
	char *bytes;
	size_t capacity;
	size_t size;
	size_t run_offset;
};

/* False, with nothing added, if there is no room. */
bool span_encode(struct span_encoder *encoder, const struct span_record *record);

/* Set the first two, and the rest to zero. */
struct span_decoder {
	const char *next;
	const char *end;
	bool starts_run;
	struct span_record record;
};

/* Return: 1 with the next record in @decoder->record, 0 at the end, or -EBADMSG. */
int span_decode(struct span_decoder *decoder);

/* Where a listing goes on. All zero is its start in a request, and its end in a reply. */
struct span_cursor {
	uint64_t position;
	uint64_t end;
};

struct wire_list_spans {
	struct span_cursor cursor;
	uint64_t id;
	uint64_t external_id;
	int64_t from_ns; /* the answer may hold records from outside this range too */
	int64_t to_ns;
	uint32_t flags; /* TIMESYNC_LIST_* */
	uint32_t external_kinds;
	char device[TIMESYNC_NAME_SIZE];
	char name[TIMESYNC_TEXT_SIZE];
};

struct wire_spans {
	struct span_cursor cursor;
	char piece[];
};

struct wire_record_spans {
	char device[TIMESYNC_NAME_SIZE];
	int64_t token; /* from span_new_token(); a repeated request adds nothing */
	char piece[]; /* one run */
};

/* Whether a request asks for a record, times apart. */
bool span_is_wanted(const struct wire_list_spans *request, const struct span_record *record);

/* The time, made to differ at each call in this process. */
int64_t span_new_token(void);
