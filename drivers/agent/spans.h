/* Hands a board's spans to the daemon, each under the boot that it belongs to. */
#pragma once

#include "agents/host/link_stream.h"
#include "drivers/common/driver.h"

#define AGENT_HELD_SPANS 1024

struct agent_spans {
	const struct counter_listener *listener;
	uint64_t ticks_mask;
	bool counting;
	uint32_t next_sequence;
	uint64_t lost; /* by the gaps in their sequence numbers */
	size_t held_count;
	struct link_message held[AGENT_HELD_SPANS];
};

void agent_spans_deliver(struct agent_spans *spans, const struct link_message *span);

/* For a span of a boot that the daemon has not heard of yet. */
void agent_spans_hold(struct agent_spans *spans, const struct link_message *span);
/* Drops the held spans of other boots. One that was sent before the board had an identity is kept
 * if @with_unnamed. */
void agent_spans_keep_boot(struct agent_spans *spans, uint32_t boot_identity, bool with_unnamed);
void agent_spans_release(struct agent_spans *spans);
