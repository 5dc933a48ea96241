/*
 * What is certain about a running counter: where it last was, and the range of its rate. It rests
 * on the brackets and on the allowance for wander, and never on a fit.
 *
 * @wander is that allowance as a fraction: the most that the rate changes in any one second, which
 * it may do all at once.
 */
#pragma once

#include "burst_interval.h"

#define RATE_ANCHORS 16
#define CRYSTAL_TOLERANCE 200e-6 /* twice what the cheapest are sold for */
/* Even an RC oscillator is trimmed this well, and wanders no further: more is a change of speed. */
#define OSCILLATOR_TOLERANCE 0.01
/* Further off than an RC oscillator can be, the nominal rate is simply wrong. */
#define MOST_RC_ERROR 0.125

struct rate_bounds {
	struct burst_interval last;
	struct rate_range rate; /* t seconds after @last, it is within t allowances of this */
	double wander; /* that @rate was worked out with */
	int64_t began_ns;
	size_t anchors_taken;
	struct burst_interval anchors[RATE_ANCHORS]; /* a ring, to measure the rate from */
};

/* What turns the mean rate over a span into the rate at the end of it, as a fraction. */
double wander_over(double wander, int64_t span_ns);
/* How far the counter can stray from a straight line across a span. */
double wander_bow_ns(double wander, int64_t span_ns);
/* Allows for a change of the rate by a fraction. */
struct rate_range rate_widen(struct rate_range rate, double change);

void rate_bounds_begin(struct rate_bounds *bounds, double wander,
		       const struct burst_interval *interval, struct rate_range rate);
struct rate_range rate_bounds_at(const struct rate_bounds *bounds, double wander, int64_t raw_ns);
/* The mean rate since whichever interval that it remembers gives it most sharply. */
struct rate_range rate_bounds_mean(const struct rate_bounds *bounds);
/* The narrowest of the intervals that it remembers. */
struct burst_interval rate_bounds_narrowest(const struct rate_bounds *bounds);
/* Whether one rate fits all of those. */
bool rate_bounds_run_straight(const struct rate_bounds *bounds);
/* Whether an interval is of the last value again, or of an earlier one at its proper time. */
bool rate_bounds_has_passed(const struct rate_bounds *bounds, double wander, uint64_t mask,
			    const struct burst_interval *interval);
/* Extends @interval->ticks, if the counter can have got there in just one way. */
bool rate_bounds_place(const struct rate_bounds *bounds, double wander, uint64_t mask,
		       struct burst_interval *interval);
/* Takes a placed interval, unless it leaves no rate possible or the counter has not moved. */
bool rate_bounds_advance(struct rate_bounds *bounds, double wander,
			 const struct burst_interval *interval);
/* Whether rate_bounds_place() and rate_bounds_advance() would both succeed. */
bool rate_bounds_fit(struct rate_bounds bounds, double wander, uint64_t mask,
		     struct burst_interval interval);
/* Adds to the number of every tick. */
void rate_bounds_renumber(struct rate_bounds *bounds, uint64_t shift_ticks);
/* Allows for a step that is longer, by @ns, than the intervals so far assumed. */
void rate_bounds_loosen(struct rate_bounds *bounds, int64_t ns);
/* Whether it is long enough for the rate to be known about as well as it ever will be. */
bool rate_bounds_is_mature(const struct rate_bounds *bounds, double wander);
