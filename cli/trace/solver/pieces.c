#include "pieces.h"

#include "lines.h"

/* A slope is worth having where it widens the window by this share of all that it changes. */
#define SLOPE_COST 0.125

/* A bound that no other implies, with the window that all the bounds leave at its time. */
struct gate {
	double at_ns;
	struct window window;
	bool is_upper, is_end;
};

typedef LIST(struct gate) gate_list;

/* Narrows each window to what its neighbours in one direction allow. */
static void spread(gate_list *gates, double rate, bool forward)
{
	for (size_t i = 1; i < gates->count; i++) {
		struct gate *gate = &gates->items[forward ? i : gates->count - 1 - i];
		const struct gate *from = forward ? gate - 1 : gate + 1;
		double slack_ns = rate * fabs(gate->at_ns - from->at_ns);

		gate->window = window_meet(gate->window, window_widen(from->window, slack_ns));
	}
}

static bool narrows(struct window *window, const struct window *by)
{
	bool does = by->least_ns > window->least_ns || by->most_ns < window->most_ns;

	*window = window_meet(*window, *by);
	return does;
}

/* Most bounds follow from a tighter one nearby, so few are left. */
static void find_gates(const struct bound *bounds, size_t count, double rate, gate_list *gates)
{
	struct window window = OPEN_WINDOW;
	double last_ns = bounds[count - 1].at_ns;
	size_t first_kept;

	*LIST_ADD(gates) = (struct gate){ bounds->at_ns, OPEN_WINDOW, .is_end = true };
	for (size_t i = 0; i < count; i++) {
		struct window own = bound_window(&bounds[i]);

		window = window_widen(window,
				      i ? rate * (bounds[i].at_ns - bounds[i - 1].at_ns) : 0);
		if (narrows(&window, &own))
			*LIST_ADD(gates) = (struct gate){ bounds[i].at_ns, own,
							  .is_upper = bounds[i].is_upper };
	}
	*LIST_ADD(gates) = (struct gate){ last_ns, OPEN_WINDOW, .is_end = true };
	window = OPEN_WINDOW;
	first_kept = gates->count;
	for (size_t i = gates->count; i--;) {
		struct gate gate = gates->items[i];

		window = window_widen(window, rate * (last_ns - gate.at_ns));
		last_ns = gate.at_ns;
		if (narrows(&window, &gate.window) || gate.is_end)
			gates->items[--first_kept] = gate;
	}
	gates->count -= first_kept;
	for (size_t i = 0; i < gates->count; i++)
		gates->items[i] = gates->items[first_kept + i];
}

/* Where a window is wide, keeps the shift near the part of it that is closest to no shift. */
static void close_wide_windows(gate_list *gates)
{
	LIST_EACH(gate, gates) {
		double proven_ns = window_clamp(gate->window, 0);

		if (gate->is_end)
			continue;
		if (gate->is_upper)
			gate->window.least_ns =
				greater(gate->window.least_ns, proven_ns - NARROW_WINDOW_NS);
		else
			gate->window.most_ns =
				lesser(gate->window.most_ns, proven_ns + NARROW_WINDOW_NS);
	}
}

static double choose_in(struct window window, bool stays_near_edge)
{
	if (!isinf(window_width(window)) &&
	    (window_width(window) <= NARROW_WINDOW_NS || !stays_near_edge))
		return window_middle(window);
	return window_clamp(window_widen(window, -PROMPT_NS), 0);
}

/* @proven has the bounds alone, where the gates may have been narrowed further. */
static bool fit_line(const gate_list *gates, const struct lines *proven, double rate,
		     bool stays_near_edge, corner_list *corners)
{
	double first_ns = gates->items->at_ns, last_ns = gates->items[gates->count - 1].at_ns;
	double costs_ns[] = { SLOPE_COST * (last_ns - first_ns), 0 }, slope = 0, at_ns, shift_ns;
	struct lines lines = { 0 };
	struct window window;

	LIST_EACH(gate, gates)
		lines_add(&lines, gate->at_ns, gate->window);
	for (size_t i = 0; i < 2 && window_width(lines_window(&lines, slope, first_ns)) < 0; i++)
		slope = lines_best_slope(&lines, rate, costs_ns[i]);
	/* The edge is judged at the end that needs the most. */
	at_ns = slope * window_middle(lines_window(&lines, slope, (first_ns + last_ns) / 2)) > 0 ?
			last_ns :
			first_ns;
	window = lines_window(&lines, slope, at_ns);
	lines_clear(&lines);
	if (window_width(window) < 0)
		return false;
	shift_ns = choose_in(lines_window(proven, slope, at_ns), stays_near_edge);
	shift_ns = window_clamp(window, shift_ns);
	*LIST_ADD(corners) = (struct corner){ first_ns, shift_ns + slope * (first_ns - at_ns) };
	*LIST_ADD(corners) = (struct corner){ last_ns, shift_ns + slope * (last_ns - at_ns) };
	return true;
}

/* Returns the last gate that a line from @from reaches, and that line's @slope. */
static size_t reach(const gate_list *gates, size_t first, struct corner from, double rate,
		    double *slope)
{
	struct window slopes = { -rate, rate };
	size_t last = first;

	for (size_t i = first + 1; i < gates->count; last = i++) {
		const struct gate *gate = &gates->items[i];
		double run_ns = gate->at_ns - from.at_ns;
		struct window own;

		if (run_ns == 0)
			continue;
		own.least_ns = (gate->window.least_ns - from.shift_ns) / run_ns;
		own.most_ns = (gate->window.most_ns - from.shift_ns) / run_ns;
		own = window_meet(slopes, own);
		if (window_width(own) < 0)
			break;
		slopes = own;
	}
	*slope = window_middle(slopes);
	/* The next gate is always in reach, but for rounding. */
	return MAX(last, first + 1);
}

/* Each piece goes as far as it can, but ends where it last ran down the middle, since a piece that
 * starts at an edge gets nowhere. */
static void fit_chain(const gate_list *gates, double rate, bool stays_near_edge,
		      corner_list *corners)
{
	struct corner from = { gates->items->at_ns,
			       choose_in(gates->items->window, stays_near_edge) };

	*LIST_ADD(corners) = from;
	for (size_t first = 0, last; first + 1 < gates->count; first = last) {
		double slope;
		const struct gate *gate;

		last = reach(gates, first, from, rate, &slope);
		for (size_t i = last; last + 1 < gates->count && 2 * i > first + last; i--) {
			struct window window = gates->items[i].window;
			double shift_ns =
				from.shift_ns + slope * (gates->items[i].at_ns - from.at_ns);

			if (fabs(shift_ns - window_middle(window)) <= window_width(window) / 4) {
				last = i;
				break;
			}
		}
		gate = &gates->items[last];
		from.shift_ns += slope * (gate->at_ns - from.at_ns);
		from = (struct corner){ gate->at_ns, window_clamp(gate->window, from.shift_ns) };
		*LIST_ADD(corners) = from;
	}
}

void pieces_fit(const struct bound *bounds, size_t count, double rate, bool stays_near_edge,
		corner_list *corners)
{
	struct lines proven = { 0 };
	gate_list gates = { 0 };

	find_gates(bounds, count, rate, &gates);
	LIST_EACH(gate, &gates)
		lines_add(&proven, gate->at_ns, gate->window);
	spread(&gates, rate, true);
	spread(&gates, rate, false);
	if (stays_near_edge) {
		close_wide_windows(&gates);
		spread(&gates, rate, true);
		spread(&gates, rate, false);
	}
	if (!fit_line(&gates, &proven, rate, stays_near_edge, corners))
		fit_chain(&gates, rate, stays_near_edge, corners);
	lines_clear(&proven);
	free(gates.items);
}
