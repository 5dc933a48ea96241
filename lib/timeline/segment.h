/*
 * A run of ticks that one straight line converts. Every answer, from any source and by any path,
 * comes from one of these; knot.h gives the rules that build them.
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
	float growth_per_ns; /* both widen with the age of a forecast; 0 for any other line */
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
	unsigned int bits;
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

	if (margins_are_forecast(margins)) {
		double age_ns = (double)(ns - line->origin_ns);
		double growth =
			age_ns * (margins->growth_per_ns + age_ns * margins->growth_per_ns2);

		growth_ns = (int64_t)CLAMP(growth, 0, 0x1p60);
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
	out->epoch = segment->epoch;
	out->settled = segment->settled;
	out->warming_up = segment->warming_up;
}

/* Finds the segment for extended ticks of one epoch. */
int segment_find(struct view *view, uint32_t epoch, uint64_t ticks, int clock, bool predicted,
		 struct placement *out);

/* The extended ticks that belong to a stretch, with its reach into the gaps on either side. */
int segment_stretch_range(struct view *view, const struct stretch *stretch, uint64_t *least_ticks,
			  uint64_t *most_ticks);

/* The extended ticks at a time of the initial namespace; extrapolated outside the stretch, so it
 * may be negative. @inside says that the stretch's knots enclose the time. */
int segment_ticks_at(struct view *view, const struct stretch *stretch, int clock, int64_t ns,
		     int128_t *ticks, bool *inside);
