/*
 * What is certain about a running counter: where it last was, and the range of its rate. It rests
 * on the brackets and on the allowance for wander, and never on a fit.
 *
 * @wander is that allowance as a fraction: the most that the rate changes in any one second, which
 * it may do all at once.
 */
#pragma once

#include "burst_interval.h"

#define COURSE_ANCHORS 16

struct course {
	struct fix last;
	struct rate_range
		rate; /* t seconds after the last fix, it is within t allowances of this */
	double wander; /* that @rate was worked out with */
	int64_t began_ns;
	size_t anchors_taken;
	struct fix anchors[COURSE_ANCHORS]; /* a ring of earlier fixes, to measure the rate from */
};

/* What turns the mean rate over a span into a course's rate at the end of it, as a fraction. */
double wander_over(double wander, int64_t span_ns);
/* How far the counter can stray from a straight line across a span. */
double wander_bow_ns(double wander, int64_t span_ns);
/* Allows for a change of the rate by a fraction. */
struct rate_range rate_widen(struct rate_range rate, double change);

void course_begin(struct course *course, double wander, const struct fix *fix,
		  struct rate_range rate);
struct rate_range course_rate_at(const struct course *course, double wander, int64_t raw_ns);
/* The narrowest of the fixes that it remembers. */
struct fix course_sharpest_fix(const struct course *course);
/* Whether a fix is of the last value again, or of an earlier one at its proper time. */
bool course_has_passed(const struct course *course, double wander, uint64_t mask,
		       const struct fix *fix);
/* Extends @fix->ticks, if the counter can have got there in just one way. */
bool course_place(const struct course *course, double wander, uint64_t mask, struct fix *fix);
/* Takes a placed fix, unless it leaves no rate possible or the counter has not moved. */
bool course_advance(struct course *course, double wander, const struct fix *fix);
/* Allows for a step that is longer, by @ns, than the fixes so far assumed. */
void course_loosen(struct course *course, int64_t ns);
/* Whether it is long enough for the rate to be known about as well as it ever will be. */
bool course_is_mature(const struct course *course, double wander);
