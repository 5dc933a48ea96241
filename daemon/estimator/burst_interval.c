#include "burst_interval.h"

#include <math.h>

#include "lib/base/util.h"

/* Nanoseconds after the start of the reference reading. */
struct offsets {
	double from_ns;
	double to_ns;
};

struct vote {
	const struct counter_shape *shape;
	struct rate_range rate;
	size_t count;
	struct timesync_reading *readings;
};

/* A slow link's burst can span wraps, so the time that passed picks among them. */
static int64_t ticks_between(const struct vote *vote, const struct timesync_reading *from,
			     const struct timesync_reading *to)
{
	uint64_t mask = vote->shape->mask;
	double expected = (double)(to->before_ns - from->before_ns) / vote->rate.most;
	uint64_t lowest = (uint64_t)(int64_t)CLAMP(expected, -0x1p62, 0x1p62) - mask / 2;

	return (int64_t)(lowest + ((to->ticks - from->ticks - lowest) & mask));
}

/* When the counter reached the reference's value, if @reading is true. */
static struct offsets move_to(const struct vote *vote, const struct timesync_reading *reading,
			      const struct timesync_reading *reference)
{
	struct rate_range rate = vote->rate;
	double most_ticks = (double)ticks_between(vote, reading, reference);
	double least_ticks = most_ticks - (double)vote->shape->step_ticks;

	return (struct offsets){
		(double)(reading->before_ns - reference->before_ns) +
			least_ticks * (least_ticks > 0 ? rate.least : rate.most),
		(double)(reading->after_ns - reference->before_ns) +
			most_ticks * (most_ticks > 0 ? rate.most : rate.least),
	};
}

static bool intersect(const struct vote *vote, struct burst_interval *out)
{
	const struct timesync_reading *last = &vote->readings[vote->count - 1];
	struct offsets common = { -INFINITY, INFINITY };

	for (size_t i = 0; i < vote->count; i++) {
		struct offsets moved = move_to(vote, &vote->readings[i], last);

		common.from_ns = MAX(common.from_ns, moved.from_ns);
		common.to_ns = MIN(common.to_ns, moved.to_ns);
	}
	if (common.from_ns > common.to_ns)
		return false;
	out->ticks = last->ticks;
	out->earliest_ns = last->before_ns + (int64_t)floor(MAX(common.from_ns, -0x1p60));
	out->latest_ns = last->before_ns + (int64_t)ceil(common.to_ns);
	return true;
}

/* The reading that overlaps the most others. Moving by a false value would blur them all. */
static struct timesync_reading find_reference(const struct vote *vote)
{
	size_t best = 0, most_votes = 0;

	for (size_t i = 0; i < vote->count; i++) {
		const struct timesync_reading *reference = &vote->readings[i];
		struct offsets own = move_to(vote, reference, reference);
		size_t votes = 0;

		for (size_t j = 0; j < vote->count; j++) {
			struct offsets moved = move_to(vote, &vote->readings[j], reference);

			votes += moved.from_ns <= own.to_ns && own.from_ns <= moved.to_ns;
		}
		if (votes >= most_votes && !counter_is_blank(vote->shape, reference->ticks)) {
			most_votes = votes;
			best = i;
		}
	}
	return vote->readings[best];
}

static bool holds(struct offsets span, double ns)
{
	return span.from_ns <= ns && ns <= span.to_ns;
}

static double most_covered_ns(const struct offsets *intervals, size_t count)
{
	size_t most_votes = 0;
	double best_ns = 0;

	for (size_t i = 0; i < count; i++) {
		size_t votes = 0;

		for (size_t j = 0; j < count; j++)
			votes += holds(intervals[j], intervals[i].from_ns);
		if (votes > most_votes) {
			most_votes = votes;
			best_ns = intervals[i].from_ns;
		}
	}
	return best_ns;
}

/* Keeps the largest group that agrees. A blank reply is no vote against it. */
static bool keep_majority(struct vote *vote)
{
	struct timesync_reading reference = find_reference(vote);
	struct offsets moved[TIMESYNC_MAX_BURST];
	size_t kept = 0, against = 0;
	double agreed_ns;

	for (size_t i = 0; i < vote->count; i++)
		moved[i] = move_to(vote, &vote->readings[i], &reference);
	agreed_ns = most_covered_ns(moved, vote->count);
	for (size_t i = 0; i < vote->count; i++) {
		if (holds(moved[i], agreed_ns))
			vote->readings[kept++] = vote->readings[i];
		else
			against += !counter_is_blank(vote->shape, vote->readings[i].ticks);
	}
	vote->count = kept;
	return kept > against;
}

/* A counter that steps several times during every read cannot truly show one value twice. Such a
 * stale reply is off by so little that a vote might not catch it. */
static void copy_fresh_readings(struct vote *vote, const struct raw_burst *raw)
{
	double step_ns = (double)vote->shape->step_ticks * vote->rate.most;
	const struct timesync_reading *last = raw_burst_last(raw);
	bool repeats_are_stale = 2 * step_ns < (double)raw_burst_narrowest_ns(raw);

	for (size_t i = 0; i < raw->count; i++) {
		const struct timesync_reading *reading = &raw->readings[i];

		if (!repeats_are_stale || i == 0 || reading->ticks != reading[-1].ticks)
			vote->readings[vote->count++] = *reading;
	}
	/* The counter may have stopped at a value that the burst ends on, so that is no knot. */
	if (repeats_are_stale && vote->count > 1 && raw->count > 3 && last->ticks == last[-2].ticks)
		vote->count--;
}

bool burst_vet(const struct raw_burst *raw, const struct counter_shape *shape,
	       struct rate_range rate, struct vetted_burst *out)
{
	struct vote vote = { shape, rate, 0, out->readings };
	struct timesync_reading last;

	copy_fresh_readings(&vote, raw);
	if (!intersect(&vote, &out->interval) &&
	    !(keep_majority(&vote) && intersect(&vote, &out->interval)))
		return false;
	/* A lone survivor is as doubtful as the rest. */
	if (vote.count == 1 && raw->count > 1)
		return false;

	out->host = raw->host;
	out->count = vote.count;
	out->bracket_ns = INT64_MAX;
	last = out->readings[out->count - 1];
	for (size_t i = 0; i < out->count; i++) {
		struct timesync_reading *reading = &out->readings[i];

		reading->ticks = last.ticks - (uint64_t)ticks_between(&vote, reading, &last);
		out->bracket_ns = MIN(out->bracket_ns, reading->after_ns - reading->before_ns);
	}
	return true;
}

void burst_renumber(struct vetted_burst *burst, uint64_t ticks)
{
	for (size_t i = 0; i < burst->count; i++)
		burst->readings[i].ticks += ticks - burst->interval.ticks;
	burst->interval.ticks = ticks;
}

bool interval_count_wraps(const struct burst_interval *from, struct burst_interval *to,
			  uint64_t mask, struct rate_range rate)
{
	double least = MAX((double)(to->earliest_ns - from->latest_ns) / rate.most, 0);
	double most = MIN((double)(to->latest_ns - from->earliest_ns) / rate.least, 0x1p62);
	uint64_t ticks;

	if (least > most || most - least >= (double)mask)
		return false;
	ticks = (uint64_t)least;
	ticks += (to->ticks - from->ticks - ticks) & mask;
	/* Extended ticks have no room to wrap, so a 64-bit counter that does has restarted. */
	if (ticks < (uint64_t)least || (double)ticks > most + 1 ||
	    from->ticks + ticks < from->ticks)
		return false;
	to->ticks = from->ticks + ticks;
	return true;
}

struct rate_range interval_mean_rate(const struct burst_interval *from,
				     const struct burst_interval *to)
{
	double per_tick = 1 / (double)(to->ticks - from->ticks);

	return (struct rate_range){ (double)(to->earliest_ns - from->latest_ns) * per_tick,
				    (double)(to->latest_ns - from->earliest_ns) * per_tick };
}
