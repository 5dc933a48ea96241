/* What the parts of evidence_read() share. */
#pragma once

#include "evidence.h"

#define WAIT_FOR_ONLY_DEVICE UINT64_MAX

/* A wait for all that was submitted to a stream or a device by some time. */
struct wait {
	uint64_t target; /* from track_stream(), or a device's index */
	int64_t since_ns, returned_ns;
	uint64_t recording_call; /* if not 0, @since_ns is yet to be taken from that call */
	struct process *process;
	const struct work *last;
};

/* A span that encloses the launch of a collective, or such a launch. */
struct collective_note {
	int64_t start_ns, end_ns;
	uint32_t track;
	bool is_launch, needs_all;
	uint64_t value; /* a launch's index among the collectives, else the signature */
};

struct event_record {
	uint64_t id;
	int64_t start_ns;
};

struct scan {
	struct evidence *evidence;
	const struct trace_source *source;
	/* The present event. */
	const struct trace_event *event;
	struct trace_reader *reader;
	struct track *track;
	uint32_t meaning;
	int64_t start_ns, end_ns;

	struct join spans, flow_ends;
	struct spool long_ids;
	LIST(struct flow_category *) categories;
	LIST(struct wait) waits;
	LIST(struct event_record) event_records;
	LIST(struct collective_note) collective_notes;
};

/* Each part has a call for an event that concerns it, and one for when all are seen. */

void launches_start(struct scan *scan);
/* @collective is its index in the evidence, or -1. */
void launches_note(struct scan *scan, ptrdiff_t collective);
void launches_join(struct scan *scan);
void launches_sort(struct device *device);

enum flow_role { FLOW_START, FLOW_FIRST_STEP, FLOW_LAST_STEP, FLOW_FINISH, FLOW_ROLE_COUNT };

void flows_start(struct scan *scan);
/* A step comes as FLOW_FIRST_STEP. With @is_bound the event is a span with a bind_id. */
void flows_note(struct scan *scan, enum flow_role role, bool is_bound);
void flows_join(struct scan *scan);

void waits_add_deadline(struct device *device, const struct work *work, int64_t returned_ns,
			const struct process *waiter);
void waits_resolve(struct scan *scan);

/* Returns the index of the collective that the event is, or -1. */
ptrdiff_t collectives_note(struct scan *scan);
void collectives_resolve(struct scan *scan);
