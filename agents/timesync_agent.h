/* SPDX-License-Identifier: MIT */
/*
 * The firmware side of timesync: extends a counter to 64 bits, answers the daemon, reports spans.
 * It needs no heap, C library or floating point. docs/porting.md shows how to add it to a project.
 *
 * Call it from one core, in a privileged mode. Every call is safe in any interrupt handler that can
 * be masked, which leaves out NMI and faults. Until timesync_agent_start(), the others do nothing
 * and the ticks are 0.
 */
#ifndef TIMESYNC_AGENT_H
#define TIMESYNC_AGENT_H

#include "timesync_link.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The event counters of a core, which the host may program. A port provides this. */
struct timesync_agent_events {
	/* Makes counter i count event i. On a refusal it changes nothing. */
	enum timesync_link_result (*select)(const uint32_t *codes, unsigned int count);
	uint32_t (*read)(unsigned int index);

	/* The agent's own. */
	uint8_t count;
	uint8_t selection; /* goes up with each new list of codes */
	uint32_t codes[TIMESYNC_LINK_MAX_EVENTS];
	uint64_t totals[TIMESYNC_LINK_MAX_EVENTS];
};

/* A free-running counter. A port fills this in; for any other timer, set the first three. */
struct timesync_agent_timer {
	/* Counts up through all values of @bits bits; higher bits are ignored. For a timer that
	 * counts down, return the complement. */
	uint64_t (*read)(void);
	uint32_t hz; /* the nominal rate, before @divider; 0 leaves it to the host to find */
	uint8_t bits;
	uint8_t family; /* enum timesync_link_family */
	uint16_t divider; /* 0 means 1 */
	uint32_t chip;
	struct timesync_agent_events *events; /* may be NULL */
	/* Reads the core's cycles over @divider, or is NULL. While @read is this very function, the
	 * host gives each span its cycles. */
	uint64_t (*read_cycles)(void);
};

/*
 * Sends one frame, byte for byte, by whatever way the log text goes. It is called with interrupts
 * as they were, from timesync_agent_start(), _receive() and _span_end(). So it must take no lock.
 * An interrupt handler may put text or a whole frame in the middle of another, but threads that
 * take turns may not: under an RTOS, pass each frame to timesync_queue_put().
 */
typedef void timesync_agent_write_fn(const uint8_t *bytes, size_t length);

/* @timer must stay valid. Call it again after stopping, clearing or re-clocking the counter: the
 * host then starts a new epoch. */
void timesync_agent_start(const struct timesync_agent_timer *timer, timesync_agent_write_fn *write);

/* Give it each received byte as early as possible, and always from the same context. It answers a
 * request before it returns. False means that the byte is not the agent's, but console input. */
bool timesync_agent_receive(uint8_t byte);

/* The stamp that the host converts. Its low bits are those of the hardware counter. */
uint64_t timesync_agent_ticks(void);

/* Call it more often than the counter, or any event counter, wraps. */
void timesync_agent_poll(void);

/* Ticks as nanoseconds at the nominal rate, exactly, rounded down. UINT64_MAX if the result does
 * not fit or the rate is unknown. */
uint64_t timesync_agent_ticks_to_ns(uint64_t ticks);

/* The agent's own. Spans may nest and overlap, each in a structure of its own. */
struct timesync_agent_span {
	const char *name;
	const char *track;
	uint8_t start_count;
	uint8_t selection;
	uint64_t id;
	uint64_t begin_ticks;
	uint64_t counts[TIMESYNC_LINK_MAX_EVENTS];
};

/*
 * @id is the correlation ID that the host passed along with the work, or 0. @track names the task,
 * core or stream, or is NULL. Both texts must last until the end, and are cut to
 * TIMESYNC_LINK_MAX_TRACK and TIMESYNC_LINK_MAX_NAME bytes.
 */
void timesync_agent_span_begin_on(struct timesync_agent_span *span, const char *track,
				  const char *name, uint64_t id);

static inline void timesync_agent_span_begin(struct timesync_agent_span *span, const char *name,
					     uint64_t id)
{
	timesync_agent_span_begin_on(span, NULL, name, id);
}

/* Only the end sends anything, so that the time on the wire is no part of the span. */
void timesync_agent_span_end(const struct timesync_agent_span *span);

/* For ports: whether a counter moves within a few thousand cycles. */
bool timesync_agent_timer_runs(const struct timesync_agent_timer *timer);

#ifdef __cplusplus
}
#endif

#endif
