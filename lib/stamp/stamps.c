/*
 * In a stream each stamp takes the first place after the one before: further on in the epoch, in
 * the next wrap, or after a reset. Where two of those are as likely, it is refused.
 */
#include "stamps.h"

#include <errno.h>

#include "step.h"
#include "lib/base/random.h"

/* A reset that hides in a shorter silence needs two boots' stamps to meet by chance. */
#define LONG_SILENCE_NS (60.0 * NS_PER_S)

int stamps_start(struct timesync_stamps *stamps, struct timesync_device *device,
		 const struct timesync_stamp_form *form, const struct timesync_query *query)
{
	static _Atomic uint64_t last_serial;
	uint64_t serial = ++last_serial;
	struct timesync_device_info info;
	int r = timesync_describe_device(device, &info);

	if (r != 0)
		return r;
	*stamps = (struct timesync_stamps){ .source = { .device = device,
							.salt = random_next(&serial),
							.query = *query,
							.device_wrap_ticks = info.wrap_ticks },
					    .finest_exponent = INT_MIN,
					    .is_stream = form->order == TIMESYNC_ORDER_STREAM,
					    .is_table = form->order == TIMESYNC_ORDER_TABLE };
	r = form->order > TIMESYNC_ORDER_STREAM ? -EINVAL :
						  stamp_form_read(form, &stamps->source.form);
	stamps->doubts_long_jumps = form->order == TIMESYNC_ORDER_TABLE;
	if (r == 0 && form->order == TIMESYNC_ORDER_TABLE && (query->flags & TIMESYNC_NEAR)) {
		stamps->is_stream = stamp_source_wraps(&stamps->source);
		stamps->keeps_epoch = !stamps->is_stream;
	}
	return r;
}

/* Whatever was missed here would shift every later stamp too. */
static int refuse_the_rest(struct timesync_stamps *stamps, enum stamp_doubt doubt)
{
	stamps->lasting_doubt = doubt;
	return refuse(stamps, doubt);
}

static double ns_between(const struct stamp_place *a, const struct stamp_place *b)
{
	return (double)line_time_ns(&b->placement.segment.line, b->ticks) -
	       (double)line_time_ns(&a->placement.segment.line, a->ticks);
}

/* A near time is for the first stamp alone, even if that is refused. */
static struct timesync_query without_near(const struct timesync_stamps *stamps)
{
	struct timesync_query query = stamps->source.query;

	query.flags = (query.flags & TIMESYNC_PREDICTED) | (query.epoch ? 0 : TIMESYNC_ANY_EPOCH);
	return query;
}

static int locate_after(const struct timesync_stamps *stamps, int128_t quanta, uint32_t epoch,
			bool wants_first, struct stamp_place *out)
{
	struct timesync_query query = without_near(stamps);

	return stamp_locate(&stamps->source, quanta,
			    (struct stamp_search){ &query, epoch, wants_first }, out);
}

/* Whether a stamp fits an epoch after @place's; with a @wrap, within half of it from the last. */
static bool fits_after(const struct timesync_stamps *stamps, int128_t quanta,
		       const struct stamp_place *place, int128_t wrap)
{
	struct stamp_place rival;
	int r = place->is_in_newest_epoch ?
			-ERANGE :
			locate_after(stamps, quanta, stamp_epoch(place), wrap, &rival);

	if (r == 0 && wrap)
		return ns_between(&stamps->last, &rival) <= parts_ns(place, wrap) / 2;
	return r == 0 || r == -ENOTUNIQ;
}

/* Of several places after a reset, takes the first if no boot and no wrap can have been missed. */
static int choose_first(struct timesync_stamps *stamps, int128_t quanta, struct stamp_place *out)
{
	int r = locate_after(stamps, quanta, stamps->after_epoch, true, out);
	bool is_recent;
	double wraps;

	if (r < 0 || !stamps->doubts_long_jumps)
		return r;
	wraps = out->scale.period ?
			ns_between(&stamps->last, out) / parts_ns(out, out->scale.period) :
			0;
	if (wraps > 1)
		return refuse_the_rest(stamps, DOUBT_LONG_JUMP);
	/* A later boot is no rival if the log would have been silent for half a wrap before it. */
	is_recent = wraps <= 0.5 && wrap_of(&stamps->last, 0) && !stamps->fell_in_doubt;
	if (!fits_after(stamps, quanta, out, is_recent ? wrap_of(out, 0) : 0))
		stamps->certain_epoch = stamp_epoch(out);
	else if (stamp_epoch(out) > stamps->trusted_epoch)
		return (out->scale.period ? refuse_the_rest : refuse)(stamps, DOUBT_WHICH_BOOT);
	return 0;
}

/* Places a stamp that comes after the end of the last one's epoch. */
static int enter_later_epoch(struct timesync_stamps *stamps, int128_t quanta)
{
	struct stamp_place next;
	int r;

	stamps->after_epoch = stamp_epoch(&stamps->last);
	r = locate_after(stamps, quanta, stamps->after_epoch, false, &next);
	if (r == 0)
		stamps->certain_epoch = stamp_epoch(&next);
	if (r == -ENOTUNIQ) {
		/* No later stamp may go back to the epoch that has ended. */
		stamps->follows = false;
		r = choose_first(stamps, quanta, &next);
	}
	if (r != 0)
		return r;
	stamps->unread_ticks = stamp_unread_ticks(&stamps->source, stamps->after_epoch, &next);
	if (stamps->doubted_epoch && stamp_epoch(&next) >= stamps->doubted_epoch &&
	    next.ticks < stamps->unread_ticks) {
		stamps->follows = false;
		return refuse_the_rest(stamps, DOUBT_UNREAD_BOOT);
	}
	stamps->is_irregular |= stamp_epoch(&next) != stamps->after_epoch + 1;
	stamps->last = next;
	stamps->follows = true;
	stamps->doubt = DOUBT_NONE;
	stamps->fell_in_doubt = false;
	return 0;
}

static inline bool may_hide_reset(const struct timesync_stamps *stamps, const struct step *step)
{
	const struct stamp_place *last = &stamps->last;

	return !last->is_in_newest_epoch && stamps->doubts_long_jumps &&
	       stamp_epoch(last) >= stamps->trusted_epoch &&
	       (stamps->saw_sign_of_reset || parts_ns(last, step->length) > LONG_SILENCE_NS);
}

static int follow_with_care(struct timesync_stamps *stamps, int128_t quanta,
			    const struct step *step)
{
	struct stamp_place next = stamps->last;
	int r = step->is_possible ? take_step(stamps, step, &next) : -ERANGE, later;

	if (r == 0 && stamps->doubts_long_jumps && step->wrap && step->length > step->wrap / 2)
		return refuse_the_rest(stamps, DOUBT_LONG_JUMP);
	/* A wrap and a reset stay in doubt until the stamps pass the end of this epoch. */
	if (stamps->doubt == DOUBT_WRAP_OR_RESET) {
		stamps->fell_in_doubt |= step->length < stamps->doubted_length;
		stamps->doubted_length = step->length;
		if (r == 0)
			return -EILSEQ;
	} else if (r == 0 && step->falls &&
		   fits_after(stamps, quanta, &stamps->last, step->length < 0 ? 0 : step->wrap)) {
		stamps->doubted_length = step->length;
		return (step->length < 0 ? refuse_the_rest : refuse)(stamps, DOUBT_WRAP_OR_RESET);
	} else if (r == 0 && may_hide_reset(stamps, step) &&
		   fits_after(stamps, quanta, &stamps->last,
			      stamps->saw_sign_of_reset ? 0 : step->wrap)) {
		return (step->wrap ? refuse_the_rest : refuse)(stamps, DOUBT_HIDDEN_RESET);
	}
	if (r == 0) {
		stamps->last = next;
		stamps->doubt = DOUBT_NONE;
	}
	if (r != -ERANGE && r != -ESTALE)
		return r;

	later = enter_later_epoch(stamps, quanta);
	/* In another epoch, this step might have needed no reset. */
	stamps->is_irregular |=
		later == 0 && step->is_possible && (!step->wrap || step->length <= step->wrap / 2);
	if (later == 0 || !stamps->follows)
		return later;
	if (!step->falls)
		return r;
	return refuse_the_rest(stamps, DOUBT_STEP_BACK);
}

static inline int follow(struct timesync_stamps *stamps, int128_t quanta)
{
	struct step step = measure_step(stamps, quanta);

	if (LIKELY(!stamps->doubt &&
		   (!step.falls ||
		    (step.length < 0 && step.is_possible && stamps->last.is_in_newest_epoch)) &&
		   (!step.wrap || step.length <= step.wrap / 2) && !may_hide_reset(stamps, &step) &&
		   take_step(stamps, &step, &stamps->last) == 0))
		return 0;
	return follow_with_care(stamps, quanta, &step);
}

static int begin_stream(struct timesync_stamps *stamps, int128_t quanta)
{
	struct stamp_place first;
	int r = stamp_locate(&stamps->source, quanta, (struct stamp_search){ 0 }, &first);

	if (stamps->source.query.flags & TIMESYNC_NEAR)
		stamps->source.query = without_near(stamps);
	else if (r == -ENOTUNIQ && stamps->trusted_epoch &&
		 !(stamps->source.query.flags & TIMESYNC_NEAR_NOW) &&
		 locate_after(stamps, quanta, 0, true, &first) == 0 && !first.scale.period)
		r = 0;
	if (r == 0) {
		stamps->last = first;
		stamps->follows = true;
	}
	return r;
}

static inline int place_alone(struct timesync_stamps *stamps, int128_t quanta)
{
	struct stamp_place *last = &stamps->last;
	int128_t parts = quanta * last->scale.per_quantum;

	if (stamp_epoch(last) && stamp_is_possible(&last->scale, parts)) {
		int128_t ticks = stamp_ticks(&last->scale, parts + last->shift);

		if (stamps->keeps_epoch ? stamp_move(&stamps->source, last, ticks) == 0 :
					  stamp_move_as_before(&stamps->source, last, ticks)) {
			last->parts = parts;
			return 0;
		}
	}
	return stamp_locate(&stamps->source, quanta, (struct stamp_search){ 0 }, last);
}

int stamps_convert(struct timesync_stamps *stamps, struct decimal stamp, struct timesync_time *out)
{
	int128_t quanta;
	int r = read_stamp(stamps, stamp, &quanta);

	if (r != 0)
		return r;
	if (!stamps->is_stream)
		r = place_alone(stamps, quanta);
	else if (stamps->lasting_doubt)
		r = refuse(stamps, stamps->lasting_doubt);
	else if (stamps->follows)
		r = follow(stamps, quanta);
	else
		r = stamps->after_epoch ? enter_later_epoch(stamps, quanta) :
					  begin_stream(stamps, quanta);
	if (r != 0)
		return r;
	stamps->saw_sign_of_reset = false;
	stamp_time(&stamps->source, &stamps->last, stamp.exponent, out);
	return 0;
}

bool stamps_pass_over(const struct timesync_stamps *stamps, struct decimal stamp,
		      struct decimal next)
{
	int128_t quanta, next_quanta;
	struct step step;

	if (!stamps->follows || stamp_quanta(&stamps->source.form, stamp, &quanta) ||
	    stamp_quanta(&stamps->source.form, next, &next_quanta) ||
	    !measure_step(stamps, quanta).falls)
		return false;
	step = measure_step(stamps, next_quanta);
	return !step.falls && parts_ns(&stamps->last, step.length) <= NS_PER_S;
}

int stamps_convert_length(const struct timesync_stamps *stamps, struct decimal length, int64_t *ns)
{
	const struct stamp_place *start = &stamps->last;
	struct stamp_form form = { .unit_exponent = stamps->source.form.unit_exponent };
	struct stamp_place end = *start;
	int128_t quanta, parts;
	int r = length.is_negative ? -EDOM : stamp_quanta(&form, length, &quanta);

	if (r != 0)
		return r;
	parts = start->parts + quanta * start->scale.per_quantum;
	r = stamp_move(&stamps->source, &end, stamp_ticks(&end.scale, parts + end.shift));
	/* A counter that was not watched for a while may carry on in another epoch. */
	if (r == -ERANGE && !start->scale.period && !start->is_in_newest_epoch &&
	    locate_after(stamps, parts / start->scale.per_quantum, stamp_epoch(start), false,
			 &end) == 0)
		r = 0;
	if (r != 0)
		return r;
	*ns = line_time_ns(&end.placement.segment.line, end.ticks) -
	      line_time_ns(&start->placement.segment.line, start->ticks);
	/* The wall clock was stepped back during the span, which still took as long as it did. */
	if (*ns < 0)
		*ns -= end.placement.steady_offset_ns - start->placement.steady_offset_ns;
	return *ns < 0 ? -ERANGE : 0;
}

int stamps_list_candidates(const struct timesync_stamps *stamps, struct decimal stamp,
			   struct timesync_candidate *out, size_t capacity, size_t *count)
{
	struct timesync_query query = without_near(stamps);
	struct stamp_search search = { stamps->after_epoch ? &query : NULL, stamps->after_epoch,
				       false };
	int128_t quanta;
	int r = stamp_quanta(&stamps->source.form, stamp, &quanta);

	return r < 0 ? r :
		       stamp_list_candidates(&stamps->source, quanta, search, out, capacity, count);
}
