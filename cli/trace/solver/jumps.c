/*
 * With jumps enough any trace would fit, so they must look like the real thing: rare, small, and
 * with events on both sides. One stray kernel or false wait needs two jumps close together.
 */
#include "jumps.h"

/* CUPTI takes a new anchor about every 4 s and mspti every 7 s. */
#define MIN_SPACING_NS 1e9
/* What 1000 ppm would gather in 10 s. */
#define MAX_JUMP_NS 10e6
#define MIN_BOUNDS_BESIDE 8

/* Goes from @first by @step until the bounds leave no window. Returns that index, or else @end. */
static ptrdiff_t sweep(const struct bound *bounds, ptrdiff_t first, ptrdiff_t end, ptrdiff_t step,
		       double rate, struct conflict *conflict)
{
	struct window window = OPEN_WINDOW;

	for (ptrdiff_t i = first; i != end; i += step) {
		const struct bound *bound = &bounds[i];

		if (i != first)
			window = window_widen(window,
					      rate * fabs(bound->at_ns - bound[-step].at_ns));
		if (bound->is_upper && bound->shift_ns < window.most_ns) {
			window.most_ns = bound->shift_ns;
			conflict->upper = (size_t)i;
		} else if (!bound->is_upper && bound->shift_ns > window.least_ns) {
			window.least_ns = bound->shift_ns;
			conflict->lower = (size_t)i;
		}
		if (window_width(window) < 0)
			return i;
	}
	return end;
}

static double gap_before(const struct bound *bound)
{
	return bound->at_ns - bound[-1].at_ns;
}

/* A clock that jumped ahead left a stretch with no events, best an idle one. Launches are dense,
 * so the jump is likely to be soon after the last launch that shows the old shift. */
static size_t place_fall(const struct bound *bounds, const struct jump *jump, double size_ns)
{
	size_t first_gap = 0, widest = jump->earliest;

	for (size_t i = jump->earliest; i <= jump->latest; i++) {
		if (bounds[i].idle_ns >= size_ns && gap_before(&bounds[i]) > 0)
			return i;
		if (!first_gap && gap_before(&bounds[i]) >= size_ns)
			first_gap = i;
		if (gap_before(&bounds[i]) > gap_before(&bounds[widest]))
			widest = i;
	}
	return first_gap ? first_gap : widest;
}

/* Returns whether there is a place for it. */
static bool place(const struct bound *bounds, const struct conflict *conflict, struct jump *jump)
{
	double size_ns = bounds[conflict->lower].shift_ns - bounds[conflict->upper].shift_ns;
	bool falls = conflict->upper > conflict->lower;

	jump->chosen = falls ? place_fall(bounds, jump, size_ns) : jump->latest;
	while (jump->chosen > jump->earliest && gap_before(&bounds[jump->chosen]) == 0)
		jump->chosen--;
	/* The size has some drift in it, so it is not asked for in full. */
	return size_ns <= MAX_JUMP_NS &&
	       gap_before(&bounds[jump->chosen]) > (falls ? size_ns / 2 : 0);
}

/* Whether the bounds on one side of a jump are more than one stray event's. */
static bool is_supported(const struct bound *bounds, size_t count)
{
	bool has_side[2] = { false, false };

	for (size_t i = 0; i < count && i < MIN_BOUNDS_BESIDE; i++)
		has_side[bounds[i].is_upper] |= !isinf(bounds[i].shift_ns);
	return count >= MIN_BOUNDS_BESIDE || (has_side[0] && has_side[1]);
}

bool jumps_find(const struct bound *bounds, size_t count, double rate, jump_list *jumps,
		struct conflict *conflict)
{
	ptrdiff_t end = (ptrdiff_t)count, start = 0;
	ptrdiff_t latest = sweep(bounds, 0, end, 1, rate, conflict);

	if (latest < end && !is_supported(bounds, (size_t)latest))
		return false;
	while (latest < end) {
		struct conflict next = *conflict, unused;
		ptrdiff_t next_latest = sweep(bounds, latest, end, 1, rate, &next);
		ptrdiff_t before =
			MAX(sweep(bounds, next_latest - 1, start, -1, rate, &unused), start);
		struct jump jump = { .earliest = (size_t)MIN(before + 1, latest),
				     .latest = (size_t)latest };

		if (next_latest < end ?
			    bounds[next_latest].at_ns - bounds[before].at_ns < MIN_SPACING_NS :
			    !is_supported(bounds + jump.earliest, count - jump.earliest))
			return false;
		if (!place(bounds, conflict, &jump))
			return false;
		*LIST_ADD(jumps) = jump;
		start = latest;
		latest = next_latest;
		if (latest < end)
			*conflict = next;
	}
	return true;
}
