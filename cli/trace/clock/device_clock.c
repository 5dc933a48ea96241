#include "device_clock.h"

#include "cli/trace/solver/lines.h"

static int64_t origin_of(const struct device *device)
{
	if (device->works.count)
		return device->works.items->start_ns;
	return device->deadlines.count ? device->deadlines.items->work_end_ns : 0;
}

static double upper_shift_ns(const struct deadline *deadline)
{
	return (double)(deadline->returned_ns - deadline->work_end_ns) + deadline->slack_ns;
}

struct verdict device_verdict(const struct device *device)
{
	struct verdict verdict = { .waits = device->deadlines.count,
				   .least_shift_ns = UNKNOWN_EARLY,
				   .most_shift_ns = UNKNOWN_LATE };
	int64_t origin_ns = origin_of(device);
	struct lines lines = { 0 };

	LIST_EACH(work, &device->works) {
		int64_t shift_ns;

		if (work->caused_ns == UNKNOWN_EARLY)
			continue;
		shift_ns = work->caused_ns - work->start_ns;
		verdict.launches++;
		verdict.early_launches += shift_ns > 0;
		verdict.worst_early_ns = MAX(verdict.worst_early_ns, shift_ns);
		shift_ns -= device->is_coarse ? NS_PER_US : 0;
		verdict.least_shift_ns = MAX(verdict.least_shift_ns, shift_ns);
		lines_add(&lines, (double)(work->start_ns - origin_ns),
			  (struct window){ (double)shift_ns, INFINITY });
	}
	LIST_EACH(deadline, &device->deadlines) {
		int64_t shift_ns = deadline->returned_ns - deadline->work_end_ns;

		verdict.late_waits += shift_ns < -deadline->slack_ns;
		verdict.worst_late_ns = MAX(verdict.worst_late_ns, -shift_ns);
		verdict.most_shift_ns = MIN(verdict.most_shift_ns, shift_ns + deadline->slack_ns);
		lines_add(&lines, (double)(deadline->work_end_ns - origin_ns),
			  (struct window){ -INFINITY, upper_shift_ns(deadline) });
	}
	verdict.fits_line =
		lines_slopes(&lines, MAX_DRIFT, &verdict.least_drift, &verdict.most_drift);
	lines_clear(&lines);
	return verdict;
}

/* Work is an overlap if it was launched after a wait returned, for work that seems to end later. */
static void find_overlaps(struct device_clock *clock, const struct device *device)
{
	const __typeof__(device->deadlines) *deadlines = &device->deadlines;
	int64_t *first_return_ns = must_resize(NULL, deadlines->count + 1, sizeof(int64_t));
	size_t next = 0, i;

	first_return_ns[deadlines->count] = UNKNOWN_LATE;
	for (i = deadlines->count; i--;)
		first_return_ns[i] = MIN(first_return_ns[i + 1], deadlines->items[i].returned_ns);
	LIST_EACH(work, &device->works) {
		while (next < deadlines->count &&
		       deadlines->items[next].work_end_ns < work->start_ns)
			next++;
		if (first_return_ns[next] >= work->caused_ns)
			continue;
		LIST_SEARCH(i, deadlines, first_return_ns[i] < work->caused_ns);
		if (deadlines->items[i - 1].work_end_ns - work->start_ns >=
		    deadlines->items[i - 1].slack_ns)
			*LIST_ADD(&clock->overlaps) =
				(struct overlap){ work->start_ns, work->track,
						  deadlines->items[i - 1].work_end_ns + 1 };
	}
	free(first_return_ns);
}

/* Where on the correction the event that starts there is placed, at the earliest. */
static int64_t place_of(const struct device_clock *clock, uint32_t track, int64_t start_ns)
{
	const struct overlap *items = clock->overlaps.items;
	size_t i;

	LIST_SEARCH(i, &clock->overlaps,
		    items[i].start_ns < start_ns ||
			    (items[i].start_ns == start_ns && items[i].track < track));
	if (i < clock->overlaps.count && items[i].start_ns == start_ns && items[i].track == track)
		return items[i].after_ns;
	return start_ns;
}

static struct bound lower_bound(const struct device_clock *clock, const struct work *work)
{
	int64_t at_ns = place_of(clock, work->track, work->start_ns);

	return (struct bound){ .at_ns = (double)(at_ns - clock->correction.origin_ns),
			       .shift_ns = work->caused_ns == UNKNOWN_EARLY ?
						   -INFINITY :
						   (double)(work->caused_ns - work->start_ns) };
}

static struct bound upper_bound(const struct device_clock *clock, const struct deadline *deadline)
{
	int64_t at_ns = place_of(clock, deadline->track, deadline->work_start_ns);

	at_ns = MAX(at_ns, deadline->work_end_ns);
	return (struct bound){ .at_ns = (double)(at_ns - clock->correction.origin_ns),
			       .shift_ns = upper_shift_ns(deadline),
			       .is_upper = true };
}

/* All but the overlaps are in order already, so those are sorted apart and merged in. */
static void gather_bounds(const struct device_clock *clock, const struct device *device,
			  bound_list *bounds)
{
	int64_t origin_ns = clock->correction.origin_ns, busy_ns = origin_ns;
	bound_list others = { 0 };
	size_t next = 0;

	LIST_EACH(deadline, &device->deadlines)
		*LIST_ADD(&others) = upper_bound(clock, deadline);
	LIST_EACH(work, &device->works) {
		if (place_of(clock, work->track, work->start_ns) != work->start_ns)
			*LIST_ADD(&others) = lower_bound(clock, work);
	}
	LIST_SORT(&others, compare_bounds);
	LIST_EACH(work, &device->works) {
		struct bound bound = lower_bound(clock, work);

		if (bound.at_ns != (double)(work->start_ns - origin_ns))
			continue;
		for (; next < others.count && others.items[next].at_ns <= bound.at_ns; next++)
			*LIST_ADD(bounds) = others.items[next];
		bound.idle_ns = (float)MAX(work->start_ns - busy_ns, 0);
		busy_ns = MAX(busy_ns, work->end_ns);
		*LIST_ADD(bounds) = bound;
	}
	for (; next < others.count; next++)
		*LIST_ADD(bounds) = others.items[next];
	if (bounds->count && (double)(busy_ns - origin_ns) > bounds->items[bounds->count - 1].at_ns)
		*LIST_ADD(bounds) =
			(struct bound){ (double)(busy_ns - origin_ns), -INFINITY, 0, false };
	free(others.items);
}

static bool is_same(struct bound a, const struct bound *b)
{
	return a.at_ns == b->at_ns && a.shift_ns == b->shift_ns;
}

static void note_conflict(struct device_clock *clock, const struct device *device,
			  const struct bound *lower, const struct bound *upper)
{
	clock->has_conflict = true;
	LIST_EACH(work, &device->works) {
		if (is_same(lower_bound(clock, work), lower))
			clock->early = *work;
	}
	LIST_EACH(deadline, &device->deadlines) {
		if (is_same(upper_bound(clock, deadline), upper))
			clock->late = *deadline;
	}
	clock->overlaps.count = 0;
	clock->correction.steady_error = clock->correction.error = clock->correction.worst_error =
		OPEN_WINDOW;
}

void device_clock_fit(struct device_clock *clock, const struct device *device)
{
	struct correction *correction = &clock->correction;
	struct conflict conflict = { 0 };
	bound_list bounds = { 0 };
	double rounding_ns = device->is_coarse ? NS_PER_US : 0;

	*clock = (struct device_clock){ .verdict = device_verdict(device),
					.correction.origin_ns = origin_of(device) };
	if (verdict_is_faulty(&clock->verdict))
		find_overlaps(clock, device);
	gather_bounds(clock, device, &bounds);
	if (!verdict_is_faulty(&clock->verdict) || bounds.count == 0)
		correction_judge(correction, bounds.items, bounds.count, DEVICE_CLOCK);
	else if (!correction_fit(correction, bounds.items, bounds.count, DEVICE_CLOCK, &conflict))
		note_conflict(clock, device, &bounds.items[conflict.lower],
			      &bounds.items[conflict.upper]);
	correction->steady_error = window_widen(correction->steady_error, rounding_ns);
	correction->error = window_widen(correction->error, rounding_ns);
	correction->worst_error = window_widen(correction->worst_error, rounding_ns);
	free(bounds.items);
}

void device_clock_clear(struct device_clock *clock)
{
	correction_clear(&clock->correction);
	free(clock->overlaps.items);
}

void device_clock_correct(const struct device_clock *clock, uint32_t track, int64_t *start_ns,
			  int64_t *end_ns)
{
	int64_t at_ns = place_of(clock, track, *start_ns);

	*end_ns += correction_shift(&clock->correction, MAX(at_ns, *end_ns));
	*start_ns += correction_shift(&clock->correction, at_ns);
	*end_ns = MAX(*end_ns, *start_ns);
}
