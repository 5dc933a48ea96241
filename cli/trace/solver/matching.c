#include "matching.h"

/* Two poor crystals, each off in its own direction. */
#define HOST_DRIFT (200 * PPM)
/* Fewer collectives than this can fit by chance. */
#define MIN_MEETINGS 3
/* NCCL's and HCCL's ranks end a collective within about 7 us of each other. */
#define END_SCATTER_NS 10e3

/* A pairing that is being tried. */
struct trial {
	meeting_list *meetings;
	size_t first;
	struct window window;
};

static void restart(struct trial *trial, struct window window)
{
	trial->meetings->count = trial->first;
	trial->window = window;
}

/* Returns whether one shift, drifting slowly, still fits all. */
static bool add_pair(struct trial *trial, const struct part *own, const struct part *other)
{
	struct meeting meeting = { own->start_ns, own->end_ns, other->start_ns, other->end_ns };
	meeting_list *meetings = trial->meetings;
	double elapsed_ns =
		meetings->count == trial->first ?
			0 :
			(double)(own->end_ns - meetings->items[meetings->count - 1].start_ns);

	trial->window = window_meet(window_widen(trial->window, HOST_DRIFT * fabs(elapsed_ns)),
				    meeting_window(&meeting));
	*LIST_ADD(meetings) = meeting;
	return own->signature == other->signature && window_width(trial->window) >= 0;
}

static bool try_sequences(struct trial *trial, const struct series *own, const struct series *other)
{
	for (size_t i = 0, j = 0; i < own->count && j < other->count;) {
		const struct part *a = &own->parts[i], *b = &other->parts[j];

		if (a->sequence < 0 || b->sequence < 0 ||
		    (a->sequence == b->sequence && !add_pair(trial, a, b)))
			return false;
		i += a->sequence <= b->sequence;
		j += b->sequence <= a->sequence;
	}
	return trial->meetings->count > trial->first;
}

/* Pairs own part i with the other's part i + @lead. */
static bool try_order(struct trial *trial, const struct series *own, const struct series *other,
		      ptrdiff_t lead)
{
	for (ptrdiff_t i = MAX(0, -lead);
	     i < (ptrdiff_t)own->count && i + lead < (ptrdiff_t)other->count; i++) {
		if (!add_pair(trial, &own->parts[i], &other->parts[i + lead]))
			return false;
	}
	return true;
}

/* Two groups that do the same work run side by side, but only one group ends it together. */
static bool ends_agree(const struct trial *trial)
{
	const meeting_list *meetings = trial->meetings;
	size_t agreeing = 0;

	for (size_t i = trial->first + 1; i < meetings->count; i++) {
		const struct meeting *now = &meetings->items[i], *before = now - 1;
		double elapsed_ns = (double)(now->end_ns - before->end_ns);

		agreeing += fabs((double)(now->other_end_ns - before->other_end_ns) - elapsed_ns) <=
			    END_SCATTER_NS + HOST_DRIFT / 4 * fabs(elapsed_ns);
	}
	return 4 * agreeing >= 3 * (meetings->count - trial->first - 1);
}

static enum match match_by_order(struct trial *trial, const struct series *own,
				 const struct series *other, struct window allowed)
{
	size_t shorter = MIN(own->count, other->count);
	/* The few at the ends of two series would always fit. */
	ptrdiff_t overlap = (ptrdiff_t)MAX((shorter + 1) / 2, MIN_MEETINGS), found = 0;
	size_t fits = 0;

	if (shorter < MIN_MEETINGS)
		return MATCH_TOO_FEW;
	for (ptrdiff_t lead = overlap - (ptrdiff_t)own->count;
	     lead <= (ptrdiff_t)other->count - overlap && fits < 2; lead++) {
		restart(trial, allowed);
		if (try_order(trial, own, other, lead)) {
			found = lead;
			fits++;
		}
	}
	if (fits != 1)
		return fits ? MATCH_AMBIGUOUS : MATCH_NONE;
	restart(trial, allowed);
	try_order(trial, own, other, found);
	if ((own->may_be_other_group || other->may_be_other_group) && !ends_agree(trial))
		return MATCH_AMBIGUOUS;
	return MATCH_FOUND;
}

enum match matching_find(const struct series *own, const struct series *other, int64_t max_shift_ns,
			 meeting_list *meetings)
{
	const struct window allowed = { -(double)max_shift_ns, (double)max_shift_ns };
	struct trial trial = { meetings, meetings->count, OPEN_WINDOW };
	enum match match;

	/* msprof numbers from the start of each profile, so the numbers need some support. */
	if (try_sequences(&trial, own, other) &&
	    (meetings->count - trial.first >= MIN_MEETINGS ||
	     window_width(window_meet(trial.window, allowed)) >= 0))
		return MATCH_FOUND;
	match = match_by_order(&trial, own, other, allowed);
	if (match != MATCH_FOUND)
		restart(&trial, allowed);
	return match;
}
