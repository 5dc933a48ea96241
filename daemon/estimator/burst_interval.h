/* Vets the readings of one burst against each other, and intersects their brackets. */
#pragma once

#include "raw_burst.h"

/* The least and the most nanoseconds that a tick can take. */
struct rate_range {
	double least;
	double most;
};

struct counter_shape {
	uint64_t mask;
	uint64_t lap_ticks; /* as in struct tracker_config */
	uint64_t step_ticks;
	bool step_is_assumed; /* it goes into the margins, but must not shift the best guess */
};

/* The counter reached @ticks between these two times on CLOCK_MONOTONIC_RAW. */
struct burst_interval {
	uint64_t ticks;
	int64_t earliest_ns;
	int64_t latest_ns;
};

struct vetted_burst {
	struct burst_interval interval; /* of the last reading */
	struct host_view host;
	int64_t bracket_ns; /* the narrowest */
	size_t count;
	struct timesync_reading readings[TIMESYNC_MAX_BURST]; /* ticks go on across a wrap */
};

static inline double rate_middle(struct rate_range rate)
{
	return (rate.least + rate.most) / 2;
}

static inline struct rate_range rate_overlap(struct rate_range a, struct rate_range b)
{
	return (struct rate_range){ MAX(a.least, b.least), MIN(a.most, b.most) };
}

/* The highest value that the device itself shows. */
static inline uint64_t counter_top(const struct counter_shape *shape)
{
	return shape->lap_ticks ? shape->lap_ticks - 1 : shape->mask;
}

static inline uint64_t counter_shown(const struct counter_shape *shape, uint64_t ticks)
{
	return shape->lap_ticks ? ticks % shape->lap_ticks : ticks & shape->mask;
}

/* What a device that is off or gone replies. */
static inline bool counter_is_blank(const struct counter_shape *shape, uint64_t ticks)
{
	return ticks == 0 || ticks == shape->mask;
}

/* Fails unless most of the readings can be true together, at some rate in @rate. */
bool burst_vet(const struct raw_burst *raw, const struct counter_shape *shape,
	       struct rate_range rate, struct vetted_burst *out);

/* Renumbers a burst once its wraps are counted. */
void burst_renumber(struct vetted_burst *burst, uint64_t ticks);

/*
 * Counts the wraps between two intervals, given the mean rate between them, and extends @to->ticks.
 * Fails if no count fits, or if more than one could.
 */
bool interval_count_wraps(const struct burst_interval *from, struct burst_interval *to,
			  uint64_t mask, struct rate_range rate);

/* The mean rate between two intervals whose ticks rise. */
struct rate_range interval_mean_rate(const struct burst_interval *from,
				     const struct burst_interval *to);
