/*
 * Bounds a segment in which the rate changed at once, by more than the allowance.
 *
 * A dip leaves a mixed rate in the segments where it begins and ends, and those two may even agree.
 * But of any three segments in a row, one ran wholly at one of the counter's two rates. So the
 * bound of a segment covers how far its end would shift at the rates of two others.
 */
#pragma once

#include "lib/format/knot.h"

#define RATE_NEIGHBOURS 2

struct line_segment {
	double ticks;
	double ns;
	double doubt_ns; /* in that time */
};

/* Fails unless the two knots are neighbours on a line. */
bool line_segment_of(const struct knot *previous, const struct knot *knot,
		     struct line_segment *out);
/*
 * The most that its end would shift at any of the @others' rates. A shift counts only if it is more
 * than @least_share of what the brackets leave open.
 */
double line_segment_shift_ns(const struct line_segment *own, const struct line_segment *others,
			     size_t count, double least_share);
/* Makes the bow of @knot, which ends @own, cover such a shift and the allowance. */
void line_segment_widen(struct knot *knot, const struct line_segment *own, double shift_ns);
