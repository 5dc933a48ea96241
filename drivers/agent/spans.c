#include "spans.h"

#include <string.h>

/* A span that interrupted another arrives ahead of it, with a later number. */
#define MOST_OVERTAKEN 64u

static void report_lost(const struct agent_spans *spans, uint64_t count)
{
	if (count && spans->listener->on_spans_lost)
		spans->listener->on_spans_lost(spans->listener->context, count);
}

void agent_spans_report_gaps(struct agent_spans *spans)
{
	int32_t missing = (int32_t)(spans->sent_by_sequence - spans->accounted);

	/* Spans that came just after a reply make it negative. */
	if (missing <= 0)
		return;
	spans->accounted = spans->sent_by_sequence;
	report_lost(spans, (uint64_t)missing);
}

void agent_spans_begin_boot(struct agent_spans *spans, const struct link_message *hello,
			    const struct span_events *events)
{
	agent_spans_report_gaps(spans);
	spans->events = *events;
	spans->accounted = spans->acknowledged = (uint32_t)hello->numbers[HELLO_SPANS_ACKNOWLEDGED];
	spans->sent_by_sequence = spans->next_sequence = spans->accounted;
	spans->has_sequence = hello->count > HELLO_SPANS_ACKNOWLEDGED;
}

static void follow_sequence(struct agent_spans *spans, uint32_t sequence)
{
	uint32_t gap = spans->has_sequence ?
			       (sequence - spans->next_sequence) % TIMESYNC_LINK_SEQUENCES :
			       0;

	if (gap >= TIMESYNC_LINK_SEQUENCES - MOST_OVERTAKEN)
		return;
	spans->sent_by_sequence += gap + 1;
	spans->has_sequence = true;
	spans->next_sequence = sequence + 1;
}

uint32_t agent_spans_safe_count(const struct agent_spans *spans)
{
	const struct counter_listener *listener = spans->listener;
	size_t unstored =
		listener->unstored_spans ? listener->unstored_spans(listener->context) : 0;

	return spans->accounted - (uint32_t)unstored;
}

void agent_spans_check(struct agent_spans *spans, const struct link_message *reply)
{
	if (spans->held_count)
		return;
	if (reply->count > READ_SPANS_SENT)
		spans->sent_by_sequence = spans->next_sequence =
			(uint32_t)reply->numbers[READ_SPANS_SENT];
	agent_spans_report_gaps(spans);
}

static void add_count(struct counter_span *span, const char *name, uint64_t count)
{
	span->event_names[span->event_count] = name;
	span->event_counts[span->event_count++] = count;
}

static void add_counts(const struct span_events *events, const struct link_message *message,
		       struct counter_span *span)
{
	const struct event_plan *plan = &events->plan;
	bool has_cycles = false;

	if (message->count == SPAN_COUNTS + plan->count &&
	    message->numbers[SPAN_SELECTION] == events->selection) {
		for (size_t i = 0; i < plan->count; i++) {
			uint64_t count = message->numbers[SPAN_COUNTS + i];

			add_count(span, plan->names[i],
				  plan->is_modulo_256[i] ? count % 256 : count);
			has_cycles |= strcmp(plan->names[i], "cycles") == 0;
		}
	}
	if (!has_cycles && events->cycles_per_tick)
		add_count(span, "cycles", span->length_ticks * events->cycles_per_tick);
}

void agent_spans_deliver(struct agent_spans *spans, const struct link_message *message)
{
	struct counter_span span = {
		.id = message->numbers[SPAN_ID],
		.begin_ticks = message->numbers[SPAN_BEGIN_TICKS] & spans->ticks_mask,
		.length_ticks = message->numbers[SPAN_LENGTH_TICKS],
		.name = message->name,
		.track = message->track,
	};

	follow_sequence(spans, message->sequence);
	spans->accounted++;
	add_counts(&spans->events, message, &span);
	if (spans->listener->on_span)
		spans->listener->on_span(spans->listener->context, &span);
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
	report_lost(spans, spans->held_count - kept);
	spans->held_count = kept;
}

void agent_spans_release(struct agent_spans *spans)
{
	for (size_t i = 0; i < spans->held_count; i++)
		agent_spans_deliver(spans, &spans->held[i]);
	spans->held_count = 0;
}
