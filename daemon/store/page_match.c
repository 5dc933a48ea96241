/*
 * A page carries a store on if it holds the store's newest knot, or, where its ring does not reach
 * back that far, if that knot can have come before all of its own. A shared lineage proves neither:
 * copies of a store, and stores that were filled from one page, keep it when they part.
 */
#include "page_match.h"

#include "epochs.h"

static bool read_stored(struct store *store, const struct stored_device *stored, uint64_t position,
			struct knot *out)
{
	uint64_t found = position;

	return store_read_knots_of(store, stored->id, &found, out, 1) && found == position;
}

static bool read_held(const struct page *page, uint64_t position, struct knot *out)
{
	uint64_t end = page->end;

	if (position < page_ring_first(page, end) || position >= end)
		return false;
	*out = *page_slot(page, position);
	return page_slot_intact(page, position);
}

/* Gives the newest if all are void, and returns its position. */
static uint64_t read_first_sound(const struct page *page, struct knot *out)
{
	uint64_t position = page_ring_first(page, page->end);

	*out = (struct knot){ 0 };
	while ((!read_held(page, position, out) || (out->flags & TIMESYNC_KNOT_VOID)) &&
	       position + 1 < page->end)
		position++;
	return position;
}

/* Flags are left out, as only one of the two may know yet that it proved false. */
static bool is_same_knot(const struct knot *a, const struct knot *b)
{
	return a->epoch == b->epoch && a->ticks == b->ticks && a->raw_ns == b->raw_ns &&
	       a->boot_tag == b->boot_tag;
}

static bool knot_precedes(const struct knot *knot, const struct knot *later, bool are_neighbours,
			  uint32_t boot_tag)
{
	struct knot linked = *later;

	if (knot->epoch > later->epoch)
		return false;
	/* The ticks and times of a void knot or a filler prove nothing. */
	if ((knot->flags | later->flags) & TIMESYNC_KNOT_VOID)
		return true;
	/* Earlier boots have no order that can be trusted, but all come before this one. */
	if (knot->boot_tag == later->boot_tag ? knot->raw_ns >= later->raw_ns :
						knot->boot_tag == boot_tag)
		return false;
	if (knot->epoch < later->epoch)
		return true;
	/* With no position missing between them, nothing would stop the line from being used. */
	knot_link(&linked, knot);
	return knot->ticks < later->ticks &&
	       (!are_neighbours || linked.arrival_slope == later->arrival_slope);
}

/* Else a stamp from the store's epochs would seem to fit only the page's. */
static bool allows_for(const struct page *page, const struct knot *knot,
		       const struct epoch_record *record)
{
	struct epoch_record own;
	struct knot newest;

	if (!read_held(page, page->end - 1, &newest) || newest.epoch == knot->epoch ||
	    (newest.flags & KNOT_FILLER) || !page_read_epoch(page, newest.epoch, &own) ||
	    (own.flags & EPOCH_PARTIAL))
		return true;
	return own.earlier.ticks >= record->earlier.ticks &&
	       (own.earlier.ticks > knot->ticks || (knot->flags & TIMESYNC_KNOT_VOID));
}

/* Whether the epoch of the store's newest knot is one of the page's past. */
static bool shares_epoch(struct store *store, const struct stored_device *stored,
			 const struct knot *newest, const struct page *page)
{
	const struct wire_device *device = &stored->device;
	struct epoch_record record = { .first_ns = INT64_MIN }, own;

	store_read_epochs(store, device->info.name, newest->epoch, &record, 1);
	if (record.first_ns != INT64_MIN && page_read_epoch(page, newest->epoch, &own))
		return own.first_ns == record.first_ns;
	/* A lineage that began with the store out of reach left room for it. */
	return (stored->lineage == page->lineage || (device->end_position <= page->first_position &&
						     newest->epoch < page->first_epoch)) &&
	       allows_for(page, newest, &record);
}

static bool carries_on(struct store *store, const struct stored_device *stored,
		       const struct page *page)
{
	uint64_t end = stored->device.end_position, first;
	struct knot newest, own;

	if (!end)
		return true;
	if (end > page->end || !read_stored(store, stored, end - 1, &newest))
		return false;
	if (read_held(page, end - 1, &own))
		return is_same_knot(&newest, &own);
	first = read_first_sound(page, &own);
	return knot_precedes(&newest, &own, first == end, page->boot_tag) &&
	       shares_epoch(store, stored, &newest, page);
}

static bool is_behind(struct store *store, const struct stored_device *stored,
		      const struct page *page)
{
	uint64_t end = page->end;
	struct knot own, knot;

	return !end || (read_held(page, end - 1, &own) &&
			read_stored(store, stored, end - 1, &knot) && is_same_knot(&knot, &own));
}

enum page_match store_match_page(struct store *store, const struct stored_device *stored,
				 const struct page *page)
{
	enum page_match match = PAGE_CARRIES_ON;

	if (!carries_on(store, stored, page))
		match = is_behind(store, stored, page) ? PAGE_IS_BEHIND : PAGE_DIFFERS;
	return store->error ? PAGE_CARRIES_ON : match;
}

bool store_has_other_history(struct store *store, const char *name, const struct page *page,
			     struct stored_device *out)
{
	return store_find_device(store, name, out) &&
	       store_match_page(store, out, page) != PAGE_CARRIES_ON;
}
