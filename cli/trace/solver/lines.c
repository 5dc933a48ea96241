#include "lines.h"

/* Each step leaves two thirds at most, so this gives 1e-14 of the range. */
#define SEARCH_STEPS 80

static void add_to_hull(struct lines *lines, int side, struct hull_point point)
{
	__typeof__(&lines->hulls[0]) hull = &lines->hulls[side];

	if (isinf(point.shift_ns))
		return;
	for (; hull->count >= 2; hull->count--) {
		struct hull_point a = hull->items[hull->count - 2],
				  b = hull->items[hull->count - 1];

		if ((b.shift_ns - a.shift_ns) * (point.at_ns - a.at_ns) >
		    (point.shift_ns - a.shift_ns) * (b.at_ns - a.at_ns))
			break;
		/* Three at one time make no turn, and the highest must stay. */
		if (a.at_ns == point.at_ns)
			point.shift_ns = greater(point.shift_ns, b.shift_ns);
	}
	*LIST_ADD(hull) = point;
}

void lines_add(struct lines *lines, double at_ns, struct window window)
{
	add_to_hull(lines, 0, (struct hull_point){ at_ns, window.least_ns });
	add_to_hull(lines, 1, (struct hull_point){ at_ns, -window.most_ns });
}

void lines_clear(struct lines *lines)
{
	free(lines->hulls[0].items);
	free(lines->hulls[1].items);
	*lines = (struct lines){ 0 };
}

static double highest(const struct lines *lines, int side, double slope, double at_ns)
{
	double shift_ns = -INFINITY;

	LIST_EACH(point, &lines->hulls[side])
		shift_ns = greater(shift_ns, point->shift_ns + slope * (at_ns - point->at_ns));
	return shift_ns;
}

struct window lines_window(const struct lines *lines, double slope, double at_ns)
{
	return (struct window){ highest(lines, 0, slope, at_ns),
				-highest(lines, 1, -slope, at_ns) };
}

static double width(const struct lines *lines, double slope)
{
	return window_width(lines_window(lines, slope, 0));
}

/* The width is concave in the slope. Where it is level, the search stays near 0. */
double lines_best_slope(const struct lines *lines, double limit, double cost_ns)
{
	double low = -limit, high = limit;

	if (isinf(width(lines, 0)))
		return 0;
	for (int i = 0; i < SEARCH_STEPS; i++) {
		double left = (2 * low + high) / 3, right = (low + 2 * high) / 3;
		double gain_ns = width(lines, right) - width(lines, left) -
				 cost_ns * (fabs(right) - fabs(left));

		if (gain_ns > 0 || (gain_ns == 0 && right < 0))
			low = left;
		else
			high = right;
	}
	return (low + high) / 2;
}

static double last_that_fits(const struct lines *lines, double inside, double outside)
{
	if (width(lines, outside) >= 0)
		return copysign(INFINITY, outside);
	for (int i = 0; i < SEARCH_STEPS; i++) {
		double middle = (inside + outside) / 2;

		*(width(lines, middle) >= 0 ? &inside : &outside) = middle;
	}
	return inside;
}

bool lines_slopes(const struct lines *lines, double limit, double *least, double *most)
{
	double inside = width(lines, 0) >= 0 ? 0 : lines_best_slope(lines, limit, 0);

	if (width(lines, inside) < 0)
		return false;
	*least = last_that_fits(lines, inside, -limit);
	*most = last_that_fits(lines, inside, limit);
	return true;
}
