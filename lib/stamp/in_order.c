/*
 * The stamps before one give it an earliest place. Those after it give it a latest, and so does
 * what the query says of the steps between them. It has its place where the two meet.
 */
#include "in_order.h"

static bool is_one_place(const struct boot_fit *fit)
{
	return fit->first == fit->last && !boot_is_unseen(point_boot(fit->first));
}

static struct boot_search search_after_last(const struct timesync_stamps *stamps,
					    const struct step *step)
{
	const struct stamp_place *last = &stamps->last;
	struct boot_search search = { .until = LAST_POINT,
				      .misses_no_boot = stamps->is_stream,
				      .run_end = stamps->run ? &stamps->run->last_quanta : NULL };

	if (step && (step->is_possible || boot_is_unseen(stamps->boot)))
		search.from = boot_point(
			stamps->boot,
			stamp_ticks(&last->scale, last->parts + last->shift + step->length));
	else if (step)
		search.from = boot_point(stamps->boot + 1, 0);
	else if (stamps->latest)
		search.from = boot_point(point_boot(stamps->latest) - 1, 0);
	return search;
}

static bool may_follow_unseen_wrap(const struct timesync_stamps *stamps,
				   const struct stamp_place *place)
{
	return place->scale.period && !stamp_epoch_shows_every_wrap(&stamps->source, place);
}

/* Narrows @fit by what a near time or a stream promises. Returns false if that is no help. */
static bool limit_by_query(const struct timesync_stamps *stamps, int128_t quanta,
			   const struct step *step, struct boot_search search, struct boot_fit *fit)
{
	struct boot_fit near;

	if (!stamps->latest)
		return false;
	search.until = stamps->latest;
	if (!step)
		return boots_find(&stamps->source, quanta, &search, fit) == 0;
	limit_to_next_stamp(&search, stamps, step,
			    stamps->is_sure ? boot_point(stamps->boot, stamps->last.ticks) :
					      stamps->latest);
	if (!stamps->last.scale.period || boots_find(&stamps->source, quanta, &search, &near) < 0) {
		bool is_earliest = stamps->is_stream && stamps->is_sure &&
				   (point_boot(fit->first) == stamps->boot ||
				    !may_follow_unseen_wrap(stamps, &fit->place));

		if (is_earliest)
			fit->last = fit->first;
		return is_earliest;
	}
	/* A stream is out of order only where no reset explains it. */
	search.from = boot_point(stamps->boot + 1, 0);
	if (!stamps->is_stream || !stamps->is_sure || !step->falls || step->length >= 0 ||
	    boots_find(&stamps->source, quanta, &search, fit) < 0)
		*fit = near;
	return true;
}

/* The earliest place is kept even for a stamp that is refused: no later one can lie before it. */
static int go_to(struct timesync_stamps *stamps, const struct boot_fit *fit, bool is_limited,
		 bool is_limited_to_one)
{
	stamps->is_sure = is_one_place(fit);
	stamps->last = fit->place;
	stamps->boot = point_boot(fit->first);
	stamps->unread = fit->unread;
	is_limited |= stamps->is_sure &&
		      (stamps->is_stream || (stamps->has_near && fit->place.scale.period));
	stamps->latest = is_limited ? fit->last : 0;
	stamps->no_rival = NO_QUANTA;
	if (!stamps->is_sure) {
		/* No bound covers the unread boot, so the next line may still be from it. */
		stamps->boot -= fit->unread.end_ticks > 0;
		stamps->after_epoch = (uint32_t)((stamps->boot - 1) / 2);
		if (boot_is_unseen(stamps->boot) && stamps->boot + 1 >= point_boot(fit->last))
			stamps->doubt = DOUBT_UNREAD_BOOT;
		else
			stamps->doubt =
				stamps->has_near || stamps->doubt ? DOUBT_WHICH_BOOT : DOUBT_NONE;
		return -ENOTUNIQ;
	}
	stamps->doubt = DOUBT_WHICH_BOOT;
	is_limited_to_one |= stamps->is_stream;
	stamps->no_rival = is_limited_to_one ? ALL_QUANTA : fit->no_rival;
	stamps->no_rival_key = is_limited_to_one ? 0 : fit->key;
	return stamp_move(&stamps->source, &stamps->last, stamps->last.ticks);
}

static int refuse_at(struct timesync_stamps *stamps, struct boot_fit fit, enum stamp_doubt doubt)
{
	fit.last = LAST_POINT;
	go_to(stamps, &fit, false, false);
	return refuse(stamps, doubt);
}

/* Stamps that count on may have wraps from before their epoch's first reading. Only that the
 * history holds their whole run tells how many. */
static bool may_miss_wraps(const struct timesync_stamps *stamps, int128_t quanta,
			   const struct step *step, const struct stamp_place *place)
{
	const struct stamp_scale *scale = &place->scale;
	const int128_t end_parts = stamps->run->last_quanta * scale->per_quantum;
	const bool begins_run = step ? step->falls : quanta == stamps->run->first_quanta;
	struct stamp_place end = *place;

	if (!scale->period || scale->own_wrap || end_parts < scale->counter_wrap ||
	    stamp_epoch_shows_every_wrap(&stamps->source, place))
		return false;
	return (!stamps->is_sure && !begins_run) ||
	       stamp_move(&stamps->source, &end, stamp_ticks(scale, end_parts + place->shift));
}

int in_order_place(struct timesync_stamps *stamps, int128_t quanta, const struct step *step)
{
	struct boot_search search = search_after_last(stamps, step);
	bool is_limited, is_limited_to_one;
	struct boot_fit fit, in_run;
	int r = stamps->doubt == DOUBT_STEP_BACK ?
			-EILSEQ :
			boots_find(&stamps->source, quanta, &search, &fit);

	/* Whatever was missed here would shift every later stamp too. */
	if (r == -EILSEQ || (r == -ERANGE && step && step->falls)) {
		stamps->no_rival = NO_QUANTA;
		return refuse(stamps, DOUBT_STEP_BACK);
	}
	if (r != 0)
		return r;
	is_limited = limit_by_query(stamps, quanta, step, search, &fit);
	is_limited_to_one = is_limited && is_one_place(&fit);
	if (!stamps->run && stamps->can_read_ahead && !is_one_place(&fit))
		return -EINPROGRESS;
	if (stamps->run && !is_limited_to_one) {
		search.until = MIN(stamps->run->until, is_limited ? fit.last : LAST_POINT);
		if (boots_find(&stamps->source, quanta, &search, &in_run) == 0) {
			fit = in_run;
		} else if (!stamps->has_near && !stamps->source.query.epoch) {
			/* Nothing says which of the runs the history lacks. */
			return refuse_at(stamps, fit, DOUBT_TOO_MANY_RESETS);
		} else if (!is_limited && may_follow_unseen_wrap(stamps, &fit.place)) {
			/* Nor at which end the log sticks out. */
			return refuse_at(stamps, fit, DOUBT_MISSED_WRAPS);
		}
	}
	if (stamps->run && !is_limited && is_one_place(&fit) &&
	    may_miss_wraps(stamps, quanta, step, &fit.place))
		return refuse_at(stamps, fit, DOUBT_MISSED_WRAPS);
	if (point_boot(fit.first) != stamps->boot)
		stamps->may_have_missed_reset |= in_order_fits_later_boot(stamps, fit.first);
	return go_to(stamps, &fit, is_limited, is_limited_to_one);
}

bool in_order_fits_later_boot(const struct timesync_stamps *stamps, uint128_t until)
{
	const struct stamp_place *last = &stamps->last;
	struct boot_search search = { boot_point(stamps->boot + 1, 0), .until = until };
	struct boot_fit fit;

	return stamps->latest && stamps->is_sure && !stamps->is_stream &&
	       !last->is_in_newest_epoch && stamps->answered > 1 &&
	       boots_find(&stamps->source, last->parts / last->scale.per_quantum, &search, &fit) ==
		       0;
}

/* Moves @until back to a stamp's last place before it. One that fits nowhere is garbled. */
static int pass_stamp(const struct timesync_stamps *stamps, int128_t quanta, uint128_t *until)
{
	struct boot_search search = { .until = *until, .misses_no_boot = stamps->is_stream };
	struct boot_fit fit;
	int r = boots_find(&stamps->source, quanta, &search, &fit);

	if (r == 0)
		*until = point_after(fit.last, (int128_t)(fit.place.nominal_hz / CROSSING_PER_S));
	search.until = LAST_POINT;
	if (r == -ERANGE && boots_find(&stamps->source, quanta, &search, &fit) == 0)
		*until = 0;
	return r == -ERANGE || r == -EDOM ? 0 : r;
}

int stamps_limit_runs(const struct timesync_stamps *stamps, struct stamp_run *runs, size_t count)
{
	uint128_t until = LAST_POINT;
	int r = 0;

	while (r == 0 && count--) {
		r = until ? pass_stamp(stamps, runs[count].last_quanta, &until) : 0;
		runs[count].until = until;
		if (r == 0 && until)
			r = pass_stamp(stamps, runs[count].first_quanta, &until);
	}
	return r;
}
