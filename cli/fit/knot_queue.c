#include "knot_queue.h"

#include <math.h>
#include <string.h>

#include "daemon/estimator/line_segment.h"

/* As a share of the brackets. A steady counter's guesses seldom differ by more. */
#define GUESS_SCATTER 0.125
#define STRAIGHT_KNOTS 4 /* on each side of a segment */

/* Finds the line's segments that are nearest to the knot at @index, on one side of it. */
static size_t find_neighbours(const struct knot_queue *queue, size_t index, int direction,
			      struct line_segment out[RATE_NEIGHBOURS])
{
	size_t count = 0;

	for (int i = 0; i < KNOT_QUEUE_REACH && count < RATE_NEIGHBOURS; i++) {
		index += (size_t)direction;
		if (index == 0 || index >= queue->count)
			break;
		count += line_segment_of(&queue->knots[index - 1], &queue->knots[index],
					 &out[count]);
	}
	return count;
}

/* A margin of the moment when a knot's value began, without what a missed forecast has added. */
static double read_margin_ns(const struct knot *knot, bool is_late)
{
	double tick_ns = slope_to_double(knot->raw_slope);
	double early_ns = knot->early_ns, late_ns = MAX(knot->late_ns - tick_ns, 0);

	return CLAMP(knot->bracket_ns + tick_ns - MIN(early_ns, late_ns), 0,
		     is_late ? late_ns : early_ns);
}

/* Whether one rate fits the brackets of all the knots around the segment that ends at @index. */
static bool runs_straight(const struct knot_queue *queue, size_t index)
{
	const struct knot *end = queue->knots + MIN(index + STRAIGHT_KNOTS, queue->count);
	double least = 0, most = INFINITY;

	for (const struct knot *a = queue->knots + index - MIN(index, STRAIGHT_KNOTS); a < end;
	     a++) {
		for (const struct knot *b = a + 1; b < end && b->epoch == a->epoch; b++) {
			double ticks = (double)(b->ticks - a->ticks),
			       ns = (double)(b->raw_ns - a->raw_ns);

			least = fmax(least,
				     (ns - read_margin_ns(b, false) - read_margin_ns(a, true)) /
					     ticks);
			most = fmin(most,
				    (ns + read_margin_ns(b, true) + read_margin_ns(a, false)) /
					    ticks);
		}
	}
	return least <= most;
}

static bool is_beside_break(const struct knot_queue *queue, size_t index)
{
	const struct knot *knots = queue->knots;
	size_t next = index + 1;

	/* The value before a break may have a segment of its own. */
	next += next < queue->count && knots[next].ticks == knots[index].ticks + 1;
	return knots[index - 1].flags & KNOT_ORDER_ONLY ||
	       (next < queue->count && knots[next].flags & KNOT_ORDER_ONLY);
}

/* Any three segments in a row will do, so this takes those that differ least. */
static double least_shift_ns(const struct knot_queue *queue, size_t index,
			     const struct line_segment *own)
{
	struct line_segment before[RATE_NEIGHBOURS], after[RATE_NEIGHBOURS];
	size_t before_count = find_neighbours(queue, index, -1, before);
	size_t after_count = find_neighbours(queue, index, 1, after);
	size_t needed = MIN(before_count + after_count, RATE_NEIGHBOURS);
	/* Part of a break may hide in the brackets of the segment next to it. */
	bool may_hide_break = is_beside_break(queue, index);
	double share = may_hide_break ? 0 : GUESS_SCATTER;
	double least_ns = INFINITY;

	if (may_hide_break && needed < RATE_NEIGHBOURS)
		return own->ns;
	for (size_t taken = needed - MIN(needed, after_count); taken <= before_count; taken++)
		least_ns = fmin(least_ns,
				fmax(line_segment_shift_ns(own, before, taken, share),
				     line_segment_shift_ns(own, after, needed - taken, share)));
	return least_ns > 0 && runs_straight(queue, index) ? 0 : least_ns;
}

/* Returns 0 unless a line's segment arrives at the knot. */
static double shift_before_ns(const struct knot_queue *queue, size_t index)
{
	struct line_segment own;

	if (index == 0 || index >= queue->count ||
	    !line_segment_of(&queue->knots[index - 1], &queue->knots[index], &own))
		return 0;
	return least_shift_ns(queue, index, &own);
}

static int write_next(struct knot_queue *queue)
{
	size_t index = queue->written++;
	struct knot knot = queue->knots[index];
	/* The counter may have stopped at the knot's own value, for all that the next segment lost.
	 */
	double stand_ns = shift_before_ns(queue, index + 1);
	struct line_segment own;

	if (index > 0 && line_segment_of(&queue->knots[index - 1], &knot, &own)) {
		/* The guess between two segments may have given the first a part of this one's. */
		double shared_ns = fmin(shift_before_ns(queue, index - 1), own.doubt_ns);

		line_segment_widen(
			&knot, &own,
			fmax(least_shift_ns(queue, index, &own), fmax(stand_ns, shared_ns)));
	} else if (knot.flags & KNOT_ORDER_ONLY) {
		/* A line that may sleep may also do so on its first value. */
		if (index + 1 < queue->count &&
		    line_segment_of(&knot, &queue->knots[index + 1], &own))
			stand_ns = fmax(stand_ns, (double)queue->knots[index + 1].bow_ns);
		knot.host_bow_ns = MAX(knot.host_bow_ns, (uint64_t)ceil(stand_ns));
	} else {
		knot.late_ns = (uint32_t)fmin(knot.late_ns + ceil(stand_ns), UINT32_MAX);
	}
	return file_writer_add_knots(queue->writer, &knot, 1);
}

int knot_queue_add(struct knot_queue *queue, const struct knot *knot)
{
	const size_t side = KNOT_QUEUE_REACH + 2;

	if (queue->count == ARRAY_SIZE(queue->knots)) {
		memmove(queue->knots, &queue->knots[queue->count - 2 * side],
			2 * side * sizeof(*knot));
		queue->written -= queue->count - 2 * side;
		queue->count = 2 * side;
	}
	queue->knots[queue->count++] = *knot;
	return queue->count - queue->written > side ? write_next(queue) : 0;
}

int knot_queue_flush(struct knot_queue *queue)
{
	int r = 0;

	while (r == 0 && queue->written < queue->count)
		r = write_next(queue);
	return r;
}

void knot_queue_retract(struct knot_queue *queue)
{
	assert(queue->count > queue->written);
	queue->count--;
}
