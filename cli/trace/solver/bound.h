/* The solver's input. It works on numbers alone, in ns from an origin of the caller's choice. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "cli/trace/io/list.h"

#define PPM 1e-6

/* At this time on the clock to be mended, at least or at most this must be added to it. */
struct bound {
	double at_ns;
	double shift_ns; /* -INFINITY marks an event that proves nothing */
	float idle_ns; /* for how long nothing had been running */
	bool is_upper;
};

typedef LIST(struct bound) bound_list;

static inline int compare_bounds(const void *a, const void *b)
{
	return COMPARE(((const struct bound *)a)->at_ns, ((const struct bound *)b)->at_ns);
}

/* The shifts that bounds leave. */
struct window {
	double least_ns, most_ns;
};

#define OPEN_WINDOW ((struct window){ -INFINITY, INFINITY })

/* These spare fmin()'s care for NaN, which costs a call. */
static inline double lesser(double a, double b)
{
	return a < b ? a : b;
}

static inline double greater(double a, double b)
{
	return a > b ? a : b;
}

static inline struct window window_widen(struct window window, double by_ns)
{
	return (struct window){ window.least_ns - by_ns, window.most_ns + by_ns };
}

static inline struct window window_meet(struct window a, struct window b)
{
	return (struct window){ greater(a.least_ns, b.least_ns), lesser(a.most_ns, b.most_ns) };
}

static inline struct window bound_window(const struct bound *bound)
{
	return bound->is_upper ? (struct window){ -INFINITY, bound->shift_ns } :
				 (struct window){ bound->shift_ns, INFINITY };
}

static inline double window_width(struct window window)
{
	return window.most_ns - window.least_ns;
}

static inline double window_middle(struct window window)
{
	return (window.least_ns + window.most_ns) / 2;
}

static inline double window_clamp(struct window window, double shift_ns)
{
	return lesser(greater(shift_ns, window.least_ns), window.most_ns);
}
