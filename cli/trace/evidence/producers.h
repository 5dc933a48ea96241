/* What the words in a profiler's trace mean. Nothing else knows one producer from another. */
#pragma once

#include "cli/trace/io/reader.h"
#include "cli/trace/io/table.h"

enum subject { OF_CATEGORY, OF_NAME, OF_PROCESS, OF_LABEL, SUBJECT_COUNT };

/* Bits, which add up from an event's category and name. */
enum meaning {
	HOST_TIMED = 1 << 0, /* even on a device's track */
	DEVICE_TIMED = 1 << 1, /* as is the rest of its track, or all of a process */
	WORK = 1 << 2,
	LAUNCH = 1 << 3, /* the one call under a connection ID that starts work */
	AWAITS_DEVICE = 1 << 4,
	AWAITS_STREAM = 1 << 5,
	AWAITS_EVENT = 1 << 6,
	RECORDS_EVENT = 1 << 7,
	DESCRIBES_WAIT = 1 << 8, /* says what the call with its ID waited for */
	COPY = 1 << 9,
	BLOCKS = 1 << 10, /* the call returns only once the work is done */
	NEVER_BLOCKS = 1 << 11,
	SUBMITS = 1 << 12, /* a flow that starts as the device is given the work */
	CLAMPS = 1 << 13, /* a flow that is given no length where it would run backward */
	COLLECTIVE = 1 << 14, /* its span is a rank's part in one */
	NAMES_COLLECTIVE = 1 << 15, /* it encloses the launch of one */
	NUMBERED = 1 << 16, /* the name ends in __GROUP_SEQUENCE_ITERATION */
	NEEDS_ALL = 1 << 17, /* no rank ends it before every rank has started it */
	NEEDS_ALL_IF_EVEN = 1 << 18,
	ANNOTATION = 1 << 19, /* its name matters although it has no ID */
	SHARES_DEVICE = 1 << 20, /* a process on the clock of the device that has its label */
	LABELS_DEVICE = 1 << 21,
	LABELS_HOST = 1 << 22,
	SAMPLED = 1 << 23, /* a process of the host that is not timed by its counter */
};

extern const struct trace_arg producer_args[];

/* Remembers the answers. Start it as all zero. */
struct meanings {
	struct trace_table known[SUBJECT_COUNT];
};

uint32_t meaning_of(struct meanings *meanings, enum subject subject, const char *text,
		    size_t length);
void meanings_clear(struct meanings *meanings);
