#include "export_layout.h"

#include "cli/io/report.h"

/* Past these, only one lane is tried, in rotation, so that the work stays linear. */
#define LANES_SEARCHED 16u

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Of two with the same ends, the outer one ended, and so was recorded, later. */
static int compare_times(const struct export_slice *a, const struct export_slice *b)
{
	return COMPARE(a->begin_ns, b->begin_ns)     ?:
		       COMPARE(b->end_ns, a->end_ns) ?:
						       COMPARE(b->order, a->order);
}

static int compare_by_track(const void *first, const void *second)
{
	const struct export_slice *a = first, *b = second;

	return COMPARE(a->track->number, b->track->number) ?: compare_times(a, b);
}

struct lanes {
	const struct export_slice **innermost; /* the open slice of each */
	uint32_t count;
	uint32_t rotation;
};

static bool try_lane(struct lanes *lanes, uint32_t lane, struct export_slice *slice)
{
	const struct export_slice **open = &lanes->innermost[lane];

	while (*open && (*open)->end_ns <= slice->begin_ns && (*open)->end_ns < slice->end_ns)
		*open = (*open)->parent;
	if (*open && (*open)->end_ns < slice->end_ns)
		return false;
	slice->lane = lane;
	slice->parent = *open;
	*open = slice;
	return true;
}

static void assign_lane(struct lanes *lanes, struct export_slice *slice)
{
	for (uint32_t lane = 0; lane < MIN(lanes->count, LANES_SEARCHED); lane++)
		if (try_lane(lanes, lane, slice))
			return;
	if (lanes->count > LANES_SEARCHED &&
	    try_lane(lanes, LANES_SEARCHED + lanes->rotation++ % (lanes->count - LANES_SEARCHED),
		     slice))
		return;
	lanes->innermost[lanes->count] = NULL;
	try_lane(lanes, lanes->count++, slice);
}

void export_assign_lanes(struct export_slice *slices, size_t count)
{
	struct lanes lanes = { must_resize(NULL, count + 1, sizeof(const struct export_slice *)), 0,
			       0 };

	if (count)
		qsort(slices, count, sizeof(*slices), compare_by_track);
	for (size_t i = 0; i < count; i++) {
		if (i > 0 && slices[i].track != slices[i - 1].track)
			lanes.count = 0;
		assign_lane(&lanes, &slices[i]);
	}
	free((void *)lanes.innermost);
}

static int compare_by_id(const void *first, const void *second)
{
	const struct export_slice *a = *(const struct export_slice *const *)first;
	const struct export_slice *b = *(const struct export_slice *const *)second;

	return COMPARE(a->id, b->id)						   ?:
		       COMPARE(a->track->device != NULL, b->track->device != NULL) ?:
		       compare_times(a, b);
}

/* @group has one ID, and the host's spans first. */
static size_t pair_group(const struct export_slice *const *group, size_t count,
			 export_arrow_fn *add, void *context)
{
	size_t host_count = 0, too_early = 0;

	while (host_count < count && !group[host_count]->track->device)
		host_count++;
	for (size_t to = host_count, from = 0; host_count && to < count; to++) {
		while (from + 1 < host_count && group[from + 1]->begin_ns <= group[to]->begin_ns)
			from++;
		if (group[from]->begin_ns - group[from]->bound_ns >
		    group[to]->begin_ns + group[to]->bound_ns)
			too_early++;
		else
			add(context, group[from], group[to]);
	}
	return too_early;
}

size_t export_find_arrows(const struct export_slice *slices, size_t count, export_arrow_fn *add,
			  void *context)
{
	const struct export_slice **outermost =
		must_resize(NULL, count + 1, sizeof(const struct export_slice *));
	size_t kept = 0, too_early = 0;

	for (size_t i = 0; i < count; i++) {
		const struct export_slice *slice = &slices[i];

		if (slice->id && slice->kind == TIMESYNC_MARK_SPAN &&
		    (!slice->parent || slice->parent->id != slice->id))
			outermost[kept++] = slice;
	}
	qsort((void *)outermost, kept, sizeof(const struct export_slice *), compare_by_id);
	for (size_t first = 0, end = 0; first < kept; first = end) {
		while (end < kept && outermost[end]->id == outermost[first]->id)
			end++;
		too_early += pair_group(outermost + first, end - first, add, context);
	}
	free((void *)outermost);
	return too_early;
}
