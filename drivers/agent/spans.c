#include "spans.h"

/* A span that interrupted another arrives ahead of it, with a later number. */
#define MOST_OVERTAKEN 64u

static void count_gap(struct agent_spans *spans, uint32_t sequence)
{
	uint32_t gap = (sequence - spans->next_sequence) % TIMESYNC_LINK_SEQUENCES;

	if (spans->counting && gap >= TIMESYNC_LINK_SEQUENCES - MOST_OVERTAKEN) {
		spans->lost -= spans->lost > 0;
		return;
	}
	if (spans->counting)
		spans->lost += gap;
	spans->counting = true;
	spans->next_sequence = sequence + 1;
}

void agent_spans_deliver(struct agent_spans *spans, const struct link_message *span)
{
	const struct counter_listener *listener = spans->listener;
	struct counter_span edge = {
		.id = span->numbers[SPAN_ID],
		.ticks = span->numbers[SPAN_BEGIN_TICKS] & spans->ticks_mask,
		.kind = TIMESYNC_MARK_BEGIN,
		.label = span->name,
	};

	count_gap(spans, span->sequence);
	if (!listener->on_span)
		return;
	listener->on_span(listener->context, &edge);
	edge.ticks = (edge.ticks + span->numbers[SPAN_LENGTH_TICKS]) & spans->ticks_mask;
	edge.kind = TIMESYNC_MARK_END;
	listener->on_span(listener->context, &edge);
}

void agent_spans_hold(struct agent_spans *spans, const struct link_message *span)
{
	if (spans->held_count < AGENT_HELD_SPANS)
		spans->held[spans->held_count++] = *span;
}

void agent_spans_keep_boot(struct agent_spans *spans, uint32_t boot_identity, bool with_unnamed)
{
	size_t kept = 0;

	for (size_t i = 0; i < spans->held_count; i++) {
		uint32_t boot = spans->held[i].boot_identity;

		if (boot ? boot == boot_identity : with_unnamed)
			spans->held[kept++] = spans->held[i];
	}
	spans->held_count = kept;
}

void agent_spans_release(struct agent_spans *spans)
{
	for (size_t i = 0; i < spans->held_count; i++)
		agent_spans_deliver(spans, &spans->held[i]);
	spans->held_count = 0;
}
