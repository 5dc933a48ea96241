/* The filter's model of the oscillator: competing Kalman filters over phase, rate and drift. */
#pragma once

#include <stdbool.h>

enum { STATE_PHASE_NS, STATE_RATE_PPB, STATE_DRIFT_PPB_PER_S, STATE_SIZE };

/* A burst's error is a new part, plus none, some or nearly all of the last burst's. */
enum { NOISE_FRESH, NOISE_LINGERING, NOISE_LASTING, NOISE_KINDS };

#define NOISE_SIZES 6
#define OSCILLATOR_MODELS 5
#define OSCILLATOR_CHANGE_AGES 3

/* What passing time does to a state. */
struct motion {
	double seconds;
	double phase_per_drift;
	double rate_per_drift;
	double drift_left;
	double noise_left[NOISE_KINDS];
};

/* A burst's phase, with the kinds and sizes of error that it may have. */
struct measurement {
	double phase_ns;
	double previous_phase_ns;
	double variance[NOISE_KINDS][NOISE_SIZES];
	double chance[NOISE_KINDS][NOISE_SIZES];
};

/* How a measurement was taken up, averaged over the hypotheses. */
struct update_terms {
	double chance[NOISE_KINDS][NOISE_SIZES]; /* now that it has been seen */
	double gain[NOISE_KINDS][STATE_SIZE];
	double precision[NOISE_KINDS]; /* one over the variance of the miss, times the chance */
	double pull; /* the fresh miss times its precision */
};

struct hypothesis {
	double weight;
	double mean[STATE_SIZE];
	double covariance[STATE_SIZE][STATE_SIZE];
};

struct oscillator {
	/* By how many bursts ago the last change was; the last also stands for all older ones. */
	struct hypothesis hypotheses[OSCILLATOR_MODELS][OSCILLATOR_CHANGE_AGES];
	struct hypothesis combined;
};

static inline double square(double value)
{
	return value * value;
}

struct motion motion_over(double seconds);

static inline void motion_apply(const struct motion *motion, double state[STATE_SIZE])
{
	double drift = state[STATE_DRIFT_PPB_PER_S];

	state[STATE_PHASE_NS] +=
		motion->seconds * state[STATE_RATE_PPB] + motion->phase_per_drift * drift;
	state[STATE_RATE_PPB] += motion->rate_per_drift * drift;
	state[STATE_DRIFT_PPB_PER_S] = motion->drift_left * drift;
}

/* Begins at a phase and a rate of zero. */
void oscillator_start(struct oscillator *oscillator, double phase_variance, double rate_variance);
void oscillator_update(struct oscillator *oscillator, const struct motion *motion,
		       const struct measurement *measurement, struct update_terms *out);
/* Adds @change to every hypothesis. */
void oscillator_shift(struct oscillator *oscillator, const double change[STATE_SIZE]);
