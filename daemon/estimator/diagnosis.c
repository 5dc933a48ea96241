#include "diagnosis.h"

#include <math.h>
#include <string.h>

#include "rate_bounds.h"

#define LEAST_FALLS                                                                  \
	2 /* one may be a reset; after two, three bursts could agree on a false rate \
	   */
#define LEAST_BENDS 6 /* one false burst makes three, which must not be the majority */
#define LEAST_FAR_BENDS 32 /* their mean is then known to a fifth */
#define MEMORY_BENDS 256
/* Late stamps bend the line alike at any distance. Noise in the rate bends it twice as much. */
#define MOST_JITTER_GROWTH 1.25

static double width_ns(const struct timesync_reading *reading)
{
	return (double)(reading->after_ns - reading->before_ns);
}

static double apart_ns(const struct timesync_reading *from, const struct timesync_reading *to)
{
	return (double)(to->before_ns - from->before_ns) + (width_ns(to) - width_ns(from)) / 2;
}

/* How far a move is from the expected one, if whole wraps do not count. */
static double excess_ticks(uint64_t moved, double expected, uint64_t mask)
{
	/* A double cannot tell 2^64 from a little less. */
	double nearest = moved > mask / 2 ? -(double)(-moved & mask) : (double)moved;

	return remainder(nearest - expected, (double)mask + 1);
}

/* A counter that wraps also seems to fall if it rises by most of a wrap, so the time decides. */
static bool fell(const struct timesync_reading *from, const struct timesync_reading *to,
		 uint64_t mask, double tick_ns)
{
	uint64_t up = (to->ticks - from->ticks) & mask, down = -up & mask;
	double expected = apart_ns(from, to) / tick_ns;
	double slack =
		2 * OSCILLATOR_TOLERANCE * expected + (width_ns(from) + width_ns(to)) / tick_ns + 1;

	if (!up || fabs(excess_ticks(up, expected, mask)) <= slack)
		return false;
	return down < up || fabs(excess_ticks(down, expected, mask)) <= slack;
}

static bool burst_falls(const struct raw_burst *raw, uint64_t mask, double tick_ns)
{
	size_t falls = 0;

	for (size_t i = 1; i < raw->count; i++)
		falls +=
			((raw->readings[i].ticks - raw->readings[i - 1].ticks) & mask) > mask / 2 &&
			apart_ns(&raw->readings[i - 1], &raw->readings[i]) <
				tick_ns * (double)mask / 4;
	return 4 * falls > 3 * (raw->count - 1);
}

static double bend_ns(const struct timesync_reading *points, size_t stride)
{
	const struct timesync_reading *middle = &points[stride], *oldest = &points[2 * stride];
	double share =
		(double)(middle->ticks - oldest->ticks) / (double)(points->ticks - oldest->ticks);

	return fabs(apart_ns(oldest, middle) - share * apart_ns(oldest, points));
}

static void add_bend(struct diagnosis *diagnosis, double tick_ns, double step_ns, double wander)
{
	const struct timesync_reading *points = diagnosis->points;
	struct bend_sums *sums = &diagnosis->sums;
	double near_ns = bend_ns(points, 1), elapsed_ns = apart_ns(&points[1], points);
	double nominal_ns = (double)(points[0].ticks - points[1].ticks) * tick_ns;
	double noise_ns =
		MAX(width_ns(points), MAX(width_ns(&points[1]), width_ns(&points[2]))) + step_ns;

	if (sums->count >= MEMORY_BENDS)
		*sums = (struct bend_sums){ sums->count / 2,	     sums->contradictions / 2,
					    sums->without_width / 2, sums->overtakes / 2,
					    sums->elapsed_ns / 2,    sums->nominal_ns / 2,
					    sums->bend_ns / 2,	     sums->far_count / 2,
					    sums->far_bend_ns / 2 };
	sums->count++;
	sums->contradictions +=
		near_ns > noise_ns + wander_bow_ns(wander, (int64_t)apart_ns(&points[2], points));
	sums->without_width += diagnosis->had_no_width;
	sums->overtakes += nominal_ns > elapsed_ns + noise_ns;
	sums->elapsed_ns += elapsed_ns;
	sums->nominal_ns += nominal_ns;
	sums->bend_ns += near_ns;
	if (diagnosis->count == DIAGNOSIS_POINTS) {
		sums->far_count++;
		sums->far_bend_ns += bend_ns(points, DIAGNOSIS_STRIDE);
	}
}

/* A counter that stops or slows never makes up the time, but one that is stamped late seems to. */
static bool brackets_are_false(const struct bend_sums *sums)
{
	if (sums->count < LEAST_BENDS || 2 * sums->contradictions <= sums->count)
		return false;
	return 2 * sums->without_width > sums->count ||
	       (sums->far_count >= LEAST_FAR_BENDS && 4 * sums->overtakes > sums->count &&
		fabs(sums->elapsed_ns / sums->nominal_ns - 1) < OSCILLATOR_TOLERANCE &&
		sums->far_bend_ns / sums->far_count <
			MOST_JITTER_GROWTH * sums->bend_ns / sums->count);
}

/* Extends @next->ticks. Fails unless the counter rose, and by less than twice what it should. */
static bool count_on(const struct timesync_reading *last, struct timesync_reading *next,
		     uint64_t mask, double tick_ns)
{
	uint64_t moved = (next->ticks - last->ticks) & mask;
	double expected = apart_ns(last, next) / tick_ns;
	double wraps = MAX(round((expected - (double)moved) / ((double)mask + 1)), 0);

	if (!moved || (double)moved > 2 * expected || expected > 0x1p60)
		return false;
	next->ticks = last->ticks + moved + (uint64_t)wraps * (mask + 1);
	return true;
}

/* Returns whether the counter fell. */
static bool add_point(struct diagnosis *diagnosis, struct timesync_reading next,
		      const struct counter_shape *shape, const struct tracker_config *config)
{
	struct timesync_reading *points = diagnosis->points;
	double tick_ns = 1e9 / config->nominal_hz;
	bool follows = diagnosis->count && next.before_ns > points->before_ns;
	bool has_fallen = follows && fell(points, &next, shape->mask, tick_ns);

	if (!follows || !count_on(points, &next, shape->mask, tick_ns))
		diagnosis->count = 0;
	memmove(points + 1, points, (DIAGNOSIS_POINTS - 1) * sizeof(*points));
	points[0] = next;
	diagnosis->count = MIN(diagnosis->count + 1, DIAGNOSIS_POINTS);
	if (diagnosis->count > 2)
		add_bend(diagnosis, tick_ns,
			 shape->step_is_assumed ? tick_ns : (double)shape->step_ticks * tick_ns,
			 config->wander_ppb / 1e9);
	return has_fallen;
}

enum tracker_fault diagnose(struct diagnosis *diagnosis, const struct raw_burst *raw,
			    const struct order_rules *rules, const struct tracker_config *config)
{
	bool has_fallen = burst_falls(raw, rules->shape.mask, 1e9 / config->nominal_hz);
	struct order_point point;

	diagnosis->had_no_width = raw->had_no_width;
	if (!has_fallen && order_read(raw, rules, &point))
		has_fallen = add_point(
			diagnosis,
			(struct timesync_reading){ point.before_ns, point.ticks, point.after_ns },
			&rules->shape, config);
	diagnosis->falls = has_fallen ? MIN(diagnosis->falls + 1, LEAST_FALLS) : 0;
	if (diagnosis->falls >= LEAST_FALLS)
		return TRACKER_FAULT_COUNTS_DOWN;
	return brackets_are_false(&diagnosis->sums) ? TRACKER_FAULT_FALSE_BRACKETS :
						      TRACKER_FAULT_NONE;
}
