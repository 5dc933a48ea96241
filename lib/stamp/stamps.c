#include "stamps.h"

#include <math.h>

#include "in_order.h"
#include "lib/base/random.h"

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
					    .is_stream = form->order == TIMESYNC_ORDER_STREAM };
	if (stamps->is_stream)
		stamps->method = STAMPS_IN_ORDER;
	else if (form->order == TIMESYNC_ORDER_TABLE && (query->flags & TIMESYNC_NEAR))
		stamps->method = STAMPS_AS_ROWS;
	return form->order > TIMESYNC_ORDER_STREAM ? -EINVAL :
						     stamp_form_read(form, &stamps->source.form);
}

static struct timesync_query without_near(struct timesync_query query)
{
	query.flags = (query.flags & TIMESYNC_PREDICTED) | (query.epoch ? 0 : TIMESYNC_ANY_EPOCH);
	return query;
}

static int follow_from_near(struct timesync_stamps *stamps, int128_t quanta)
{
	uint64_t boot = boot_of_epoch(stamp_epoch(&stamps->last));
	/* In a gap, the near time does not tell this boot from one that went unread before it. */
	bool may_be_unread = stamp_is_in_gap(&stamps->last) && !stamps->is_stream;
	struct boot_search search = { boot_point(boot - 1, 0), boot_point(boot, stamps->last.ticks),
				      .outlasts_unread = true };
	struct boot_fit fit;

	stamps->has_near = true;
	stamps->first_ticks = stamps->last.ticks;
	stamps->latest = search.until;
	if (may_be_unread && stamps->method == STAMPS_IN_ORDER)
		return in_order_place(stamps, quanta, NULL);
	if (may_be_unread && boots_find(&stamps->source, quanta, &search, &fit) == 0)
		stamps->unread = fit.unread;
	stamps->is_sure = true;
	stamps->boot = boot;
	stamps->no_rival = stamps->method == STAMPS_IN_ORDER ? ALL_QUANTA : NO_QUANTA;
	return 0;
}

/* The near time was the first stamp's. Until one has a place, it moves on as they do. */
static int move_near(struct timesync_stamps *stamps, int128_t quanta)
{
	const bool is_row = stamps->method == STAMPS_AS_ROWS;
	const struct step step = measure_step(&stamps->last, quanta, is_row);
	const bool is_reset = step.falls && !is_row && (!step.wrap || stamps->follows_boot_message);
	const bool may_be_reset =
		step.falls || stamps->follows_boot_message || (is_row && is_long_jump(&step));
	struct timesync_query *query = &stamps->source.query;
	const double moved_ns = parts_ns(&stamps->last, step.length);

	if (stamps->doubt == DOUBT_NEAR_LOST || (may_be_reset && !is_reset))
		return refuse(stamps, DOUBT_NEAR_LOST);
	if (!stamp_is_possible(&stamps->last.scale, step.parts))
		return -EDOM;
	if (is_reset)
		*query = without_near(*query);
	else if (fabs(moved_ns + (double)query->near_ns) < 0x1p62)
		query->near_ns += (int64_t)moved_ns;
	else
		return -ERANGE;
	stamps->near_is_of_last = false;
	return 0;
}

static int place_first(struct timesync_stamps *stamps, int128_t quanta)
{
	struct timesync_query *query = &stamps->source.query;
	int r = stamps->near_is_of_last ? move_near(stamps, quanta) : 0;
	bool has_scale;

	if (r != 0)
		return r;
	stamps->follows_boot_message = false;
	r = stamp_locate(&stamps->source, quanta, (struct stamp_search){ 0 }, &stamps->last);
	has_scale = r == 0 || stamp_without_place(&stamps->source, quanta, &stamps->last);
	if (has_scale && !stamps->run && stamps->can_read_ahead)
		return -EINPROGRESS;
	if (!(query->flags & (TIMESYNC_NEAR | TIMESYNC_NEAR_NOW)))
		return r == 0 || r == -ENOTUNIQ || r == -ERANGE ?
			       in_order_place(stamps, quanta, NULL) :
			       r;
	if (r == 0)
		r = follow_from_near(stamps, quanta);
	stamps->near_is_of_last = !stamps->boot && has_scale && (query->flags & TIMESYNC_NEAR);
	if (stamps->near_is_of_last)
		return r;
	if (stamps->boot || (query->flags & TIMESYNC_NEAR))
		*query = without_near(*query);
	if (stamps->method == STAMPS_AS_ROWS && r != 0)
		stamps->method = STAMPS_ALONE;
	return r;
}

static inline int place_alone(struct timesync_stamps *stamps, int128_t quanta)
{
	struct stamp_place *last = &stamps->last;
	int128_t parts = quanta * last->scale.per_quantum;

	if (stamp_epoch(last) && stamp_is_possible(&last->scale, parts)) {
		int128_t ticks = stamp_ticks(&last->scale, parts + last->shift);

		if (stamp_move_as_before(&stamps->source, last, ticks)) {
			last->parts = parts;
			return 0;
		}
	}
	return stamp_locate(&stamps->source, quanta, (struct stamp_search){ 0 }, last);
}

static inline bool has_no_rival(const struct timesync_stamps *stamps, int128_t quanta)
{
	return range_holds(&stamps->no_rival, quanta) &&
	       (!stamps->no_rival_key || stamps->no_rival_key == boots_key(&stamps->source));
}

static bool reset_explains(struct timesync_stamps *stamps, int128_t quanta, const struct step *step)
{
	struct boot_search search = { boot_point(stamps->boot + 1, 0), .until = LAST_POINT };
	struct boot_fit fit;

	if (step->length > 0)
		limit_to_next_stamp(&search, stamps, step,
				    boot_point(stamps->boot, stamps->last.ticks));
	else if (has_no_rival(stamps, quanta))
		return false;
	if (boots_find(&stamps->source, quanta, &search, &fit) != -ERANGE)
		return true;
	if (step->length <= 0) {
		stamps->no_rival = fit.no_rival;
		stamps->no_rival_key = fit.key;
	}
	return false;
}

static int leave_first_epoch(struct timesync_stamps *stamps, int128_t quanta, bool may_be_reset)
{
	struct stamp_place alone = { 0 };
	int r = stamp_locate(&stamps->source, quanta, (struct stamp_search){ 0 }, &alone);

	/* A stamp that fits nowhere is garbled. */
	if (r != 0 && r != -ENOTUNIQ && !may_be_reset)
		return r;
	stamps->may_have_missed_reset = r == 0 && in_order_fits_later_boot(stamps, LAST_POINT);
	stamps->method = STAMPS_ALONE;
	stamps->doubt = DOUBT_ROW_ORDER;
	stamps->last = alone;
	stamps->latest = stamps->unread.end_ticks = 0;
	return r;
}

/*
 * Stamps past the history's end must still be followed, or those a wrap later would fit it again.
 * One alone may be garbled, and hides no wrap unless the steps can be as long as a stream's.
 */
static void follow_past_end(struct timesync_stamps *stamps, const struct step *step)
{
	struct stamp_place *last = &stamps->last;
	int128_t extended = last->parts + last->shift + step->length;

	if (step->wrap && step->length > 0 && last->parts != step->parts &&
	    (stamps->is_stream || stamps->unplaced_after == stamps->answered + 1)) {
		last->parts = step->parts;
		last->shift = extended - step->parts;
		last->ticks = (uint64_t)stamp_ticks(&last->scale, extended);
	}
	stamps->unplaced_after = stamps->answered + 1;
}

/* Whether a wrap less would still not be before the first row, less the disorder allowed. */
static bool fits_earlier_lap(const struct timesync_stamps *stamps, const struct step *step)
{
	const struct stamp_place *last = &stamps->last;

	return step->wrap &&
	       stamp_ticks(&last->scale, last->parts + last->shift + step->length - step->wrap +
						 step->wrap / 8) >= stamps->first_ticks;
}

/* Rows stay in the first one's epoch until one may be from another. Then each stands alone. */
static inline int place_row(struct timesync_stamps *stamps, int128_t quanta)
{
	struct step step = measure_step(&stamps->last, quanta, true);
	bool may_be_reset = step.falls && stamps_may_meet_later_boot(stamps) &&
			    reset_explains(stamps, quanta, &step);

	if (LIKELY(!may_be_reset && !is_long_jump(&step) &&
		   !(stamps->begins_track && fits_earlier_lap(stamps, &step)))) {
		int r = take_step(stamps, &step, &stamps->last);

		if (LIKELY(r == 0))
			return 0;
		if (stamps->last.scale.period && stamps->last.is_in_newest_epoch) {
			follow_past_end(stamps, &step);
			return r;
		}
	}
	return leave_first_epoch(stamps, quanta, may_be_reset);
}

static inline int place_line(struct timesync_stamps *stamps, int128_t quanta)
{
	struct step step = measure_step(&stamps->last, quanta, stamps->is_stream);
	int r = -ERANGE;

	if (LIKELY(!step.falls && !is_long_jump(&step) && has_no_rival(stamps, quanta)))
		r = take_step(stamps, &step, &stamps->last);
	if (r == -ERANGE)
		r = in_order_place(stamps, quanta, &step);
	if (UNLIKELY(r == -ERANGE || r == -ESTALE))
		follow_past_end(stamps, &step);
	return r;
}

int stamps_convert(struct timesync_stamps *stamps, struct decimal stamp, struct timesync_time *out)
{
	int128_t quanta;
	int r = read_stamp(stamps, stamp, &quanta);

	if (r != 0)
		return r;
	if (stamps->method == STAMPS_ALONE)
		r = place_alone(stamps, quanta);
	else if (UNLIKELY(!stamps->boot))
		r = place_first(stamps, quanta);
	else
		r = stamps->method == STAMPS_AS_ROWS ? place_row(stamps, quanta) :
						       place_line(stamps, quanta);
	if (r != 0)
		return r;
	stamps->answered++;
	stamp_time(&stamps->source, &stamps->last, stamp.exponent, out);
	/* Before the epoch's first reading, the bound spans the gap already. */
	if (UNLIKELY(stamps->last.ticks < stamps->unread.end_ticks) &&
	    (stamps->last.ticks >= stamps->unread.first_read_ticks ||
	     !stamp_is_in_gap(&stamps->last)))
		out->earliest_ns -= stamps->unread.lead_ns;
	return 0;
}

bool stamps_may_have_missed_reset(const struct timesync_stamps *stamps)
{
	return stamps->may_have_missed_reset || in_order_fits_later_boot(stamps, LAST_POINT);
}

void stamps_measure_last(const struct timesync_stamps *stamps, double *from_zero_ns,
			 double *period_ns)
{
	const struct stamp_place *last = &stamps->last;
	int128_t wrap = wrap_of(last, last->parts);

	*from_zero_ns = parts_ns(last, count_from_zero(&last->scale, wrap, last->parts));
	*period_ns = wrap ? parts_ns(last, wrap) : INFINITY;
}

int stamps_convert_length(const struct timesync_stamps *stamps, struct decimal length, int64_t *ns)
{
	const struct stamp_place *start = &stamps->last;
	struct stamp_form form = { .unit_exponent = stamps->source.form.unit_exponent };
	struct timesync_query query = without_near(stamps->source.query);
	struct stamp_place end = *start;
	int128_t quanta, parts;
	int r = length.is_negative ? -EDOM : stamp_quanta(&form, length, &quanta);

	if (r != 0)
		return r;
	parts = start->parts + quanta * start->scale.per_quantum;
	r = stamp_move(&stamps->source, &end, stamp_ticks(&end.scale, parts + end.shift));
	/* A counter that was not watched for a while may carry on in another epoch. */
	if (r == -ERANGE && !start->scale.period && !start->is_in_newest_epoch &&
	    stamp_locate(&stamps->source, parts / start->scale.per_quantum,
			 (struct stamp_search){ &query, stamp_epoch(start) }, &end) == 0)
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
	struct timesync_query query = without_near(stamps->source.query);
	struct stamp_search search = { stamps->after_epoch ? &query : NULL, stamps->after_epoch };
	int128_t quanta;
	int r = stamp_quanta(&stamps->source.form, stamp, &quanta);

	return r < 0 ? r :
		       stamp_list_candidates(&stamps->source, quanta, search, out, capacity, count);
}
