#include "order.h"

#include <stdlib.h>

#define SLEW_ROOM 1.125
/* An unsteady clock that is boosted stays well under this. Beyond it, the counter was set. */
#define MOST_SPEED_UP 4
/* Less is noise in the offset of CLOCK_BOOTTIME. */
#define LEAST_SUSPEND_NS NS_PER_MS

static double ticks_in(const struct order_rules *rules, double ns)
{
	return SLEW_ROOM * ns / rules->fastest_ns + (double)rules->shape.step_ticks;
}

bool order_read(const struct raw_burst *raw, const struct order_rules *rules,
		struct order_point *out)
{
	const struct timesync_reading *previous = NULL;
	size_t rises = 0, breaks = 0;
	bool is_borne_out = false;

	for (const struct timesync_reading *reading = raw->readings; reading <= raw_burst_last(raw);
	     reading++) {
		uint64_t moved =
			previous ? (reading->ticks - previous->ticks) & rules->shape.mask : 0;
		bool rose;

		if (counter_is_blank(&rules->shape, reading->ticks))
			continue;
		rose = previous &&
		       (double)moved <=
			       MOST_SPEED_UP * ticks_in(rules, (double)(reading->after_ns -
									previous->before_ns));
		/* A false reply breaks with its neighbours, so each must be borne out by one. */
		if (!previous || (rose && (moved || !is_borne_out))) {
			out->ticks = reading->ticks;
			out->before_ns = reading->before_ns;
			out->after_ns = reading->after_ns;
			out->lower_ns = moved ? previous->before_ns : INT64_MIN;
		}
		if (reading->ticks == out->ticks)
			out->still_ns = reading->before_ns;
		is_borne_out = !previous || rose;
		rises += rose;
		breaks += previous && !rose;
		previous = reading;
	}
	out->host = out->still_host = raw->host;
	out->has_stood = false;
	return previous && rises >= 2 * breaks;
}

struct order_point order_point_of_knot(const struct knot *knot)
{
	return (struct order_point){
		.ticks = knot->ticks,
		.still_ns = knot->raw_ns - knot->early_ns,
		.still_host.boottime_offset_ns = knot->boottime_ns - knot->monotonic_ns,
	};
}

/* The most ticks that fit between the two at the fastest rate, with room for a slewed clock. */
static double order_reach(const struct order_rules *rules, const struct order_point *from,
			  const struct order_point *to)
{
	return ticks_in(rules, (double)(to->after_ns - from->still_ns));
}

bool order_fits_restart(const struct order_rules *rules, const struct order_point *from,
			const struct order_point *to)
{
	return (double)counter_shown(&rules->shape, to->ticks) <= order_reach(rules, from, to);
}

uint64_t order_rise(const struct order_rules *rules, const struct order_point *from,
		    const struct order_point *to)
{
	uint64_t moved = (to->ticks - from->ticks) & rules->shape.mask;
	double top = (double)counter_top(&rules->shape);
	double reach = order_reach(rules, from, to);
	double most = (rules->is_unsteady ? MOST_SPEED_UP : 1) * reach +
		      rules->unseen_ns / rules->fastest_ns;

	/* The raw clock stands still in a suspend, so it says nothing of the reach. */
	if (llabs(to->host.boottime_offset_ns - from->still_host.boottime_offset_ns) >=
	    LEAST_SUSPEND_NS)
		return 0;
	if (to->after_ns <= from->still_ns || reach > top ||
	    (double)moved > MIN(most, MAX(reach, top / 2)) || from->ticks + moved < from->ticks)
		return 0;
	/* A steady counter may have met with any fault: a restart, or a jump past the wrap. */
	if (!rules->is_unsteady && (order_fits_restart(rules, from, to) || 2 * reach > top))
		return 0;
	/* A restart is likelier than a speed that has never been seen. */
	return (double)moved > reach && order_fits_restart(rules, from, to) ? 0 : moved;
}
