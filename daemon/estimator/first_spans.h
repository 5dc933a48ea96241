/* The allowance for an RC oscillator that has been seen too briefly for one to be learnt. */
#pragma once

#include "burst_span.h"

#define FIRST_BURSTS 32

/* All zero to begin. */
struct first_spans {
	size_t bursts; /* it stops at one more than FIRST_BURSTS */
	struct timesync_reading last;
	struct burst_span spans[FIRST_BURSTS - 1];
};

struct first_spans_verdict {
	/*
	 * A fraction a second. It is 0 after the first bursts, and if the rate is as close to the
	 * nominal one, and as steady, as a crystal's.
	 */
	double wander;
	bool may_be_unsteady; /* it is too slow, or leaps too often, for an oscillator */
};

void first_spans_add(struct first_spans *first, const struct timesync_reading *readings,
		     size_t count, const struct counter_shape *shape, double nominal_hz);
struct first_spans_verdict first_spans_judge(const struct first_spans *first);
