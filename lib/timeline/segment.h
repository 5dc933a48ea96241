/*
 * A run of ticks that one straight line converts. Every answer, from any source and by any path,
 * comes from one of these.
 *
 * With p the knot before k in the same epoch, the ticks in (p.ticks, k.ticks] are settled:
 *
 *   time     p's time plus the straight line to k. CLOCK_REALTIME and CLOCK_BOOTTIME follow
 *            CLOCK_MONOTONIC at p's offsets, so a step takes effect just after k.
 *   margins  the larger of p's and k's early_ns (late_ns), plus k.bow_ns; on every clock but RAW
 *            also k.host_bow_ns; and any step, on the side that it went. With KNOT_ORDER_ONLY the
 *            bound runs from p's earliest to k's latest instead, with the last two terms.
 *
 * Ticks past the newest knot k are provisional, for k.lifetime_ms. At an age of t seconds:
 *
 *   time     k's time plus k.raw_slope or k.monotonic_slope
 *   margins  early_ns (late_ns) + t * spread_ppb + t * t * wander_ppb / 2; on every clock but RAW
 *            also t * host_spread_ppb.
 *
 * Between two epochs of one boot each is extended towards the other, provisionally, with a bound
 * that covers the whole gap.
 */
#pragma once

#include "view.h"

struct line {
	uint64_t first_ticks;
	uint64_t tick_count;
	uint64_t origin_ticks;
	int64_t origin_ns;
	uint64_t slope;
};

struct margins {
	int64_t early_ns;
	int64_t late_ns;
	/* Both widen with the age of a forecast. If the first is negative, the margins count from
	 * the line's origin, and so give all its ticks one bound. */
	float growth_per_ns;
	float growth_per_ns2;
};

struct segment {
	struct line line;
	struct margins margins;
	uint32_t epoch;
	bool settled;
	bool warming_up;
};

/* A segment with what ties it to its neighbours. */
struct placement {
	struct segment segment;
	uint64_t wrap_ticks; /* added to the caller's ticks, it gives extended ticks */
	int64_t steady_offset_ns; /* subtracted from its times, it gives a clock that never steps */
	uint32_t boot_tag;
	uint16_t bits;
	bool depends_on_clock; /* it may change while the page does not */
	bool is_near_now;
	/* Its ticks place the same way for these near times: on CLOCK_REALTIME, or for
	 * TIMESYNC_NEAR_NOW on this process's CLOCK_MONOTONIC. Both ends count, and may be 0. */
	int64_t near_from_ns;
	int64_t near_to_ns;
};

static inline bool line_covers(const struct line *line, uint64_t ticks)
{
	return ticks - line->first_ticks < line->tick_count;
}

static inline int64_t line_time_ns(const struct line *line, uint64_t ticks)
{
	return line->origin_ns + (int64_t)slope_apply(line->slope, ticks - line->origin_ticks);
}

static inline bool margins_are_forecast(const struct margins *margins)
{
	return margins->growth_per_ns > 0;
}

/* The bound of @ns, which is a time on the line. */
static inline void line_bound(const struct line *line, const struct margins *margins, int64_t ns,
			      int64_t *earliest_ns, int64_t *latest_ns)
{
	int64_t growth_ns = 0;
	uint32_t growth_bits;

	/* One integer test clears a settled line. */
	memcpy(&growth_bits, &margins->growth_per_ns, sizeof(growth_bits));
	if (LIKELY(!growth_bits)) {
		*earliest_ns = ns - margins->early_ns;
		*latest_ns = ns + margins->late_ns;
		return;
	}
	if (margins_are_forecast(margins)) {
		double age_ns = (double)(ns - line->origin_ns);
		double growth =
			age_ns * (margins->growth_per_ns + age_ns * margins->growth_per_ns2);

		growth_ns = (int64_t)CLAMP(growth, 0, 0x1p60);
	} else {
		ns = line->origin_ns;
	}
	*earliest_ns = ns - margins->early_ns - growth_ns;
	*latest_ns = ns + margins->late_ns + growth_ns;
}

static inline void segment_convert(const struct segment *segment, uint64_t ticks,
				   struct timesync_time *out)
{
	int64_t ns = line_time_ns(&segment->line, ticks);

	line_bound(&segment->line, &segment->margins, ns, &out->earliest_ns, &out->latest_ns);
	out->ns = ns;
	/* Both structures end in the same three fields, which one move copies. */
	memcpy((char *)out + offsetof(struct timesync_time, epoch),
	       (const char *)segment + offsetof(struct segment, epoch), sizeof(uint64_t));
}

/* Finds the segment for extended ticks of one epoch. */
int segment_find(struct view *view, uint32_t epoch, uint64_t ticks, int clock, bool predicted,
		 struct placement *out);

/* The extended ticks that belong to a stretch, with its reach into the gaps on either side. */
int segment_stretch_range(struct view *view, const struct stretch *stretch, uint64_t *least_ticks,
			  uint64_t *most_ticks);

struct ticks_at {
	int128_t ticks; /* extended; extrapolated outside the stretch, so it may be negative */
	int128_t least; /* of the knots on either side, or the same where there are none */
	int128_t most;
	bool is_inside; /* the stretch's knots enclose the time */
};

/* The ticks at a time of the initial namespace. */
int segment_ticks_at(struct view *view, const struct stretch *stretch, int clock, int64_t ns,
		     struct ticks_at *out);

/* How many ticks a knot predicts. */
uint64_t segment_forecast_ticks(const struct knot *knot);

/* For ticks shortly before an epoch's first knot: its forecast, run backwards. It is provisional,
 * as it holds only if the counter ran steadily. -ERANGE beyond segment_reach_ticks(). */
int segment_reach_back(struct view *view, uint32_t epoch, uint64_t ticks, int clock,
		       struct placement *out);
uint64_t segment_reach_ticks(const struct knot *first);
