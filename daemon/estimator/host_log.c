#include "host_log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

/* A slew that the kernel has stopped reporting goes on until the end of that second. */
#define LINGER_NS (1100 * NS_PER_MS)
#define LEAST_MEASURED_SPAN_NS (5 * NS_PER_MS) /* over less, noise looks like 10 ppm of slew */
/* Steps up to this size go into the brackets, since some sandboxes make them all the time. */
#define LARGEST_SMALL_STEP_NS (100 * NS_PER_US)

static double slope_between(const struct host_point *from, const struct host_point *to)
{
	return (double)(to->gain_ns - from->gain_ns) / (double)MAX(to->raw_ns - from->raw_ns, 1);
}

static struct host_point point_of_knot(const struct knot *knot)
{
	return (struct host_point){ .raw_ns = knot->raw_ns,
				    .gain_ns = knot->monotonic_ns - knot->raw_ns };
}

void host_log_resume(struct host_log *log, const struct knot *last)
{
	struct host_point *point = &log->points[log->count++];

	*point = point_of_knot(last);
	point->doubt_ns = ((double)last->early_ns + last->late_ns) / 2;
	point->slew = slope_to_double(last->monotonic_slope) / slope_to_double(last->raw_slope) - 1;
	point->slew_doubt = last->host_spread_ppb / 1e9;
	log->realtime.ns = last->realtime_ns - last->monotonic_ns;
	log->boottime.ns = last->boottime_ns - last->monotonic_ns;
	/* A step that passed for noise would widen every later bracket. */
	log->realtime.doubt_ns = log->boottime.doubt_ns =
		MIN((int64_t)MIN(point->doubt_ns, last->bracket_ns), LARGEST_SMALL_STEP_NS);
}

/* Returns the step, or 0 for noise. */
static int64_t latch(struct host_offset *offset, int64_t ns, int64_t doubt_ns, bool first)
{
	int64_t step_ns = ns - offset->ns;

	if (first || doubt_ns == 0 || llabs(step_ns) > doubt_ns + offset->doubt_ns) {
		*offset = (struct host_offset){ ns, doubt_ns };
		return first ? 0 : step_ns;
	}
	offset->doubt_ns = MIN(offset->doubt_ns, llabs(step_ns) + doubt_ns);
	return 0;
}

static void latch_offsets(struct host_log *log, const struct host_sample *sample)
{
	bool first = log->count == 0;
	int64_t step_ns =
		latch(&log->realtime, sample->realtime_offset_ns, sample->realtime_doubt_ns, first);

	latch(&log->boottime, sample->boottime_offset_ns, sample->boottime_doubt_ns, first);
	log->stepped_ns += (uint64_t)llabs(step_ns);
	if (llabs(step_ns) <= LARGEST_SMALL_STEP_NS) {
		log->small_steps_ns += llabs(step_ns);
	} else {
		bool is_alone = !log->step_seen_ns ||
				sample->monotonic_ns - log->step_seen_ns > LATEST_PUSH_NS;

		log->step_ns = is_alone ? step_ns : 0;
		log->step_seen_ns = sample->monotonic_ns;
	}
}

/* Without the kernel's word, a slew is known only once two spans in a row have shown it. */
static void infer_slew(struct host_log *log, struct host_point *point)
{
	const double most_noise = 20e-6; /* small beside the 500 ppm that is allowed anyway */
	const struct host_point *previous = host_log_newest(log);
	double measured = slope_between(previous, point);
	double noise =
		(previous->doubt_ns + point->doubt_ns) / (double)(point->raw_ns - previous->raw_ns);
	bool agrees = fabs(measured - previous->slew) <= noise + log->slew_noise + DITHER;

	if (agrees && noise > most_noise) {
		point->slew = previous->slew;
		point->slew_doubt = previous->slew_doubt;
		return;
	}
	point->slew = CLAMP(measured, -MOST_SLEW, MOST_SLEW);
	point->slew_doubt =
		agrees && log->slew_noise <= most_noise ? noise + log->slew_noise : 2 * MOST_SLEW;
	log->slew_noise = noise;
}

/*
 * Whatever slews came and went, the clock strayed from the straight line by no more than it missed
 * the slew at one end or the other, unless they ran both ways. Returns the part of the gain that no
 * slew between those two explains.
 */
static double measure_span(struct host_point *point, const struct host_point *previous,
			   bool watched)
{
	double span_ns = (double)(point->raw_ns - previous->raw_ns);
	double doubt = watched ? MAX(previous->slew_doubt, point->slew_doubt) : MOST_SLEW;
	double slack_ns = previous->doubt_ns + point->doubt_ns + doubt * span_ns;
	double above_ns = host_height_ns(point, previous, MIN(previous->slew, point->slew));
	double below_ns = -host_height_ns(point, previous, MAX(previous->slew, point->slew));
	double unexplained_ns = MAX(-MIN(above_ns, below_ns) - slack_ns, 0);

	point->bow_ns = MAX(MAX(above_ns, below_ns) - slack_ns, 0) + doubt * span_ns / 2;
	point->swing =
		unexplained_ns > 0 ? 2 * MOST_SLEW : fabs(point->slew - previous->slew) + 2 * doubt;
	return unexplained_ns;
}

static void linger(struct host_log *log, double doubt, int64_t raw_ns)
{
	if (doubt >= log->lingering_doubt ||
	    (log->lingers_until_ns && raw_ns > log->lingers_until_ns)) {
		log->lingering_doubt = doubt;
		log->lingers_until_ns = 0;
	} else if (!log->lingers_until_ns) {
		log->lingers_until_ns = raw_ns + LINGER_NS;
	}
}

static void follow_kernel(struct host_log *log, struct host_point *point, bool watched)
{
	const struct host_point *previous = host_log_newest(log);
	int64_t span_ns = point->raw_ns - previous->raw_ns;
	double reported = point->slew_doubt, unexplained_ns, suspected;

	linger(log, reported, point->raw_ns);
	point->slew_doubt = log->lingering_doubt;
	unexplained_ns = measure_span(point, previous, watched);

	/* A short adjtime() can begin between two samples without ever showing as pending. */
	suspected = unexplained_ns / (double)MAX(span_ns, LEAST_MEASURED_SPAN_NS);
	if (unexplained_ns > DITHER * (double)span_ns + 100)
		suspected += ADJTIME_SLEW;
	if (unexplained_ns > 0)
		linger(log, MIN(reported + suspected, MOST_SLEW), point->raw_ns);
	point->slew_doubt = log->lingering_doubt;

	if (span_ns >= LEAST_MEASURED_SPAN_NS && previous->slew == point->slew)
		log->hidden_slew = slope_between(previous, point) - point->slew;
	log->hidden_slew = CLAMP(log->hidden_slew, -reported, reported);
}

static void remove_points(struct host_log *log, size_t first, size_t count)
{
	log->count -= count;
	memmove(&log->points[first], &log->points[first + count],
		(log->count - first) * sizeof(log->points[0]));
}

/* Joins the two shortest spans, so that a long outage piles up little noise. */
static void make_room(struct host_log *log)
{
	struct host_point *best = &log->points[1];

	for (struct host_point *point = best; point < host_log_newest(log); point++)
		if (point[1].raw_ns - point[-1].raw_ns < best[1].raw_ns - best[-1].raw_ns)
			best = point;
	best[1].bow_ns = MAX(best->bow_ns, best[1].bow_ns) +
			 fabs(host_height_ns(best, &best[-1], slope_between(&best[-1], &best[1])));
	best[1].swing = MAX(best[1].swing, best->swing + fabs(best->slew - best[1].slew));
	best[1].doubt_ns = MAX(best->doubt_ns, best[1].doubt_ns);
	remove_points(log, (size_t)(best - log->points), 1);
}

void host_log_add(struct host_log *log, const struct host_sample *sample, int64_t watch_ns)
{
	struct host_point point = {
		.raw_ns = sample->raw_ns,
		.gain_ns = sample->monotonic_ns - sample->raw_ns,
		.doubt_ns = sample->doubt_ns,
		.slew = sample->slew_ppb / 1e9,
	};

	if (log->count && point.raw_ns <= host_log_newest(log)->raw_ns)
		return;
	latch_offsets(log, sample);
	point.small_steps_ns = log->small_steps_ns;
	log->has_gained |= llabs(point.gain_ns) > sample->doubt_ns;
	log->kernel_is_silent = sample->slew_doubt_ppb == HOST_SLEW_UNKNOWN;
	point.slew_doubt = log->kernel_is_silent ? MOST_SLEW : sample->slew_doubt_ppb / 1e9;
	if (log->count) {
		bool watched = point.raw_ns - host_log_newest(log)->raw_ns <= watch_ns;

		if (!log->kernel_is_silent) {
			follow_kernel(log, &point, watched);
		} else {
			infer_slew(log, &point);
			measure_span(&point, host_log_newest(log), watched);
		}
	}
	if (log->count == HOST_LOG_POINTS)
		make_room(log);
	log->points[log->count++] = point;
}

void host_log_forget_before(struct host_log *log, int64_t raw_ns)
{
	size_t stale = 0;

	while (stale + 1 < log->count && log->points[stale + 1].raw_ns <= raw_ns)
		stale++;
	remove_points(log, 0, stale);
}

double host_log_bow_ns(const struct host_log *log, const struct knot *from, const struct knot *to)
{
	struct host_point start = point_of_knot(from), end = point_of_knot(to);
	double slope = slope_between(&start, &end), worst_ns = 0;

	for (size_t i = 1; i < log->count; i++) {
		const struct host_point *left = &log->points[i - 1], *right = &log->points[i];
		double left_ns = host_height_ns(left, &start, slope);
		double tilt = slope_between(left, right) - slope;
		double first_ns = (double)(MAX(left->raw_ns, start.raw_ns) - left->raw_ns);
		double last_ns = (double)(MIN(right->raw_ns, end.raw_ns) - left->raw_ns);
		double off_line_ns =
			MAX(fabs(left_ns + tilt * first_ns), fabs(left_ns + tilt * last_ns));

		if (first_ns <= last_ns)
			worst_ns = MAX(worst_ns, off_line_ns + right->bow_ns +
							 MAX(left->doubt_ns, right->doubt_ns));
	}
	/* A first push can be older than every sample. */
	if (log->count && start.raw_ns < log->points[0].raw_ns)
		worst_ns += 2 * MOST_SLEW * (double)(log->points[0].raw_ns - start.raw_ns);
	return worst_ns;
}
