#include "correction.h"

/* How far a clock's rate may lie from the correction's unseen: a poor crystal's tolerance. */
#define RATE_ALLOWANCE (100 * PPM)
/* A trace that lasts this long is taken to hold a new anchor, even if it shows none. */
#define ANCHOR_PERIOD_NS 4e9
/* What such a crystal gathers between two anchors of mspti's. */
#define MAX_UNSEEN_JUMP_NS (RATE_ALLOWANCE * 7e9)
/* Far below the nanosecond that shifts are rounded to. */
#define ROUNDING_NS 0.25

/* Each is tried, and the one with the fewest pieces wins. */
static const struct attempt {
	double jump_rate; /* a faster change than this is taken for a jump */
	double rate; /* the steepest piece */
} attempts[] = {
	{ 200 * PPM, 200 * PPM },
	{ 50 * PPM, 200 * PPM },
	{ MAX_DRIFT, MAX_DRIFT },
};

static double shift_at(const corner_list *corners, double at_ns)
{
	const struct corner *next;
	size_t i;

	if (corners->count == 0)
		return 0;
	LIST_SEARCH(i, corners, corners->items[i].at_ns <= at_ns);
	if (i == 0 || i == corners->count)
		return corners->items[i ? i - 1 : 0].shift_ns;
	next = &corners->items[i];
	return next[-1].shift_ns +
	       (next->shift_ns - next[-1].shift_ns) *
		       ((at_ns - next[-1].at_ns) / (next->at_ns - next[-1].at_ns));
}

int64_t correction_shift(const struct correction *correction, int64_t ns)
{
	return (int64_t)floor(shift_at(&correction->corners, (double)(ns - correction->origin_ns)) +
			      0.5);
}

struct window correction_range(const struct correction *correction)
{
	struct window range = { shift_at(&correction->corners, 0),
				shift_at(&correction->corners, 0) };

	LIST_EACH(corner, &correction->corners) {
		range.least_ns = lesser(range.least_ns, corner->shift_ns);
		range.most_ns = greater(range.most_ns, corner->shift_ns);
	}
	return range;
}

void correction_clear(struct correction *correction)
{
	free(correction->corners.items);
	*correction = (struct correction){ .origin_ns = correction->origin_ns };
}

static double corrected_ns(struct corner corner)
{
	return corner.at_ns + corner.shift_ns;
}

/* The point of a piece, or of the level part beyond one, that is corrected to @level_ns. */
static struct corner corner_at_level(struct corner from, const struct corner *to, double level_ns)
{
	double share =
		to ? (level_ns - corrected_ns(from)) / (corrected_ns(*to) - corrected_ns(from)) : 0;
	double shift_ns = from.shift_ns + (to ? share * (to->shift_ns - from.shift_ns) : 0);

	return (struct corner){ level_ns - shift_ns, shift_ns };
}

/*
 * Joins @after on, which starts at bounds[cut]. Where the shift falls, the corrected time stands
 * still until it is caught up with, which keeps the order.
 */
static void join_at_jump(corner_list *corners, const corner_list *after, const struct bound *bounds,
			 size_t cut)
{
	double level_ns = corrected_ns(after->items[0]);
	const struct corner *dropped = NULL, *next = after->items, *end = next + after->count;
	struct corner last = corners->items[corners->count - 1], left;

	/* Events that the standstill takes in must still follow their launches. */
	for (size_t i = cut;
	     i-- && bounds[i].at_ns + shift_at(corners, bounds[i].at_ns) > level_ns;) {
		if (!bounds[i].is_upper)
			level_ns = greater(level_ns, bounds[i].at_ns + bounds[i].shift_ns);
	}
	while (corners->count > 1 && corrected_ns(corners->items[corners->count - 1]) > level_ns)
		dropped = &corners->items[--corners->count];
	left = corner_at_level(corners->items[corners->count - 1], dropped, level_ns);
	if (left.at_ns >= next->at_ns)
		left = (struct corner){ next->at_ns - 1, last.shift_ns };
	if (left.at_ns < corners->items[corners->count - 1].at_ns)
		corners->count--;
	*LIST_ADD(corners) = left;
	while (next < end && corrected_ns(*next) < level_ns)
		next++;
	if (next > after->items)
		*LIST_ADD(corners) = corner_at_level(next[-1], next < end ? next : NULL, level_ns);
	for (; next < end; next++)
		*LIST_ADD(corners) = *next;
}

/* Rounding aside, this only fails where a standstill had no room. */
static bool holds(const corner_list *corners, const struct bound *bounds, size_t count)
{
	for (size_t i = 1; i < corners->count; i++) {
		if (corners->items[i].at_ns < corners->items[i - 1].at_ns)
			return false;
	}
	for (size_t i = 0; i < count; i++) {
		double shift_ns = shift_at(corners, bounds[i].at_ns);

		if (!(fabs(window_clamp(bound_window(&bounds[i]), shift_ns) - shift_ns) <=
		      ROUNDING_NS))
			return false;
	}
	return true;
}

/* What a fit shows of how its clock behaves. */
struct behaviour {
	double steepest, largest_jump_ns;
	bool may_jump;
};

static double steepest_of(const corner_list *corners)
{
	double steepest = 0;

	for (size_t i = 1; i < corners->count; i++) {
		const struct corner *corner = &corners->items[i];
		double run_ns = corner->at_ns - corner[-1].at_ns;

		if (run_ns > 0)
			steepest = greater(steepest,
					   fabs(corner->shift_ns - corner[-1].shift_ns) / run_ns);
	}
	return steepest;
}

static void fit_between_jumps(struct correction *correction, const struct bound *bounds,
			      size_t count, const jump_list *jumps, double rate,
			      enum clock_kind kind, struct behaviour *behaviour)
{
	corner_list *corners = &correction->corners, part = { 0 };

	correction->jumps = jumps->count;
	for (size_t i = 0, first = 0; i <= jumps->count; i++) {
		size_t end = i < jumps->count ? jumps->items[i].chosen : count;
		corner_list *into = i ? &part : corners;

		part.count = 0;
		pieces_fit(bounds + first, end - first, rate, kind == DEVICE_CLOCK, into);
		correction->pieces += into->count - 1;
		behaviour->steepest = greater(behaviour->steepest, steepest_of(into));
		if (i) {
			double size_ns =
				part.items->shift_ns - corners->items[corners->count - 1].shift_ns;

			behaviour->largest_jump_ns =
				greater(behaviour->largest_jump_ns, fabs(size_ns));
			join_at_jump(corners, &part, bounds, first);
		}
		first = end;
	}
	free(part.items);
}

/* How far the bounds let the true shift stray from the fitted one on one side, at any event. */
static double room_ns(const corner_list *corners, const struct bound *bounds, size_t count,
		      double rate, bool above)
{
	float *from_before = must_resize(NULL, count, sizeof(*from_before));
	double most_ns = 0;

	for (int pass = 0; pass < 2; pass++) {
		double reach_ns = INFINITY;

		for (size_t step = 0; step < count; step++) {
			size_t i = pass ? count - 1 - step : step;
			double gap_ns =
				step ? fabs(bounds[i].at_ns - bounds[pass ? i + 1 : i - 1].at_ns) :
				       0;

			reach_ns += rate * gap_ns;
			if (bounds[i].is_upper == above)
				reach_ns =
					lesser(reach_ns, fabs(bounds[i].shift_ns -
							      shift_at(corners, bounds[i].at_ns)));
			if (!pass) {
				from_before[i] = (float)reach_ns;
				continue;
			}
			/* Work may also end between two bounds. */
			gap_ns = i ? bounds[i].at_ns - bounds[i - 1].at_ns - bounds[i].idle_ns : 0;
			most_ns = greater(most_ns, lesser(reach_ns, from_before[i]) +
							   rate * greater(gap_ns, 0));
		}
	}
	free(from_before);
	return most_ns;
}

static void judge(struct correction *correction, const struct bound *bounds, size_t count,
		  enum clock_kind kind, const struct behaviour *behaviour)
{
	double rate = RATE_ALLOWANCE + behaviour->steepest;
	struct window error = OPEN_WINDOW;

	if (count) {
		error.least_ns = -room_ns(&correction->corners, bounds, count, rate, false);
		error.most_ns = room_ns(&correction->corners, bounds, count, rate, true);
	}
	correction->steady_error = correction->error = correction->worst_error = error;
	if (count == 0 || kind != DEVICE_CLOCK)
		return;
	if (behaviour->may_jump || bounds[count - 1].at_ns - bounds->at_ns > ANCHOR_PERIOD_NS) {
		/* A jump's place is not known exactly, and one that fits in the window does not
		 * show. */
		double unseen_ns = lesser(window_width(error), MAX_UNSEEN_JUMP_NS);

		correction->error =
			window_widen(error, greater(behaviour->largest_jump_ns, unseen_ns));
		correction->worst_error = correction->error;
	} else {
		correction->worst_error = window_widen(error, MAX_UNSEEN_JUMP_NS);
	}
}

void correction_judge(struct correction *correction, const struct bound *bounds, size_t count,
		      enum clock_kind kind)
{
	judge(correction, bounds, count, kind,
	      &(struct behaviour){ .steepest = steepest_of(&correction->corners) });
}

bool correction_fit(struct correction *correction, const struct bound *bounds, size_t count,
		    enum clock_kind kind, struct conflict *conflict)
{
	struct behaviour chosen = { 0 };
	double least_cost = INFINITY;
	bool may_jump = false;

	for (size_t i = 0; i < ARRAY_SIZE(attempts) && least_cost > 1; i++) {
		struct correction tried = { .origin_ns = correction->origin_ns };
		struct behaviour behaviour = { 0 };
		jump_list jumps = { 0 };
		bool fits = jumps_find(bounds, count, attempts[i].jump_rate, &jumps, conflict) &&
			    (kind == DEVICE_CLOCK || jumps.count == 0);
		double cost;

		if (fits)
			fit_between_jumps(&tried, bounds, count, &jumps, attempts[i].rate, kind,
					  &behaviour);
		may_jump |= fits && jumps.count;
		/* A piece at the limit may have wanted to be steeper. */
		cost = (double)tried.pieces +
		       (behaviour.steepest > 0.99 * attempts[i].rate ? 0.5 : 0);
		if (fits && cost < least_cost && holds(&tried.corners, bounds, count)) {
			correction->corners.count = 0;
			LIST_EACH(corner, &tried.corners)
				*LIST_ADD(&correction->corners) = *corner;
			correction->pieces = tried.pieces;
			correction->jumps = tried.jumps;
			chosen = behaviour;
			least_cost = cost;
		}
		free(tried.corners.items);
		free(jumps.items);
	}
	if (isinf(least_cost))
		return false;
	chosen.may_jump = may_jump;
	judge(correction, bounds, count, kind, &chosen);
	return true;
}
