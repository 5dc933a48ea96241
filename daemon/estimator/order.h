/* What readings prove when nothing is known of the rate: a counter that only rose kept its order.
 */
#pragma once

#include "burst_interval.h"

/* The newest value of a burst, and the readings that showed it. Times are CLOCK_MONOTONIC_RAW. */
struct order_point {
	uint64_t ticks;
	int64_t before_ns; /* these two of the first such reading */
	int64_t after_ns;
	int64_t lower_ns; /* it was still lower at this time; INT64_MIN if the burst does not say */
	int64_t still_ns; /* and no higher at this one */
	bool has_stood; /* a later burst showed it again */
	struct host_view host; /* at the first reading, */
	struct host_view still_host; /* and at the last */
};

#define ORDER_RUN_POINTS 7

/* Values that only rose, oldest first. */
struct order_run {
	size_t count;
	struct order_point points[ORDER_RUN_POINTS];
};

struct order_rules {
	struct counter_shape shape;
	double fastest_ns; /* the shortest tick that the counter is known or said to have */
	double unseen_ns; /* how much more time may have passed than the clock shows */
	/* It is known to stop or change speed, so that is the likely cause of any shortfall. */
	bool is_unsteady;
};

/* Fails if the readings are blank, or do not rise among themselves. */
bool order_read(const struct raw_burst *raw, const struct order_rules *rules,
		struct order_point *out);
struct order_point order_point_of_knot(const struct knot *knot);

/* Whether a counter that restarted after @from can have reached @to. */
bool order_fits_restart(const struct order_rules *rules, const struct order_point *from,
			const struct order_point *to);
/* How far the counter rose; 0 if it did not, or if a restart or a further wrap fits as well. */
uint64_t order_rise(const struct order_rules *rules, const struct order_point *from,
		    const struct order_point *to);
