/* What the counter did from one burst to another, by a given rate and with no vetting. */
#pragma once

#include "burst_interval.h"

struct burst_span {
	double ns;
	double gain_ns; /* of the counter on the host's clock */
	double doubt_ns;
	bool is_sound; /* its time runs forwards, and its two readings may be true */
};

struct burst_span burst_span_between(const struct timesync_reading *from,
				     const struct timesync_reading *to,
				     const struct counter_shape *shape, double tick_ns);
