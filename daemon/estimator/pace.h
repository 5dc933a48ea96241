/* When to resync next, and how far apart bursts usually are. */
#pragma once

#include "tracker_types.h"

#define PACE_INTERVALS 8
/* A line that has held for this many periods is not there by chance. */
#define STEADY_PERIODS 16

/* All zero to begin. */
struct pace {
	size_t bursts;
	int64_t last_burst_ns;
	int64_t intervals_ns[PACE_INTERVALS];
	int64_t disturbed_ns;
	bool is_resumed; /* a line is known already, so the first interval may be a silence */
	double excess_knots; /* how far the knots so far are ahead of their average ration */
};

void pace_note_burst(struct pace *pace, const struct tracker_config *config, int64_t raw_ns);
/* Resyncs come quickly after this, and ever further apart. */
void pace_disturb(struct pace *pace);
int64_t pace_next_ns(struct pace *pace, const struct tracker_config *config, size_t new_knots,
		     bool rate_is_moving);
/* The calm period, or else the interval that has been observed; a second at least. */
int64_t pace_usual_ns(const struct pace *pace, const struct tracker_config *config);
/* So many periods as a time. Those of a log may be shorter than a second. */
int64_t pace_steady_ns(const struct pace *pace, const struct tracker_config *config);
/* How long a knot may be extrapolated, and the host's clocks count as watched. */
int64_t pace_lifetime_ns(const struct pace *pace, const struct tracker_config *config);
