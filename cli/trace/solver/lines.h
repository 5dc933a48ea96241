/* The straight lines that pass through a series of windows, found from two convex hulls. */
#pragma once

#include "bound.h"

struct hull_point {
	double at_ns, shift_ns;
};

/* Start it as all zero. The second hull is kept upside down. */
struct lines {
	LIST(struct hull_point) hulls[2];
};

/* Times must not fall. */
void lines_add(struct lines *lines, double at_ns, struct window window);
void lines_clear(struct lines *lines);

/* The shifts at @at_ns of the lines with this slope. Its width is below 0 if there is none. */
struct window lines_window(const struct lines *lines, double slope, double at_ns);

/* The slope, within @limit of 0, whose window is widest once @cost_ns times the slope's size is
 * taken off. */
double lines_best_slope(const struct lines *lines, double limit, double cost_ns);

/* The range of slopes that fit, which is infinite where it reaches @limit. False if none does. */
bool lines_slopes(const struct lines *lines, double limit, double *least, double *most);
