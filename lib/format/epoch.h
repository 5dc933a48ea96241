/*
 * What describes an epoch, in the layout that page, socket and calibration file share. Each record
 * also sums up all that came before its epoch, so dropping older history loses no range.
 */
#pragma once

#include "knot.h"

/* Every value shown in some part of history was below both; all zero if there is no such part. */
struct count_limit {
	uint64_t ticks;
	double s; /* ticks over the nominal rate of their own epoch */
};

#define EPOCH_PARTIAL 0x1u /* `earlier` and `repeated_ns` leave out some epochs */

struct epoch_record {
	uint32_t epoch;
	uint16_t bits;
	uint16_t flags;
	double nominal_hz;
	uint64_t step_ticks;
	uint64_t first_ticks; /* of its first knot */
	int64_t first_ns;
	struct count_limit earlier; /* all earlier epochs, and the gaps up to this one */
	int64_t repeated_ns; /* CLOCK_REALTIME has shown no later time twice */
};

static_assert(sizeof(struct epoch_record) == 64, "the layout is part of the formats");

static inline bool uptime_ran_on(int64_t wall_ns, int64_t uptime_rise_ns)
{
	return (uint64_t)wall_ns - (uint64_t)uptime_rise_ns + KNOT_LEAST_STEP_NS <
	       2 * KNOT_LEAST_STEP_NS;
}

/*
 * The wall clock measures the gap between two boots, unless the later one has been up for longer:
 * then it was set back. A container gets a new boot ID while the uptime runs on, which is no
 * reboot.
 */
static inline int64_t reboot_gap_ns(int64_t wall_ns, int64_t uptime_rise_ns, int64_t uptime_ns)
{
	return MAX(MAX(wall_ns, uptime_ran_on(wall_ns, uptime_rise_ns) ? 0 : uptime_ns), 0);
}

/* The time from one knot to a later one, of any boot, or of a log. */
static inline int64_t knot_gap_ns(const struct knot *before, const struct knot *after)
{
	int64_t wall_ns = (int64_t)((uint64_t)after->realtime_ns - (uint64_t)before->realtime_ns);
	int64_t raw_ns = (int64_t)((uint64_t)after->raw_ns - (uint64_t)before->raw_ns);
	int64_t boot_ns = (int64_t)((uint64_t)after->boottime_ns - (uint64_t)before->boottime_ns);

	if (before->boot_tag != after->boot_tag)
		return reboot_gap_ns(wall_ns, boot_ns, after->boottime_ns);
	if (!after->boot_tag && wall_ns > 0)
		return wall_ns;
	return MAX(MAX(raw_ns, boot_ns), 0);
}

/* What to add to CLOCK_MONOTONIC at @before for it to run on into the boot of the next knot. */
static inline int128_t knot_boot_shift_ns(const struct knot *before, const struct knot *after)
{
	if (before->boot_tag == after->boot_tag)
		return 0;
	return (int128_t)after->monotonic_ns - knot_gap_ns(before, after) - before->monotonic_ns;
}

/* No oscillator runs faster than its measured rate by more than one part in this many. */
#define RATE_ROOM 128

/* The most that a counter like the knot's counts in @ns. */
static inline uint64_t knot_most_ticks_in(const struct knot *knot, int64_t ns)
{
	double ticks =
		(double)MAX(ns, 0) * (1 + 1.0 / RATE_ROOM) / slope_to_double(knot->raw_slope | 64);

	return (uint64_t)MIN(ticks, 0x1p62);
}

/* The same, counted on from the knot. */
static inline uint64_t knot_most_ticks_after(const struct knot *knot, int64_t ns)
{
	uint64_t ticks = knot_most_ticks_in(knot, ns);

	return knot->ticks + MIN(ticks, UINT64_MAX - knot->ticks);
}

static inline void count_limit_raise(struct count_limit *limit, uint64_t ticks, double nominal_hz)
{
	ticks += ticks < UINT64_MAX;
	limit->ticks = MAX(limit->ticks, ticks);
	if (nominal_hz > 0)
		limit->s = MAX(limit->s, (double)ticks / nominal_hz);
}

/* A stamp that counts on across wraps may fit an epoch that wraps sooner, however large it is. */
static inline void count_limit_take_wrap(struct count_limit *limit, unsigned int bits,
					 double nominal_hz, unsigned int kept_bits, double kept_hz)
{
	if (bits < kept_bits || (bits < 64 && nominal_hz > kept_hz))
		count_limit_raise(limit, UINT64_C(1) << 62, nominal_hz);
}

/* Takes in the epoch that ends at @last, and the gap from there to @first, which begins another. */
static inline void count_limit_take_gap(struct count_limit *limit, const struct knot *last,
					double last_hz, const struct knot *first, double first_hz)
{
	int64_t gap_ns = knot_gap_ns(last, first);
	uint64_t restarted_ticks = knot_most_ticks_in(first, gap_ns);

	count_limit_raise(limit, knot_most_ticks_after(last, gap_ns), last_hz);
	count_limit_take_wrap(limit, last->bits, last_hz, first->bits, first_hz);
	count_limit_raise(limit, MAX(first->ticks, restarted_ticks), first_hz);
}

/* Call for each pair of neighbours in turn. */
static inline void epoch_record_note_step(struct epoch_record *record, const struct knot *previous,
					  const struct knot *knot)
{
	/* The step may have come at any moment between them. */
	int64_t reached_ns = previous->realtime_ns;

	/* Only CLOCK_MONOTONIC is free of steps in a log. */
	if (previous->boot_tag != knot->boot_tag)
		reached_ns += knot_gap_ns(previous, knot);
	else
		reached_ns += MAX(MAX(knot->boottime_ns - previous->boottime_ns,
				      knot->monotonic_ns - previous->monotonic_ns),
				  0);
	if (reached_ns - knot->realtime_ns >= KNOT_LEAST_STEP_NS)
		record->repeated_ns = MAX(record->repeated_ns, reached_ns + knot->late_ns);
}

/*
 * Completes the record of the epoch that @first begins, whose rate and step are set. @last is the
 * newest sound knot before it, or NULL; @previous is the record of the epoch before, or NULL.
 */
static inline void epoch_record_begin(struct epoch_record *record, const struct knot *first,
				      const struct epoch_record *previous, const struct knot *last)
{
	record->epoch = first->epoch;
	record->bits = first->bits;
	record->first_ticks = first->ticks;
	record->first_ns = first->realtime_ns;
	record->flags = previous ? previous->flags : last ? EPOCH_PARTIAL : 0;
	record->earlier = previous ? previous->earlier : (struct count_limit){ 0 };
	record->repeated_ns = previous ? previous->repeated_ns : 0;
	if (!last)
		return;
	count_limit_take_gap(&record->earlier, last, (previous ? previous : record)->nominal_hz,
			     first, record->nominal_hz);
	epoch_record_note_step(record, last, first);
}

/* What a file that ends before its device's history does says about the rest. */
struct later_history {
	uint64_t epoch_ticks; /* the file's last epoch reached this, with the gap after it */
	int64_t epoch_end_ns; /* and had its last knot then */
	struct count_limit limit; /* all later epochs and gaps */
};
