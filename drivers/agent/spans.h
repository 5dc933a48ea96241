/* Hands a board's spans to the daemon, each under the boot that it belongs to, and counts the lost.
 */
#pragma once

#include "agents/host/event_catalog.h"
#include "agents/host/link_stream.h"
#include "drivers/common/driver.h"

#define AGENT_HELD_SPANS 4096

/* What the spans of one boot count besides ticks. */
struct span_events {
	struct event_plan plan;
	uint64_t selection; /* the board's number for that plan */
	uint64_t cycles_per_tick; /* 0 if the timer does not count cycles */
};

struct agent_spans {
	const struct counter_listener *listener;
	uint64_t ticks_mask;
	struct span_events events;

	uint32_t accounted; /* of those that the board has sent: delivered, or reported as lost */
	uint32_t acknowledged; /* what the board will tell the next daemon of that */
	/* How many it has sent, going by its last reply and the numbers of the spans since. */
	bool has_sequence;
	uint32_t next_sequence;
	uint32_t sent_by_sequence;

	size_t held_count;
	struct link_message held[AGENT_HELD_SPANS];
};

void agent_spans_begin_boot(struct agent_spans *spans, const struct link_message *hello,
			    const struct span_events *events);
void agent_spans_deliver(struct agent_spans *spans, const struct link_message *span);
/* How many of the board's spans would not be lost uncounted if the daemon died now. */
uint32_t agent_spans_safe_count(const struct agent_spans *spans);
/* Reports gaps in the spans' numbers, for when no reply will tell. */
void agent_spans_report_gaps(struct agent_spans *spans);
/* Reports the spans that the board sent before this reply to a READ, and that never came. */
void agent_spans_check(struct agent_spans *spans, const struct link_message *reply);

/* For a span of a boot that the daemon has not heard of yet. */
void agent_spans_hold(struct agent_spans *spans, const struct link_message *span);
/* Reports the held spans of other boots as lost. One that was sent before the board had an identity
 * is kept if @with_unnamed. */
void agent_spans_keep_boot(struct agent_spans *spans, uint32_t boot_identity, bool with_unnamed);
void agent_spans_release(struct agent_spans *spans);
