#include "view.h"

#include <errno.h>

#include "knot_cache.h"

int view_open(struct timeline *timeline, struct view *out)
{
	const struct page *page = atomic_load_explicit(&timeline->page, memory_order_acquire);

	out->timeline = timeline;
	out->page = page;
	/* The writer's order reversed: nothing read here is older than what was read before it. */
	out->revision = atomic_load_explicit(&page->revision, memory_order_acquire);
	out->history_tag = atomic_load_explicit(&page->history_tag, memory_order_acquire);
	out->withheld = atomic_load_explicit(&page->withheld, memory_order_acquire);
	out->end = atomic_load_explicit(&page->end, memory_order_acquire);
	out->ring_first = page_ring_first(page, out->end);
	out->oldest = atomic_load_explicit(&page->oldest, memory_order_relaxed);
	out->oldest = MIN(out->oldest, out->end);
	out->ring_first = MAX(out->ring_first, out->oldest);
	out->knot_cache_error = 0;
	out->hint = 0;
	if (out->end > out->oldest)
		return view_get(out, out->end - 1, &out->newest);
	out->newest = (struct knot){ 0 };
	return 0;
}

int view_get(struct view *view, uint64_t position, struct knot *out)
{
	if (position >= view->ring_first && position < view->end) {
		*out = *page_slot(view->page, position);
		if (LIKELY(page_slot_intact(view->page, position)))
			return 0;
	}
	if (!view->knot_cache_error)
		view->knot_cache_error = knot_cache_get(view, position, out);
	return view->knot_cache_error;
}

struct search_point {
	uint64_t position;
	uint64_t value; /* times are offset by 2^63, so that they order as ticks do */
	uint32_t epoch;
};

/* The answer lies after @low and at or before @high. */
struct search {
	struct view *view;
	int key;
	struct search_point target, low, high;
	bool has_low;
};

static uint64_t orderable(int key, uint64_t value)
{
	return key == KEY_TICKS ? value : value ^ (UINT64_C(1) << 63);
}

static inline int probe(struct search *search, uint64_t position)
{
	struct search_point point = { .position = position };
	struct knot knot;
	int r = view_get(search->view, position, &knot);

	if (r != 0)
		return r;
	point.epoch = search->target.epoch == EPOCH_ANY && search->key != KEY_TICKS ? EPOCH_ANY :
										      knot.epoch;
	point.value = orderable(search->key, search->key == KEY_TICKS ?
						     knot.ticks :
						     (uint64_t)knot_time_ns(&knot, search->key));
	if (point.epoch < search->target.epoch ||
	    (point.epoch == search->target.epoch && point.value < search->target.value)) {
		search->low = point;
		search->has_low = true;
	} else {
		search->high = point;
	}
	return 0;
}

static bool is_open(const struct search *search, uint64_t first, uint64_t position)
{
	return position < search->high.position &&
	       (search->has_low ? position > search->low.position : position >= first);
}

/* Knots are evenly spaced for the most part, so proportion usually lands on the answer. */
static uint64_t guess(const struct search *search, bool by_proportion)
{
	const struct search_point *low = &search->low, *high = &search->high;
	uint64_t distance = high->position - low->position;
	double share = 0.5;

	if (by_proportion && low->epoch == high->epoch)
		share = (double)(search->target.value - low->value) /
			(double)(high->value - low->value);
	return low->position + CLAMP((uint64_t)(share * (double)distance), 1, distance - 1);
}

/* Probes a position, and then the neighbour that would close the search. */
static int probe_around(struct search *search, uint64_t first, uint64_t position)
{
	int r = is_open(search, first, position) ? probe(search, position) : 0;

	position += search->high.position == position ? UINT64_MAX : 1;
	return r == 0 && is_open(search, first, position) ? probe(search, position) : r;
}

int view_search(struct view *view, uint64_t first, uint64_t last, int key, uint32_t epoch,
		uint64_t value, uint64_t *position)
{
	struct search search = {
		.view = view,
		.key = key,
		.target = { .value = orderable(key, value), .epoch = epoch },
		.high = { .position = last + 1 },
	};
	bool by_proportion = true;
	int r = probe(&search, last);

	/* Sorted ticks go on where they left off; recent ones are near the end, or in the page. */
	if (r == 0 && view->hint && is_open(&search, first, view->hint))
		r = probe_around(&search, first, view->hint);
	if (r == 0 && !search.has_low && is_open(&search, first, view->ring_first))
		r = probe(&search, view->ring_first);
	if (r == 0 && !search.has_low && is_open(&search, first, first))
		r = probe(&search, first);

	while (r == 0 && search.has_low && search.high.position - search.low.position > 1) {
		uint64_t distance = search.high.position - search.low.position;

		r = probe_around(&search, first, guess(&search, by_proportion));
		by_proportion =
			!by_proportion || search.high.position - search.low.position < distance / 2;
	}
	if (r == 0)
		*position = view->hint = search.high.position;
	return r;
}

static _Atomic uint32_t *hint_for(const struct view *view, uint64_t ticks)
{
	uint64_t slope = view->newest.raw_slope;
	int log_ns_per_tick =
		slope_shift(slope) ? (int)slope_shift(slope) : -__builtin_clzll(slope | 1);

	return &view->timeline->position_hints[(ticks >> CLAMP(30 - log_ns_per_tick, 0, 63)) %
					       POSITION_HINTS];
}

/* The usual case, with no search and no copy: the knots are in the page, where they last were. */
static bool find_by_hint(const struct view *view, uint32_t hint, uint32_t epoch, uint64_t ticks,
			 struct neighbours *out)
{
	uint64_t position = view->end - (uint32_t)((uint32_t)view->end - hint);

	if (position <= view->ring_first + 1 || position >= view->end)
		return false;
	position += page_slot(view->page, position)->ticks < ticks;
	position -= page_slot(view->page, position - 1)->ticks >= ticks;
	out->before = page_slot(view->page, position - 1);
	out->after = page_slot(view->page, position);
	out->position = position;
	return position < view->end && out->before->epoch == epoch && out->after->epoch == epoch &&
	       out->before->ticks < ticks && ticks <= out->after->ticks;
}

int view_find_neighbours(struct view *view, uint32_t epoch, uint64_t ticks, struct neighbours *out)
{
	_Atomic uint32_t *hint = hint_for(view, ticks);
	uint32_t hinted = atomic_load_explicit(hint, memory_order_relaxed);
	int r = 0;

	out->are_in_page = find_by_hint(view, hinted, epoch, ticks, out);
	if (LIKELY(out->are_in_page)) {
		view->hint = out->position;
		return 0;
	}
	if (epoch == view->newest.epoch && ticks > view->newest.ticks) {
		out->before = &view->newest;
		out->after = NULL;
		return 0;
	}

	r = view_search(view, view->oldest, view->end - 1, KEY_TICKS, epoch, ticks, &out->position);
	if (r != 0)
		return r;
	if (hinted != (uint32_t)out->position && out->position > view->ring_first)
		atomic_store_explicit(hint, (uint32_t)out->position, memory_order_relaxed);
	out->before = out->position > view->oldest ? &out->copies[0] : NULL;
	out->after = out->position < view->end ? &out->copies[1] : NULL;
	if (out->before)
		r = view_get(view, out->position - 1, &out->copies[0]);
	return r == 0 && out->after ? view_get(view, out->position, &out->copies[1]) : r;
}

int view_stretch_before(struct view *view, uint64_t end, struct stretch *out)
{
	while (end > view->oldest) {
		int r = view_get(view, --end, &out->last);

		if (r < 0)
			return r;
		if (out->last.flags & KNOT_FILLER) {
			end -= MIN(out->last.stretch_offset, end - view->oldest);
			continue;
		}
		out->last_position = end;
		out->first_position = end - MIN(out->last.stretch_offset, end - view->oldest);
		return 1;
	}
	return 0;
}

int view_boot_shift(struct view *view, uint64_t position, uint64_t later_position,
		    int128_t *shift_ns)
{
	struct stretch stretch;
	int r = view_stretch_before(view, later_position + 1, &stretch);

	for (*shift_ns = 0; r > 0 && stretch.first_position > position;) {
		struct knot first;

		r = view_get(view, stretch.first_position, &first);
		if (r == 0 && (r = view_stretch_before(view, stretch.first_position, &stretch)) > 0)
			*shift_ns += knot_boot_shift_ns(&stretch.last, &first);
	}
	return MIN(r, 0);
}

static int64_t find_unrepeated_ns(struct view *view)
{
	struct stretch stretch = { .first_position = view->end };
	struct epoch_record record = { 0 };
	struct knot later = { 0 };
	uint64_t later_position = view->end;
	int r;

	while ((r = view_stretch_before(view, later_position, &stretch)) > 0) {
		/* Fillers, which were skipped, may have any time. */
		if (stretch.last_position + 1 != later_position)
			record.repeated_ns = MAX(record.repeated_ns,
						 MAX(stretch.last.realtime_ns, later.realtime_ns));
		if (later_position < view->end)
			epoch_record_note_step(&record, &stretch.last, &later);
		later_position = stretch.first_position;
		r = view_get(view, later_position, &later);
		if (r < 0)
			break;
	}
	return r < 0 || record.repeated_ns == INT64_MAX ? INT64_MAX : record.repeated_ns + 1;
}

int64_t view_unrepeated_ns(struct view *view)
{
	struct epoch_record record;

	if (view_is_live(view))
		return page_read_epoch(view->page, view->newest.epoch, &record) &&
				       !(record.flags & EPOCH_PARTIAL) ?
			       record.repeated_ns + 1 :
			       INT64_MAX;
	if (!view->timeline->unrepeated_ns)
		view->timeline->unrepeated_ns = find_unrepeated_ns(view);
	return view->timeline->unrepeated_ns;
}
