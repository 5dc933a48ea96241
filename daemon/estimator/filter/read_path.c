/*
 * A read path has a few regimes (cache, frequency and idle states, a busy sibling core), each with
 * its own width, asymmetry and noise. Both are learnt here for each band of width. The skew is the
 * second stage of a two-stage Kalman filter (Friedland), which all hypotheses share.
 */
#include "read_path.h"

#include <math.h>

#include "lib/base/util.h"

/* In natural logarithms of the width. */
#define BAND_SPAN 0.05
#define NOISE_BAND_SPAN 0.1
#define REGIME_SPAN 0.3

/* As fractions of the width: expected of all bands alike, of each, and of each in one second. */
#define COMMON_SKEW 0.3
#define LOCAL_SKEW 0.015
#define SKEW_WALK 1e-4

/* Every answer moves with the usual width. So the first bursts set it, and only hours change it. */
#define USUAL_BURSTS 30
#define USUAL_MEMORY 0.9995

#define NOISE_MEMORY 0.75
#define SURPRISE_MEMORY 0.8
#define USUAL_SIGMAS 3

static const double noise_fractions[NOISE_SIZES] = { 0.0003, 0.0008, 0.0025, 0.007, 0.018, 0.04 };
/* Counted as so many bursts. */
static const double noise_priors[NOISE_KINDS][NOISE_SIZES] = {
	[NOISE_FRESH] = { 3e-3, 3e-3, 3e-3, 3e-3, 3e-3, 1e-4 },
	[NOISE_LINGERING] = { 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 3e-5 },
	[NOISE_LASTING] = { 3e-5, 3e-5, 3e-5, 3e-5, 3e-5, 3e-5 },
};

/* Adds @ns to the two bands nearest to a width. */
static void add_to_bands(double bands[PATH_BANDS], double width_ns, double ns)
{
	double position = log(width_ns) / BAND_SPAN;
	size_t band = (size_t)position;
	double upper = position - (double)band;

	bands[band % PATH_BANDS] += ns * (1 - upper);
	bands[(band + 1) % PATH_BANDS] += ns * upper;
}

static double dot(const double a[PATH_BANDS], const double b[PATH_BANDS])
{
	double sum = 0;

	for (size_t i = 0; i < PATH_BANDS; i++)
		sum += a[i] * b[i];
	return sum;
}

/* An unused band would decay into subnormal numbers, which are slow. */
static double unless_tiny(double value)
{
	return fabs(value) < 1e-60 ? 0 : value;
}

static size_t noise_band(const struct summary *summary)
{
	return (size_t)(log(summary->width_ns) / NOISE_BAND_SPAN) % PATH_NOISE_BANDS;
}

static double unskewed_ns(const struct path *path, const struct summary *summary)
{
	double widths_ns[PATH_BANDS] = { 0 };

	add_to_bands(widths_ns, summary->width_ns, summary->width_ns);
	return summary->phase_ns - dot(path->skew, widths_ns);
}

double path_start(struct path *path, const struct summary *first)
{
	double widths_ns[PATH_BANDS] = { 0 };

	*path = (struct path){ .previous = *first };
	add_to_bands(widths_ns, first->width_ns, first->width_ns);
	for (size_t apart = 0; apart < PATH_BANDS; apart++) {
		double span = BAND_SPAN * (double)MIN(apart, PATH_BANDS - apart);
		double shared = square(COMMON_SKEW) + square(LOCAL_SKEW) * exp(-span / REGIME_SPAN);

		for (size_t i = 0; i < PATH_BANDS; i++)
			path->covariance[i][(i + apart) % PATH_BANDS] = shared;
	}
	for (size_t i = 0; i < PATH_BANDS; i++)
		path->absorbed[i][STATE_PHASE_NS] = widths_ns[i];
	return first->variance + square(noise_fractions[NOISE_SIZES - 1] * first->width_ns);
}

void path_measure(const struct path *path, const struct summary *summary, struct measurement *out)
{
	size_t band = noise_band(summary);
	double total = 0;

	out->phase_ns = unskewed_ns(path, summary);
	out->previous_phase_ns = unskewed_ns(path, &path->previous);
	for (size_t size = 0; size < NOISE_SIZES; size++) {
		double variance =
			summary->variance + square(noise_fractions[size] * summary->width_ns);

		for (size_t kind = 0; kind < NOISE_KINDS; kind++) {
			out->variance[kind][size] =
				variance + (kind == NOISE_FRESH ? 0 : path->previous.variance);
			out->chance[kind][size] =
				path->noise_seen[band][kind][size] + noise_priors[kind][size];
			total += out->chance[kind][size];
		}
	}
	for (size_t kind = 0; kind < NOISE_KINDS; kind++)
		for (size_t size = 0; size < NOISE_SIZES; size++)
			out->chance[kind][size] /= total;
}

/* Follows an error in each band's skew through the oscillator's update. @exposed_ns gets how much
 * of it showed in the miss. */
static void trace_skew(struct path *path, const struct summary *summary,
		       const struct motion *motion, const struct update_terms *terms,
		       double exposed_ns[PATH_BANDS])
{
	double widths_ns[PATH_BANDS] = { 0 }, old_widths_ns[PATH_BANDS] = { 0 };

	add_to_bands(widths_ns, summary->width_ns, summary->width_ns);
	add_to_bands(old_widths_ns, path->previous.width_ns, path->previous.width_ns);
	for (size_t i = 0; i < PATH_BANDS; i++) {
		double *absorbed = path->absorbed[i];
		double old_exposed_ns = old_widths_ns[i] - absorbed[STATE_PHASE_NS];

		motion_apply(motion, absorbed);
		exposed_ns[i] = widths_ns[i] - absorbed[STATE_PHASE_NS];
		for (size_t k = 0; k < STATE_SIZE; k++) {
			for (size_t kind = 0; kind < NOISE_KINDS; kind++)
				absorbed[k] +=
					terms->gain[kind][k] *
					(exposed_ns[i] - motion->noise_left[kind] * old_exposed_ns);
			absorbed[k] = unless_tiny(absorbed[k]);
		}
		path->covariance[i][i] +=
			square(SKEW_WALK) * motion->seconds * widths_ns[i] / summary->width_ns;
	}
}

static void learn_skew(struct path *path, const double exposed_ns[PATH_BANDS],
		       const struct update_terms *terms, double change[STATE_SIZE])
{
	double precision = terms->precision[NOISE_FRESH], pull = terms->pull;
	double lever[PATH_BANDS] = { 0 }, damping;

	/* Misses that no hypothesis expects are the oscillator's doing, and teach nothing here. */
	path->surprise =
		fmax(SURPRISE_MEMORY * path->surprise, square(pull / USUAL_SIGMAS) / precision);
	precision /= fmax(square(path->surprise), 1);
	pull /= fmax(square(path->surprise), 1);

	for (size_t i = 0; i < PATH_BANDS; i++)
		for (size_t j = 0; j < PATH_BANDS; j++)
			lever[j] += path->covariance[i][j] * exposed_ns[i];
	damping = 1 / (1 + precision * dot(lever, exposed_ns));
	for (size_t i = 0; i < PATH_BANDS; i++) {
		double step = lever[i] * pull * damping;

		path->skew[i] += step;
		for (size_t k = 0; k < STATE_SIZE; k++)
			change[k] -= path->absorbed[i][k] * step;
		for (size_t j = 0; j < PATH_BANDS; j++)
			path->covariance[i][j] -= lever[i] * lever[j] * (precision * damping);
	}
}

void path_learn(struct path *path, const struct summary *summary, const struct motion *motion,
		const struct update_terms *terms, double change[STATE_SIZE])
{
	size_t band = noise_band(summary);
	double exposed_ns[PATH_BANDS], weight;

	trace_skew(path, summary, motion, terms, exposed_ns);
	learn_skew(path, exposed_ns, terms, change);

	for (size_t kind = 0; kind < NOISE_KINDS; kind++)
		for (size_t size = 0; size < NOISE_SIZES; size++)
			path->noise_seen[band][kind][size] =
				NOISE_MEMORY * path->noise_seen[band][kind][size] +
				terms->chance[kind][size];

	/* A burst whose error is lasting says nothing of the usual. */
	path->bursts++;
	weight = (terms->precision[NOISE_FRESH] + terms->precision[NOISE_LINGERING]) /
		 square(1 + path->bursts / USUAL_BURSTS);
	for (size_t i = 0; i < PATH_BANDS; i++)
		path->usual_ns[i] = unless_tiny(USUAL_MEMORY * path->usual_ns[i]);
	add_to_bands(path->usual_ns, summary->width_ns, weight * summary->width_ns);
	path->usual_weight = USUAL_MEMORY * path->usual_weight + weight;
	path->previous = *summary;
}

double path_usual_skew_ns(const struct path *path)
{
	return path->usual_weight > 0 ? dot(path->skew, path->usual_ns) / path->usual_weight : 0;
}
