/* Holds a log's knots back until the segments that follow them have had their say. */
#pragma once

#include "lib/format/file_writer.h"

/* How many knots on each side are looked at. A break brings up to three that are on no line. */
#define KNOT_QUEUE_REACH 8

/* Set the writer to begin, and the rest to zero. */
struct knot_queue {
	struct file_writer *writer;
	size_t count, written;
	struct knot knots[8 * KNOT_QUEUE_REACH];
};

/* The knot is linked already. These fail as the writer does. */
int knot_queue_add(struct knot_queue *queue, const struct knot *knot);
int knot_queue_flush(struct knot_queue *queue);
/* Takes back the knot that was added last. */
void knot_queue_retract(struct knot_queue *queue);
