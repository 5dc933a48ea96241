/* A timeline as it stood at one moment, so that all the answers of one call agree. */
#pragma once

#include <errno.h>

#include "timeline.h"
#include "lib/base/util.h"

struct view {
	struct timeline *timeline;
	const struct page *page;
	uint64_t revision;
	uint64_t history_tag;
	uint64_t oldest;
	uint64_t ring_first;
	uint64_t end;
	bool withheld;
	int knot_cache_error; /* kept, so that a batch does not wait for a dead daemon at each
			       * element
			       */
	uint64_t hint; /* where the last search ended */
	struct knot newest; /* all zero if there is none */
};

/* The knots from @first to @last, of one epoch and with no step of CLOCK_REALTIME. */
struct stretch {
	uint64_t first_position;
	uint64_t last_position;
	struct knot last;
};

/* For view_search(), beside the four clocks. */
#define KEY_TICKS (-1)
#define EPOCH_ANY 0

int view_open(struct timeline *timeline, struct view *out);
int view_get(struct view *view, uint64_t position, struct knot *out);

/* Asks the source for history that the page does not hold. */
static inline int view_fetch(const struct view *view, struct wire_call *call)
{
	struct timeline *timeline = view->timeline;
	int r = timeline->source->backend->call(timeline->ts, call);
	const struct page *page;

	if (r != 0 || !timeline->source->follow_new_page)
		return r;
	/* If the page was deleted, the answer may have come from a daemon with another history. */
	timeline->source->follow_new_page(timeline);
	page = timeline->page;
	return page == view->page || page->history_tag == view->history_tag ? 0 : -ENODATA;
}

static inline bool view_is_live(const struct view *view)
{
	return view->timeline->source->is_live;
}

/* The epoch that the counter is in, which has no knot yet if none was made in this boot. */
static inline uint32_t view_present_epoch(const struct view *view)
{
	return view->newest.epoch +
	       (view->end <= view->page->boot_start || (view->newest.flags & KNOT_FILLER));
}

/* CLOCK_REALTIME has shown no time twice from here on, so such times can be searched for among all
 * knots. INT64_MAX if that is not known. */
int64_t view_unrepeated_ns(struct view *view);

/*
 * Finds the first position from @first to @last whose knot is not before (@epoch, @value), or
 * @last + 1. @value is ticks, or nanoseconds on the clock @key; with EPOCH_ANY it alone counts.
 * Older knots than the answer needs are not fetched if the page holds it.
 */
int view_search(struct view *view, uint64_t first, uint64_t last, int key, uint32_t epoch,
		uint64_t value, uint64_t *position);

/* The knots on either side of some ticks; NULL where there is none. */
struct neighbours {
	const struct knot *before;
	const struct knot *after;
	uint64_t position; /* of @after */
	bool are_in_page;
	struct knot copies[2];
};

/* The view must have knots. Whatever is made from the result needs view_kept_neighbours(). */
int view_find_neighbours(struct view *view, uint32_t epoch, uint64_t ticks, struct neighbours *out);

/* False if the writer came round to them meanwhile. The next search then avoids the page. */
static inline bool view_kept_neighbours(struct view *view, const struct neighbours *neighbours)
{
	if (LIKELY(!neighbours->are_in_page ||
		   page_slot_intact(view->page, neighbours->position - 1)))
		return true;
	view->ring_first = neighbours->position;
	return false;
}

/* The stretch that ends just before @end, skipping lost knots. Returns 1, or 0 if there is none. */
int view_stretch_before(struct view *view, uint64_t end, struct stretch *out);

/* What to add to CLOCK_MONOTONIC at one knot for it to run on into the boot of a later one. */
int view_boot_shift(struct view *view, uint64_t position, uint64_t later_position,
		    int128_t *shift_ns);

/* Data from outside may claim any width. */
static inline unsigned int knot_bits(const struct knot *knot)
{
	return CLAMP(knot->bits, 1u, 64u);
}

static inline double knot_wrap_ns(const struct knot *knot)
{
	return (double)counter_mask(knot_bits(knot)) * slope_to_double(knot->raw_slope);
}

/* The knot's time in the initial time namespace. */
static inline int64_t knot_time_ns(const struct knot *knot, int clock)
{
	switch (clock) {
	case CLOCK_MONOTONIC:
		return knot->monotonic_ns;
	case CLOCK_MONOTONIC_RAW:
		return knot->raw_ns;
	case CLOCK_BOOTTIME:
		return knot->boottime_ns;
	default:
		return knot->realtime_ns;
	}
}

/* What this process's time namespace adds to a clock. */
static inline int64_t view_namespace_offset_ns(const struct view *view, int clock)
{
	const struct time_offsets *offsets = &view->timeline->source->time_offsets;

	if (clock == CLOCK_REALTIME)
		return 0;
	return clock == CLOCK_BOOTTIME ? offsets->boottime_ns : offsets->monotonic_ns;
}

/* For a live view, to within some milliseconds. INT64_MAX if the knot is from another boot. */
static inline int64_t view_newest_age_ns(const struct view *view)
{
	if (view->newest.boot_tag != view->page->boot_tag)
		return INT64_MAX;
	return clock_ns(CLOCK_MONOTONIC_COARSE) - view_namespace_offset_ns(view, CLOCK_MONOTONIC) -
	       view->newest.monotonic_ns;
}
