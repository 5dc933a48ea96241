/* Places the stamps of a log by when their lines reached the host. */
#include "step.h"

static int place_by_arrival(struct timesync_stamps *stamps, int128_t quanta, int exponent,
			    const struct stamp_arrival *arrival)
{
	struct stamp_source wall = stamps->source;
	struct timesync_time time;
	struct stamp_place next;
	double delay_ns, room_ticks;
	int r;

	wall.query.clock = CLOCK_REALTIME;
	wall.query.flags = (wall.query.flags & TIMESYNC_PREDICTED) | TIMESYNC_NEAR;
	wall.query.near_ns = arrival->from_ns;
	r = stamp_locate(&wall, quanta, (struct stamp_search){ .after_epoch = stamps->after_epoch },
			 &next);
	if (r != 0)
		return r;
	stamp_time(&wall, &next, exponent, &time);
	delay_ns = (double)arrival->from_ns - (double)time.latest_ns;
	if (time.earliest_ns > arrival->to_ns)
		return refuse(stamps, DOUBT_TOO_LATE);
	if (delay_ns > (double)STAMP_MAX_DELAY_NS ||
	    (next.scale.period && delay_ns > parts_ns(&next, next.scale.period) / 4))
		return refuse(stamps, DOUBT_TOO_EARLY);

	room_ticks = ((double)arrival->to_ns - (double)time.ns) * next.nominal_hz / 1e9;
	next.key = 0;
	r = stamp_move(&stamps->source, &next, next.ticks);
	if (r == 0) {
		stamps->last = next;
		stamps->most_arrived_ticks = next.ticks + (uint64_t)CLAMP(room_ticks, 0, 0x1p60);
	}
	return r;
}

/* Lines that arrive together follow on, but not from a gap, where a boot may have gone unseen. */
static int follow_arrived(struct timesync_stamps *stamps, int128_t quanta, int exponent,
			  const struct stamp_arrival *arrival)
{
	struct stamp_place *last = &stamps->last;
	struct step step = measure_step(last, quanta, false);
	int128_t ticks = stamp_ticks(&last->scale, last->parts + last->shift + step.length);
	bool fits = step.is_possible && ticks <= stamps->most_arrived_ticks;
	bool is_in_gap = stamp_is_in_gap(last);

	if (fits && !step.falls && !is_in_gap && take_step(stamps, &step, last) == 0)
		return 0;
	/* A step back that is no wrap is a reset. */
	if (step.falls && !fits && !is_in_gap) {
		stamps->after_epoch = stamp_epoch(last);
		stamps->most_arrived_ticks = 0;
	}
	return place_by_arrival(stamps, quanta, exponent, arrival);
}

int stamps_convert_arrived(struct timesync_stamps *stamps, struct decimal stamp,
			   const struct stamp_arrival *arrival, struct timesync_time *out)
{
	struct stamp_place *last = &stamps->last;
	int128_t quanta;
	int r = read_stamp(stamps, stamp, &quanta);

	if (r != 0)
		return r;
	r = stamps->most_arrived_ticks ? follow_arrived(stamps, quanta, stamp.exponent, arrival) :
					 place_by_arrival(stamps, quanta, stamp.exponent, arrival);
	if (r == 0)
		stamp_time(&stamps->source, last, stamp.exponent, out);
	return r;
}
