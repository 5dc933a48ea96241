#include "line_segment.h"

#include <math.h>

#include "knot_maker.h"

bool line_segment_of(const struct knot *previous, const struct knot *knot, struct line_segment *out)
{
	/* A value that the counter stood at has a segment of its own, which shows no rate. */
	if (knot->epoch != previous->epoch || knot->flags & KNOT_ORDER_ONLY ||
	    knot->spread_ppb == SPREAD_UNKNOWN_PPB || knot->ticks - previous->ticks < 2)
		return false;
	out->ticks = (double)(knot->ticks - previous->ticks);
	out->ns = (double)(knot->raw_ns - previous->raw_ns);
	out->doubt_ns =
		((double)previous->bracket_ns + knot->bracket_ns) / 2 + out->ns / out->ticks;
	return true;
}

double line_segment_shift_ns(const struct line_segment *own, const struct line_segment *others,
			     size_t count, double least_share)
{
	double most_ns = 0;

	for (const struct line_segment *other = others; other < others + count; other++) {
		double scale = own->ticks / other->ticks;
		double shift_ns = fabs(own->ns - scale * other->ns);
		double doubt_ns = scale * other->doubt_ns;

		/* Its brackets may hide part of a shift. What our own hide is in the margins. */
		if (shift_ns > least_share * (own->doubt_ns + doubt_ns))
			most_ns = MAX(most_ns, shift_ns + doubt_ns);
	}
	/* No rate can put a value outside the segment. */
	return MIN(most_ns, own->ns);
}

void line_segment_widen(struct knot *knot, const struct line_segment *own, double shift_ns)
{
	double bow_ns = wander_bow_ns(knot->wander_ppb / 1e9, (int64_t)own->ns) + shift_ns;

	if (shift_ns > 0)
		knot->bow_ns = MAX(knot->bow_ns, (uint64_t)ceil(MIN(bow_ns, 0x1p60)));
}
