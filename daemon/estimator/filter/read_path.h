/* The filter's model of the read path: what the width of a burst says about its error. */
#pragma once

#include <stddef.h>

#include "oscillator.h"

#define PATH_BANDS 32
#define PATH_NOISE_BANDS 64

/* A burst, boiled down. */
struct summary {
	double phase_ns;
	double width_ns; /* of its narrower brackets; at least 1 */
	double variance; /* the part of the error that shows within the burst */
};

/* Bands are ranges of width on a logarithmic scale, which wraps around. */
struct path {
	double skew[PATH_BANDS]; /* the midpoint's error as a fraction of the width */
	double covariance[PATH_BANDS][PATH_BANDS];
	double absorbed[PATH_BANDS][STATE_SIZE]; /* what an error in skew has done to the state */
	double usual_ns[PATH_BANDS]; /* the usual widths, times usual_weight */
	double usual_weight;
	double bursts;
	double surprise; /* above 1 while misses are far larger than expected */
	double noise_seen[PATH_NOISE_BANDS][NOISE_KINDS][NOISE_SIZES];
	struct summary previous;
};

/* Begins with a summary whose phase the oscillator starts from. Returns its variance. */
double path_start(struct path *path, const struct summary *first);
/* Corrects a summary for the skew, and says what noise to expect of it. */
void path_measure(const struct path *path, const struct summary *summary, struct measurement *out);
/* Learns from a measurement. @change gets what the oscillator must add for the new skew. */
void path_learn(struct path *path, const struct summary *summary, const struct motion *motion,
		const struct update_terms *terms, double change[STATE_SIZE]);
/*
 * What to add to the oscillator's phase. Only differences of skew can be seen, so the answer is
 * tied to the midpoint of a usual burst, which on a symmetric path is the truth.
 */
double path_usual_skew_ns(const struct path *path);
