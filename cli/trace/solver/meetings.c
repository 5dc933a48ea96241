#include "meetings.h"

/* A batch is long enough for a median, and short enough to follow a wandering clock. */
#define MIN_BATCH_MEETINGS 8
#define MIN_BATCH_NS 250000000
#define MIN_TOLERANCE_NS 3e3

typedef LIST(struct bound) bound_list;

static int compare_meetings(const void *a, const void *b)
{
	return COMPARE(((const struct meeting *)a)->end_ns, ((const struct meeting *)b)->end_ns);
}

static int compare_reals(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static int compare_bounds(const void *a, const void *b)
{
	return COMPARE(((const struct bound *)a)->at_ns, ((const struct bound *)b)->at_ns);
}

static void add_bound(bound_list *bounds, int64_t at_ns, double shift_ns, bool is_upper)
{
	*LIST_ADD(bounds) = (struct bound){ (double)at_ns, shift_ns, 0, is_upper };
}

/* Two bounds that hold the fit to the middle half of a batch's differences between ends. */
static void add_estimate(bound_list *bounds, int64_t origin_ns, const struct meeting *batch,
			 size_t count)
{
	double *shifts_ns = must_resize(NULL, count, sizeof(*shifts_ns)), median_ns, tolerance_ns;
	int64_t at_ns = batch[count / 2].end_ns - origin_ns;

	for (size_t i = 0; i < count; i++)
		shifts_ns[i] = (double)(batch[i].other_end_ns - batch[i].end_ns);
	qsort(shifts_ns, count, sizeof(*shifts_ns), compare_reals);
	median_ns = (shifts_ns[(count - 1) / 2] + shifts_ns[count / 2]) / 2;
	tolerance_ns = greater(shifts_ns[3 * count / 4] - shifts_ns[count / 4], MIN_TOLERANCE_NS);
	add_bound(bounds, at_ns, median_ns - tolerance_ns, false);
	add_bound(bounds, at_ns, median_ns + tolerance_ns, true);
	free(shifts_ns);
}

static void add_estimates(bound_list *bounds, int64_t origin_ns, const meeting_list *meetings)
{
	const struct meeting *batch = meetings->items, *end = batch + meetings->count;

	for (const struct meeting *next = batch + 1; next <= end; next++) {
		if (next == end ||
		    (next - batch >= MIN_BATCH_MEETINGS && end - next >= MIN_BATCH_MEETINGS &&
		     next->end_ns - batch->end_ns >= MIN_BATCH_NS)) {
			add_estimate(bounds, origin_ns, batch, (size_t)(next - batch));
			batch = next;
		}
	}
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
	if (fits)
		correction_judge(correction, proven.items, proven.count, HOST_CLOCK);
	free(proven.items);
	free(guided.items);
	return fits;
}
