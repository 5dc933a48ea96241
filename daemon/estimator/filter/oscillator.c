/*
 * No one filter suits both a steady and a heating crystal, so several models compete by likelihood.
 * Most expect quiet running with a rare sudden change, and keep a hypothesis for each recent moment
 * of one: that lets them average for long and still turn within a burst or two.
 */
#include "oscillator.h"

#include <math.h>
#include <stddef.h>

/* About the thermal time constant of a board. */
#define DRIFT_LIFETIME_S 50
/* A read path is skewed for seconds by a spell of load, and for minutes by a move between cores. */
#define LINGERING_S 6
#define LASTING_S 1000
/* How often an oscillator changes its model. It also revives those that have lost track. */
#define SWITCHES_PER_S 1e-6

struct model {
	double prior; /* relative: a path's noise must not lightly be taken for changes */
	double rate_walk_ppb; /* these two in one second */
	double drift_walk_ppb_per_s;
	double changes_per_s;
	double rate_change_ppb;
	double drift_change_ppb_per_s;
};

static const struct model models[OSCILLATOR_MODELS] = {
	{ 15, 1, 0, 0, 0, 0 }, /* a crystal at rest */
	{ 15, 15, 0, 0, 0, 0 }, /* a noisy one; it pays on a loaded host */
	{ 1, 1, 0, 0.03, 300, 0 }, /* seen from a clock that NTP steers */
	{ 1, 1, 0, 0.004, 0, 80 }, /* heated by load */
	{ 0.1, 60, 40, 0.002, 5000, 1000 }, /* anything worse */
};

struct motion motion_over(double seconds)
{
	double drift_gone = -expm1(-seconds / DRIFT_LIFETIME_S);

	return (struct motion){
		.seconds = seconds,
		.phase_per_drift = DRIFT_LIFETIME_S * (seconds - DRIFT_LIFETIME_S * drift_gone),
		.rate_per_drift = DRIFT_LIFETIME_S * drift_gone,
		.drift_left = 1 - drift_gone,
		.noise_left = { 0, exp(-seconds / LINGERING_S), exp(-seconds / LASTING_S) },
	};
}

static size_t age_count(const struct model *model)
{
	return model->changes_per_s > 0 ? OSCILLATOR_CHANGE_AGES : 1;
}

/* Leaves in @into the weight, mean and covariance of the two together. */
static void merge(struct hypothesis *into, const struct hypothesis *other)
{
	double apart[STATE_SIZE], share;

	if (other->weight <= 0)
		return;
	into->weight += other->weight;
	share = other->weight / into->weight;
	for (size_t i = 0; i < STATE_SIZE; i++) {
		apart[i] = other->mean[i] - into->mean[i];
		into->mean[i] += share * apart[i];
	}
	for (size_t i = 0; i < STATE_SIZE; i++)
		for (size_t j = 0; j < STATE_SIZE; j++)
			into->covariance[i][j] = share * other->covariance[i][j] +
						 (1 - share) * (into->covariance[i][j] +
								share * apart[i] * apart[j]);
}

/* Makes each hypothesis a burst older, and opens one in which a change has just come. */
static void branch(struct hypothesis *ages, const struct model *model, struct hypothesis newcomer,
		   double seconds)
{
	size_t oldest = age_count(model) - 1;
	double change_odds = model->changes_per_s * seconds;
	struct hypothesis changed;

	newcomer.weight = model->prior * SWITCHES_PER_S * seconds;
	merge(&ages[oldest], &newcomer);
	if (oldest == 0)
		return;

	merge(&ages[oldest], &ages[oldest - 1]);
	changed = ages[oldest];
	for (size_t age = oldest - 1; age > 0; age--) {
		ages[age] = ages[age - 1];
		merge(&changed, &ages[age]);
	}
	ages[0] = changed;
	for (size_t age = 0; age <= oldest; age++)
		ages[age].weight *= (age == 0 ? change_odds : 1) / (1 + change_odds);
}

/* Adds changes of rate and drift with these variances, at any moment of the last @t seconds. */
static void add_wander(struct hypothesis *hypothesis, double t, double rate, double drift)
{
	double phase_rate = t * (rate / 2 + drift * t * t / 8);
	const double wander[STATE_SIZE][STATE_SIZE] = {
		{ t * t * (rate / 3 + drift * t * t / 20), phase_rate, drift * t * t / 6 },
		{ phase_rate, rate + drift * t * t / 3, drift * t / 2 },
		{ drift * t * t / 6, drift * t / 2, drift },
	};

	for (size_t i = 0; i < STATE_SIZE; i++)
		for (size_t j = 0; j < STATE_SIZE; j++)
			hypothesis->covariance[i][j] += wander[i][j];
}

/* How far a measurement lies from a hypothesis, for one kind of noise. */
struct miss {
	double ns;
	double variance; /* without the noise's own */
	double covariance[STATE_SIZE]; /* with the state */
};

static void predict(struct hypothesis *hypothesis, const struct model *model, bool changed,
		    const struct motion *motion, const struct measurement *measurement,
		    struct miss misses[NOISE_KINDS])
{
	double old_error_ns = measurement->previous_phase_ns - hypothesis->mean[STATE_PHASE_NS];
	double old_variance = hypothesis->covariance[STATE_PHASE_NS][STATE_PHASE_NS];
	double t = motion->seconds;
	double with_old[STATE_SIZE][STATE_SIZE];

	motion_apply(motion, hypothesis->mean);
	for (size_t i = 0; i < STATE_SIZE; i++) {
		for (size_t j = 0; j < STATE_SIZE; j++)
			with_old[i][j] = hypothesis->covariance[i][j];
		motion_apply(motion, with_old[i]);
	}
	for (size_t i = 0; i < STATE_SIZE; i++) {
		for (size_t j = 0; j < STATE_SIZE; j++)
			hypothesis->covariance[i][j] = with_old[j][i];
		motion_apply(motion, hypothesis->covariance[i]);
	}
	add_wander(hypothesis, t,
		   square(model->rate_walk_ppb) * t + changed * square(model->rate_change_ppb),
		   square(model->drift_walk_ppb_per_s) * t +
			   changed * square(model->drift_change_ppb_per_s));

	for (size_t kind = 0; kind < NOISE_KINDS; kind++) {
		const double *with_old_phase = with_old[STATE_PHASE_NS];
		double left = motion->noise_left[kind];
		struct miss *miss = &misses[kind];

		for (size_t i = 0; i < STATE_SIZE; i++)
			miss->covariance[i] = hypothesis->covariance[STATE_PHASE_NS][i] -
					      left * with_old_phase[i];
		miss->ns = measurement->phase_ns - hypothesis->mean[STATE_PHASE_NS] -
			   left * old_error_ns;
		miss->variance = miss->covariance[STATE_PHASE_NS] -
				 left * (with_old_phase[STATE_PHASE_NS] - left * old_variance);
	}
}

/* Student's t with 15 degrees of freedom, unscaled: nearly normal, but it needs no exp() and does
 * not underflow on a wild miss. */
static double density(double miss_ns, double precision)
{
	return sqrt(precision) / square(square(square(1 + square(miss_ns) * precision / 15)));
}

/* One Kalman update for each kind and size of noise, merged by likelihood in closed form. */
static void correct(struct hypothesis *hypothesis, const struct miss misses[NOISE_KINDS],
		    const struct measurement *measurement, struct update_terms *sums)
{
	/* Keeps the covariance positive under rounding, when hours have passed. */
	const double slack = 1 + 1e-9;
	double precision[NOISE_KINDS] = { 0 }, squared[NOISE_KINDS] = { 0 };
	double change[STATE_SIZE] = { 0 }, likelihood = 0;

	for (size_t kind = 0; kind < NOISE_KINDS; kind++) {
		for (size_t size = 0; size < NOISE_SIZES; size++) {
			double one = 1 / (misses[kind].variance * slack +
					  measurement->variance[kind][size]);
			double part =
				measurement->chance[kind][size] * density(misses[kind].ns, one);

			likelihood += part;
			precision[kind] += part * one;
			squared[kind] += part * one * one;
			sums->chance[kind][size] += hypothesis->weight * part;
		}
	}
	for (size_t kind = 0; kind < NOISE_KINDS; kind++) {
		const struct miss *miss = &misses[kind];
		double growth = (squared[kind] * square(miss->ns) - precision[kind]) / likelihood;
		double pull = precision[kind] / likelihood * miss->ns;
		double weighted = hypothesis->weight * precision[kind];

		sums->precision[kind] += weighted;
		for (size_t i = 0; i < STATE_SIZE; i++) {
			change[i] += miss->covariance[i] * pull;
			sums->gain[kind][i] += miss->covariance[i] * weighted;
			for (size_t j = 0; j < STATE_SIZE; j++)
				hypothesis->covariance[i][j] +=
					miss->covariance[i] * miss->covariance[j] * growth;
		}
	}
	for (size_t i = 0; i < STATE_SIZE; i++) {
		hypothesis->mean[i] += change[i];
		for (size_t j = 0; j < STATE_SIZE; j++)
			hypothesis->covariance[i][j] -= change[i] * change[j];
	}
	sums->pull += hypothesis->weight * precision[NOISE_FRESH] * misses[NOISE_FRESH].ns;
	hypothesis->weight *= likelihood;
}

/* Finds the combined and scales the weights to a sum of one. Returns the factor. */
static double combine(struct oscillator *oscillator)
{
	double scale;

	oscillator->combined = (struct hypothesis){ 0 };
	for (size_t i = 0; i < OSCILLATOR_MODELS; i++)
		for (size_t age = 0; age < OSCILLATOR_CHANGE_AGES; age++)
			merge(&oscillator->combined, &oscillator->hypotheses[i][age]);
	scale = 1 / oscillator->combined.weight;
	for (size_t i = 0; i < OSCILLATOR_MODELS; i++)
		for (size_t age = 0; age < OSCILLATOR_CHANGE_AGES; age++)
			oscillator->hypotheses[i][age].weight *= scale;
	return scale;
}

void oscillator_start(struct oscillator *oscillator, double phase_variance, double rate_variance)
{
	*oscillator = (struct oscillator){ 0 };
	for (size_t i = 0; i < OSCILLATOR_MODELS; i++) {
		const struct model *model = &models[i];

		for (size_t age = 0; age < age_count(model); age++)
			oscillator->hypotheses[i][age] = (struct hypothesis){
				.weight = model->prior / (double)age_count(model),
				.covariance = { { phase_variance },
						{ 0, rate_variance },
						{ 0, 0,
						  square(model->drift_change_ppb_per_s / 2) } },
			};
	}
	combine(oscillator);
}

void oscillator_update(struct oscillator *oscillator, const struct motion *motion,
		       const struct measurement *measurement, struct update_terms *out)
{
	double scale;

	*out = (struct update_terms){ 0 };
	for (size_t i = 0; i < OSCILLATOR_MODELS; i++) {
		struct hypothesis *ages = oscillator->hypotheses[i];

		branch(ages, &models[i], oscillator->combined, motion->seconds);
		for (size_t age = 0; age < age_count(&models[i]); age++) {
			struct miss misses[NOISE_KINDS];

			predict(&ages[age], &models[i], age == 0, motion, measurement, misses);
			correct(&ages[age], misses, measurement, out);
		}
	}

	scale = combine(oscillator);
	out->pull *= scale;
	for (size_t kind = 0; kind < NOISE_KINDS; kind++) {
		out->precision[kind] *= scale;
		for (size_t size = 0; size < NOISE_SIZES; size++)
			out->chance[kind][size] *= scale;
		for (size_t i = 0; i < STATE_SIZE; i++)
			out->gain[kind][i] *= scale;
	}
}

void oscillator_shift(struct oscillator *oscillator, const double change[STATE_SIZE])
{
	for (size_t k = 0; k < STATE_SIZE; k++) {
		oscillator->combined.mean[k] += change[k];
		for (size_t i = 0; i < OSCILLATOR_MODELS; i++)
			for (size_t age = 0; age < OSCILLATOR_CHANGE_AGES; age++)
				oscillator->hypotheses[i][age].mean[k] += change[k];
	}
}
