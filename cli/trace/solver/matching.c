#include "matching.h"

/* Two poor crystals, each off in its own direction. */
#define HOST_DRIFT (200 * PPM)
/* Fewer collectives than this can fit by chance. */
#define MIN_MEETINGS 3
/* On average, NCCL's and HCCL's ranks see the same gap between two ends to within this. */
#define END_SCATTER_NS 5e3
/* Ends that scatter more than that still tell this many steps apart, if they agree far better. */
#define MIN_STEPS 8
#define FAR_BETTER 4
#define MAX_GAPS_COMPARED 64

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
	struct meeting meeting = { own->start_ns, own->end_ns, other->start_ns, other->end_ns,
				   own->signature };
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
static bool ends_agree(const struct meeting *meetings, size_t count)
{
	double change_ns = 0, allowed_ns = 0;

	for (const struct meeting *now = meetings + 1; now < meetings + count; now++) {
		double elapsed_ns = (double)(now->end_ns - now[-1].end_ns);

		change_ns += fabs((double)(now->other_end_ns - now[-1].other_end_ns) - elapsed_ns);
		allowed_ns += END_SCATTER_NS + HOST_DRIFT / 4 * fabs(elapsed_ns);
	}
	return count >= MIN_MEETINGS && change_ns <= allowed_ns;
}

/* How much the gaps between ends differ on average from the other rank's, @lag collectives later.
 * Infinite if those are other collectives. */
static double gap_difference_ns(const struct meeting *meetings, size_t count, size_t lag)
{
	size_t gaps = MIN(count - lag - 1, MAX_GAPS_COMPARED);
	double sum_ns = 0;

	for (const struct meeting *own = meetings; own < meetings + gaps; own++) {
		const struct meeting *other = own + lag;

		if (own->signature != other->signature || own[1].signature != other[1].signature)
			return INFINITY;
		sum_ns += fabs((double)(other[1].other_end_ns - other->other_end_ns) -
			       (double)(own[1].end_ns - own->end_ns));
	}
	return gaps ? sum_ns / (double)gaps : INFINITY;
}

/* A job repeats its steps, so a pairing may fit and yet be of two different steps. */
struct support {
	double half_step_ns; /* all of the collectives count as a step if they do not repeat */
	bool is_near; /* it moves the rank by less than that */
	bool ends_agree;
	bool is_singled_out; /* by its ends, from any other step */
};

static struct support find_support(const struct trial *trial)
{
	const struct meeting *meetings = trial->meetings->items + trial->first;
	size_t count = trial->meetings->count - trial->first, step = count;
	struct support support = { .ends_agree = ends_agree(meetings, count) };
	double half_span_ns = (double)(meetings[count - 1].end_ns - meetings->start_ns) / 2;
	double shift_ns = fabs((double)(meetings->other_end_ns - meetings->end_ns));
	double rival_ns = INFINITY;
	bool has_all_rivals;

	for (size_t lag = count / 2; lag; lag--) {
		double difference_ns = gap_difference_ns(meetings, count, lag);

		step = isinf(difference_ns) ? step : lag;
		rival_ns = lesser(rival_ns, difference_ns);
	}
	has_all_rivals = count >= MIN_STEPS * step && shift_ns < half_span_ns;
	support.half_step_ns = half_span_ns * (double)step / (double)count;
	support.is_near = shift_ns < support.half_step_ns;
	support.is_singled_out = (support.ends_agree || has_all_rivals) &&
				 FAR_BETTER * gap_difference_ns(meetings, count, 0) < rival_ns;
	return support;
}

/* Returns 0, 1, or 2 for more. Unless it is 0, the trial is left with one of them. */
static size_t count_orders(struct trial *trial, const struct series *own,
			   const struct series *other, double max_shift_ns)
{
	const struct window allowed = { -max_shift_ns, max_shift_ns };
	size_t shorter = MIN(own->count, other->count), fits = 0;
	/* The few at the ends of two series would always fit. */
	ptrdiff_t overlap = (ptrdiff_t)MAX((shorter + 1) / 2, MIN_MEETINGS), found = 0;

	for (ptrdiff_t lead = overlap - (ptrdiff_t)own->count;
	     lead <= (ptrdiff_t)other->count - overlap && fits < 2; lead++) {
		restart(trial, allowed);
		if (try_order(trial, own, other, lead)) {
			found = lead;
			fits++;
		}
	}
	restart(trial, allowed);
	if (fits)
		try_order(trial, own, other, found);
	return fits;
}

static enum match match_by_order(struct trial *trial, const struct series *own,
				 const struct series *other, double max_shift_ns)
{
	struct support support;
	size_t fits;

	if (MIN(own->count, other->count) < MIN_MEETINGS)
		return MATCH_TOO_FEW;
	fits = count_orders(trial, own, other, max_shift_ns);
	if (fits == 0)
		return MATCH_NONE;
	support = find_support(trial);
	/* Of several the nearest is taken, if the ends single it out as well. */
	if (fits > 1) {
		if (count_orders(trial, own, other, lesser(support.half_step_ns, max_shift_ns)) !=
		    1)
			return MATCH_AMBIGUOUS;
		support = find_support(trial);
		if (!support.is_singled_out)
			return MATCH_AMBIGUOUS;
	}
	if ((own->may_be_other_group || other->may_be_other_group) && !support.ends_agree)
		return MATCH_AMBIGUOUS;
	return support.is_near || support.is_singled_out ? MATCH_FOUND : MATCH_MAYBE_OTHER_STEP;
}

enum match matching_find(const struct series *own, const struct series *other, int64_t max_shift_ns,
			 meeting_list *meetings)
{
	struct trial trial = { meetings, meetings->count, OPEN_WINDOW };
	enum match match = MATCH_TOO_FEW, by_order;

	if (try_sequences(&trial, own, other)) {
		struct support support = find_support(&trial);
		/* Beyond that shift, the same numbers may be another run's. */
		bool is_proven = !own->counts_from_profile &&
				 fabs(window_clamp(trial.window, 0)) <= (double)max_shift_ns;

		if (is_proven || support.is_near || support.is_singled_out)
			return MATCH_FOUND;
		match = MATCH_MAYBE_OTHER_STEP;
	}
	by_order = match_by_order(&trial, own, other, (double)max_shift_ns);
	if (by_order != MATCH_FOUND)
		restart(&trial, OPEN_WINDOW);
	return MAX(match, by_order);
}
