/*
 * What one resync leaves, in the layout that page, socket and calibration file share.
 * docs/formats.md gives the fields, and lib/timeline/segment.c makes times and bounds from them.
 */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "slope.h"
#include "timesync.h"

/* flags also holds the TIMESYNC_KNOT_* bits. */
#define KNOT_ORDER_ONLY 0x2000u /* the counter stopped or changed speed since the knot before */
#define KNOT_AFTER_PAUSE 0x4000u /* an epoch's first: the counter only stood still in the gap */
#define KNOT_FILLER 0x8000u /* a stand-in for a lost knot */

/* A smaller step of CLOCK_REALTIME does not end a stretch. */
#define KNOT_LEAST_STEP_NS NS_PER_MS

struct knot {
	uint64_t ticks; /* extended to 64 bits; rises strictly within an epoch */
	int64_t realtime_ns;
	uint64_t arrival_slope; /* from knot_link(): the line from the knot before */
	uint32_t epoch;
	uint16_t flags;
	uint16_t bits; /* the counter's width */
	uint32_t
		early_ns; /* the counter reached @ticks no more than this before the times given, */
	uint32_t late_ns; /* and had left it by this much after them */
	uint64_t bow_ns; /* how far wander may bend the truth from the line that arrives here */
	uint64_t host_bow_ns; /* likewise for slews of the host clock */
	int64_t monotonic_ns; /* this and the next two are in the initial time namespace */
	int64_t raw_ns;
	int64_t boottime_ns;
	uint64_t raw_slope; /* the measured rate from here on */
	uint64_t monotonic_slope;
	uint32_t spread_ppb; /* how far the true rate may be from raw_slope just after this knot */
	uint32_t host_spread_ppb;
	uint32_t wander_ppb;
	uint32_t lifetime_ms; /* 0: it predicts nothing, as it was published only with its successor
			       */
	uint32_t stretch_offset; /* from knot_link(): knots since the start of its stretch */
	uint32_t boot_tag; /* the first 32 bits of the host's boot ID */
	uint32_t bracket_ns;
	uint32_t reserved;
};

static_assert(sizeof(struct knot) == 128, "the layout is part of the formats");

static inline bool knot_is_withdrawn(const struct knot *knot)
{
	return (knot->flags & (TIMESYNC_KNOT_VOID | KNOT_FILLER)) == TIMESYNC_KNOT_VOID;
}

/* How far CLOCK_REALTIME was stepped between two knots of one boot. */
static inline int64_t knot_step_ns(const struct knot *previous, const struct knot *knot)
{
	return (knot->realtime_ns - knot->monotonic_ns) -
	       (previous->realtime_ns - previous->monotonic_ns);
}

/*
 * Fills in the fields that follow from the knot before (NULL for none). A stretch is a run of knots
 * of one epoch with no step of CLOCK_REALTIME, so that both ticks and time can be searched for.
 */
static inline void knot_link(struct knot *knot, const struct knot *previous)
{
	knot->arrival_slope = 0;
	knot->stretch_offset = 0;
	if (!previous || previous->epoch != knot->epoch)
		return;
	knot->arrival_slope =
		slope_from_ratio((uint64_t)(knot->monotonic_ns - previous->monotonic_ns),
				 knot->ticks - previous->ticks);
	if (knot_step_ns(previous, knot) > -KNOT_LEAST_STEP_NS &&
	    knot_step_ns(previous, knot) < KNOT_LEAST_STEP_NS)
		knot->stretch_offset = previous->stretch_offset + 1;
}
