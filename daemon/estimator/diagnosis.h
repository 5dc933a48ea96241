/* Recognises readings that can give no true knot, however long they go on, and says why. */
#pragma once

#include "order.h"

#define DIAGNOSIS_STRIDE 4
#define DIAGNOSIS_POINTS (2 * DIAGNOSIS_STRIDE + 1)

/* Sums over the recent bursts. A bend is how far one lies from the line between two others. */
struct bend_sums {
	double count;
	double contradictions; /* bends that the brackets and the allowance do not explain */
	double without_width;
	double overtakes; /* it ran faster than its nominal rate */
	double elapsed_ns;
	double nominal_ns;
	double bend_ns;
	double far_count; /* these two for the bursts DIAGNOSIS_STRIDE before and after */
	double far_bend_ns;
};

/* All zero to begin. */
struct diagnosis {
	size_t count;
	struct timesync_reading points[DIAGNOSIS_POINTS]; /* newest first, counted across wraps */
	bool had_no_width; /* the newest, before it was moved to the raw clock */
	unsigned int falls; /* in a row */
	struct bend_sums sums;
};

enum tracker_fault diagnose(struct diagnosis *diagnosis, const struct raw_burst *raw,
			    const struct order_rules *rules, const struct tracker_config *config);
