#include "burst_span.h"

#include <math.h>

struct burst_span burst_span_between(const struct timesync_reading *from,
				     const struct timesync_reading *to,
				     const struct counter_shape *shape, double tick_ns)
{
	const double least_ns = (double)(to->before_ns - from->after_ns);
	const double most_ns = (double)(to->after_ns - from->before_ns);
	const double ns = (least_ns + most_ns) / 2;
	const double moved_ns = (double)((to->ticks - from->ticks) & shape->mask) * tick_ns;

	return (struct burst_span){
		.ns = ns,
		.gain_ns = remainder(moved_ns - ns, ((double)shape->mask + 1) * tick_ns),
		.doubt_ns = (most_ns - least_ns) / 2 + (double)shape->step_ticks * tick_ns,
		/* Brackets with no width are times of arrival. */
		.is_sound = least_ns > 0 && most_ns > least_ns &&
			    !counter_is_blank(shape, from->ticks) &&
			    !counter_is_blank(shape, to->ticks),
	};
}
