#include "meetings.h"

/* A batch is long enough for a median, and short enough to follow a wandering clock. */
#define MIN_BATCH_MEETINGS 8
#define MIN_BATCH_NS 250000000
#define MIN_TOLERANCE_NS 3e3

static int compare_meetings(const void *a, const void *b)
{
	return COMPARE(((const struct meeting *)a)->end_ns, ((const struct meeting *)b)->end_ns);
}

static int compare_reals(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static void add_bound(bound_list *bounds, int64_t at_ns, double shift_ns, bool is_upper)
{
	*LIST_ADD(bounds) = (struct bound){ (double)at_ns, shift_ns, 0, is_upper };
}

/* The median of how far apart the ends lie after @correction, or of how much that changes. */
static double median_ns(const struct correction *correction, const struct meeting *meetings,
			size_t count, bool of_changes)
{
	double *values_ns = must_resize(NULL, count, sizeof(*values_ns)), result_ns;

	for (size_t i = 0; i < count; i++)
		values_ns[i] = (double)(meetings[i].other_end_ns - meetings[i].end_ns) -
			       (double)correction_shift(correction, meetings[i].end_ns);
	for (size_t i = count; of_changes && i--;)
		values_ns[i] = i ? fabs(values_ns[i] - values_ns[i - 1]) : 0;
	qsort(values_ns, count, sizeof(*values_ns), compare_reals);
	result_ns = (values_ns[(count - 1) / 2] + values_ns[count / 2]) / 2;
	free(values_ns);
	return result_ns;
}

/* Bounds that hold the fit near each batch's median. They are as loose as the ends scatter. */
static void add_estimates(bound_list *bounds, int64_t origin_ns, const meeting_list *meetings)
{
	const struct correction none = { 0 };
	const struct meeting *batch = meetings->items, *end = batch + meetings->count;
	double tolerance_ns =
		greater(2 * median_ns(&none, batch, meetings->count, true), MIN_TOLERANCE_NS);

	for (const struct meeting *next = batch + 1; next <= end; next++) {
		if (next == end ||
		    (next - batch >= MIN_BATCH_MEETINGS && end - next >= MIN_BATCH_MEETINGS &&
		     next->end_ns - batch->end_ns >= MIN_BATCH_NS)) {
			int64_t at_ns = batch[(next - batch) / 2].end_ns - origin_ns;
			double shift_ns = median_ns(&none, batch, (size_t)(next - batch), false);

			add_bound(bounds, at_ns, shift_ns - tolerance_ns, false);
			add_bound(bounds, at_ns, shift_ns + tolerance_ns, true);
			batch = next;
		}
	}
}

/* Moves the whole fit to the median of the ends, as far as the proven bounds let it. */
static void centre(struct correction *correction, const meeting_list *meetings,
		   const bound_list *proven)
{
	double move_ns = median_ns(correction, meetings->items, meetings->count, false);
	struct window room = OPEN_WINDOW;

	LIST_EACH(bound, proven) {
		struct bound left = *bound;

		left.shift_ns -= (double)correction_shift(
			correction, correction->origin_ns + (int64_t)bound->at_ns);
		room = window_meet(room, bound_window(&left));
	}
	LIST_EACH(corner, &correction->corners)
		corner->shift_ns += window_clamp(room, move_ns);
}

bool meetings_fit(struct correction *correction, meeting_list *meetings, int64_t first_ns,
		  int64_t last_ns)
{
	bound_list proven = { 0 }, guided = { 0 };
	struct conflict conflict;
	bool fits;

	*correction = (struct correction){ .origin_ns = first_ns };
	LIST_SORT(meetings, compare_meetings);
	add_bound(&proven, 0, -INFINITY, false);
	add_bound(&proven, last_ns - first_ns, -INFINITY, false);
	LIST_EACH(meeting, meetings) {
		struct window window = meeting_window(meeting);

		add_bound(&proven, meeting->end_ns - first_ns, window.least_ns, false);
		add_bound(&proven, meeting->start_ns - first_ns, window.most_ns, true);
	}
	LIST_SORT(&proven, compare_bounds);
	LIST_EACH(bound, &proven)
		*LIST_ADD(&guided) = *bound;
	add_estimates(&guided, first_ns, meetings);
	LIST_SORT(&guided, compare_bounds);
	fits = correction_fit(correction, guided.items, guided.count, HOST_CLOCK, &conflict) ||
	       correction_fit(correction, proven.items, proven.count, HOST_CLOCK, &conflict);
	if (fits) {
		centre(correction, meetings, &proven);
		correction_judge(correction, proven.items, proven.count, HOST_CLOCK);
		/* Bounds that keep the fit from the ends may rest on a wrong pair, beside a lost
		 * one. */
		correction->error = window_widen(
			correction->error,
			fabs(median_ns(correction, meetings->items, meetings->count, false)));
	}
	free(proven.items);
	free(guided.items);
	return fits;
}
