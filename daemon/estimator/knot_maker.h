/* Turns accepted bursts into knots whose margins make the bounds of knot.h true. */
#pragma once

#include "line_segment.h"
#include "order.h"
#include "rate_bounds.h"
#include "daemon/estimator/filter/filter.h"

/* Marks a knot whose slope is only the fastest that the counter is known to run. */
#define SPREAD_UNKNOWN_PPB 1000000000
#define LONGEST_SLEEP_MARGIN_NS 3e9 /* it must fit 32 bits beside the brackets */

/* What a knot needs beside its burst. */
struct knot_terms {
	const struct host_log *host_log;
	enum tracker_mode mode;
	struct rate_range rate;
	int64_t rate_known_ns; /* when @rate holds; after the burst, if that was held back */
	double wander;
	struct counter_shape shape;
	double asleep; /* the share of the time for which the counter may stand still */
	double least_bow_ns;
	int64_t usual_ns; /* between bursts */
	double extra_ns; /* to widen the arriving segment by */
	double stand_ns; /* how long the counter may have stayed at the knot's value */
	struct knot heading; /* epoch, flags, bits, boot_tag and lifetime_ms */
};

struct knot_maker {
	struct filter filter;
	struct knot last; /* its epoch is 0 before the first */
	struct host_view last_host;
	double last_pull; /* how far the last knot lay off its forecast, as a share of its segment
			   */
	bool rate_is_moving;
	size_t segments; /* of the present line, */
	struct line_segment recent[RATE_NEIGHBOURS]; /* and a ring of the last of them */
};

/* How far an interval of the present epoch lies from where the last knot foretold it. */
double knot_maker_miss_ns(const struct knot_maker *maker, const struct burst_interval *interval);

/* The new knot becomes @maker->last. */
void knot_maker_add(struct knot_maker *maker, const struct vetted_burst *burst,
		    const struct knot_terms *terms);
/* Likewise for one that predicts nothing, at the time @raw_ns inside @interval. */
void knot_maker_add_point(struct knot_maker *maker, const struct burst_interval *interval,
			  int64_t raw_ns, const struct host_view *host,
			  const struct knot_terms *terms);
