/* Each call must agree with a conversion that starts from nothing. */
#include <stdlib.h>

#include "life.h"
#include "lib/base/random.h"
#include "lib/client/device.h"

#define ROUNDS 3
#define NEIGHBOURS 8

static int64_t afresh_ns(struct timesync_device *device, uint64_t ticks,
			 const struct timesync_query *query, bool *is_settled)
{
	struct placement placement;
	struct view view;

	*is_settled = false;
	if (locate_for_device(device, ticks, query, &view, &placement) < 0)
		return INT64_MIN;
	*is_settled = placement.segment.settled;
	return line_time_ns(&placement.segment.line, ticks);
}

/* Of any size up to 2^@bits, and either sign. */
static int64_t jitter(struct life *life, unsigned int bits)
{
	uint64_t size = UINT64_C(1) << random_below(&life->random, bits);

	return (int64_t)random_below(&life->random, 2 * size) - (int64_t)size;
}

/* A line that is kept for the next value, or the next near time, must cover no other place. */
static bool neighbours_agree(struct life *life, struct timesync_device *device,
			     const struct answer *answer)
{
	struct timesync_query query = query_for(answer->stamp, answer->form);
	uint64_t ticks[NEIGHBOURS];
	int64_t ns[NEIGHBOURS];
	bool is_settled;

	for (size_t i = 0; i < NEIGHBOURS; i++)
		ticks[i] = answer->stamp->ticks + (uint64_t)(i ? jitter(life, 28) : 0);
	timesync_convert_batch(device, ticks, &query, ns, NULL, NULL, NEIGHBOURS);
	for (size_t i = 0; i < NEIGHBOURS; i++) {
		struct timesync_query moved = query;
		struct timesync_time time = { .ns = INT64_MIN };

		moved.near_ns += i ? jitter(life, 37) : 0;
		timesync_convert(device, ticks[i], &moved, &time);
		if (ns[i] != afresh_ns(device, ticks[i], &query, &is_settled) ||
		    time.ns != afresh_ns(device, ticks[i], &moved, &is_settled) ||
		    time.settled != is_settled)
			return false;
	}
	return true;
}

/* The two are calm, and so close that the second follows on from the first. */
static bool pair_agrees(struct timesync_device *device, const struct stamp *first,
			const struct stamp *second)
{
	struct timesync_query query = query_for(first, FORM_EXACT_NEAR);
	int64_t apart_ns = second->made_ns - first->made_ns;
	struct timesync_cursor cursor = { 0 };
	struct timesync_time time;

	query.clock = CLOCK_REALTIME;
	if (timesync_duration(device, first->ticks, second->ticks, &query, &time) == 0 &&
	    (apart_ns < time.earliest_ns || apart_ns > time.latest_ns))
		return false;
	return timesync_convert_next(device, &cursor, first->ticks, &query, &time) < 0 ||
	       timesync_convert_next(device, &cursor, second->ticks, &query, &time) < 0 ||
	       (second->wall_ns >= time.earliest_ns && second->wall_ns <= time.latest_ns);
}

static bool reverse_agrees(struct timesync_device *device, const struct stamp *stamp)
{
	const struct counter_run *run = &world.runs[stamp->run];
	struct timesync_query query = { .flags = TIMESYNC_ANY_EPOCH };
	uint64_t ticks, most_off = 4 + (uint64_t)(run->nominal_hz * 1e-4);

	return timesync_to_ticks(device, stamp->wall_ns, &query, &ticks) < 0 ||
	       ((ticks - stamp->ticks + most_off) & counter_mask(run->bits)) <= 2 * most_off;
}

/* The ticks at a time are then only a guess between two knots. */
static bool has_ever_paused(void)
{
	for (size_t i = 0; i <= world.run; i++)
		if (world.runs[i].paused_ns)
			return true;
	return false;
}

static bool follows_on(const struct stamp *first, const struct stamp *second)
{
	const struct counter_run *run = &world.runs[first->run];

	return first->is_calm && second->is_calm && first->run == second->run &&
	       first->epoch == second->epoch &&
	       (double)(second->made_ns - first->made_ns) / 1e9 * run->nominal_hz <
		       0.8 * (double)counter_mask(run->bits);
}

void agreement_check(struct life *life, struct timesync_device *device, enum interface interface)
{
	static const enum form forms[ROUNDS] = { FORM_ROUGH_NEAR, FORM_BARE, FORM_NEAR_NOW };

	for (size_t round = 0; round < ROUNDS; round++) {
		size_t i = random_below(&life->random, life->stamp_count);
		const struct stamp *stamp = &life->stamps[i];
		struct answer answer = { stamp, forms[round], interface, .source = NULL };

		if (!neighbours_agree(life, device, &answer))
			life_complain(life, &answer, "a batch or a cache differs");
		/* A locked store lags behind, and cannot know what has become of the counter. */
		if (interface == VIA_STORE && life->locker)
			continue;
		if (i > 0 && follows_on(stamp - 1, stamp) && !pair_agrees(device, stamp - 1, stamp))
			life_complain(life, &answer, "a duration or a stream is wrong");
		if (stamp->is_calm && !has_ever_paused() && !reverse_agrees(device, stamp))
			life_complain(life, &answer, "the ticks at a time are wrong");
	}
}
