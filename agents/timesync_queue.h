/* SPDX-License-Identifier: MIT */
/*
 * A transmit queue that tasks and interrupt handlers share without a lock. What is put in stays in
 * one piece, so frames of tasks that preempt each other do not mix.
 */
#ifndef TIMESYNC_QUEUE_H
#define TIMESYNC_QUEUE_H

#include "timesync_interrupts.h"
#include "timesync_link.h"

/* A power of two. Bytes in the queue delay the agent's replies, which widens bounds. */
#ifndef TIMESYNC_QUEUE_BYTES
#define TIMESYNC_QUEUE_BYTES 1024u
#endif

/* All zero is empty. */
struct timesync_queue {
	volatile size_t put_count;
	volatile size_t take_count;
	volatile uint8_t bytes[TIMESYNC_QUEUE_BYTES];
};

/* A task that must lose no span waits for room before it ends one. */
static inline size_t timesync_queue_room(const struct timesync_queue *queue)
{
	unsigned long state = timesync_mask_interrupts();
	size_t room = TIMESYNC_QUEUE_BYTES - (queue->put_count - queue->take_count);

	timesync_restore_interrupts(state);
	return room;
}

/* Copies all of @bytes with interrupts masked, or none. The host counts a span that did not fit. */
static inline bool timesync_queue_put(struct timesync_queue *queue, const uint8_t *bytes,
				      size_t length)
{
	unsigned long state = timesync_mask_interrupts();
	bool fits = length <= timesync_queue_room(queue);

	while (fits && length--)
		queue->bytes[queue->put_count++ % TIMESYNC_QUEUE_BYTES] = *bytes++;
	timesync_restore_interrupts(state);
	return fits;
}

/* For the one context that feeds the UART, such as its transmit interrupt. -1 if it is empty. */
static inline int timesync_queue_take(struct timesync_queue *queue)
{
	int byte;

	if (queue->take_count == queue->put_count)
		return -1;
	byte = queue->bytes[queue->take_count % TIMESYNC_QUEUE_BYTES];
	queue->take_count++;
	return byte;
}

#endif
