/* Converts the stamps of one input, by the rules that docs/files.md states. */
#pragma once

#include "boots.h"

/* Why a stamp was refused. */
enum stamp_doubt {
	DOUBT_NONE,
	/* With -ENOTUNIQ: */
	DOUBT_WHICH_BOOT, /* or which wrap, after a line that had its place */
	DOUBT_UNREAD_BOOT, /* one that ended before its counter was read */
	DOUBT_ROW_ORDER,
	/* With -EILSEQ: */
	DOUBT_STEP_BACK, /* which no wrap or reset explains */
	DOUBT_TOO_MANY_RESETS,
	DOUBT_MISSED_WRAPS,
	DOUBT_NEAR_LOST,
	DOUBT_TOO_EARLY, /* these two are for the time of arrival */
	DOUBT_TOO_LATE,
};

/* Lines of a log between two steps back or boot messages. */
struct stamp_run {
	int128_t first_quanta, last_quanta;
	uint128_t until; /* the latest point that leaves a place for each later line */
	uint64_t last_line;
};

/* It owns nothing, so a copy carries on by itself. */
struct timesync_stamps {
	struct stamp_source source;
	struct stamp_place last;
	struct quanta_range no_rival; /* such stamps need no search to stay in @last's boot */
	uint64_t no_rival_key; /* of the search that found them; 0 if the query says so */
	uint128_t latest; /* the point that the query still limits @last to; or 0 */
	struct unread_boot unread;
	uint64_t boot; /* of @last; 0 before the first stamp */
	uint64_t answered;
	uint64_t unplaced_after; /* 1 + @answered when a stamp last lay past the history */
	uint64_t first_ticks; /* of the stamp that the near time placed */
	uint64_t most_arrived_ticks; /* what the counter can have shown by the end of the arrival */
	uint32_t after_epoch; /* the last stamp that was looked for lies after this one */
	int finest_exponent; /* stamps with it cannot narrow the hidden step any further */
	enum stamp_doubt doubt;
	bool is_stream; /* TIMESYNC_ORDER_STREAM */
	bool has_near;
	bool near_is_of_last; /* which was refused; the near time still waits for a place */
	bool is_sure; /* of @last; otherwise that is the earliest place that its stamp can have */
	bool may_have_missed_reset;

	/* The caller may set these. */
	const struct stamp_run *run; /* the next stamp's, if the log has been read ahead */
	enum { STAMPS_ALONE, STAMPS_AS_ROWS, STAMPS_IN_ORDER } method;
	bool follows_boot_message; /* matters only while @near_is_of_last */
	bool follows_stray; /* a stamp since @last was left out, and may have been true */
	bool begins_track; /* the next row may lie anywhere among those so far */
	bool can_read_ahead; /* then -EINPROGRESS asks for @run, and for the stamp again */
};

int stamps_start(struct timesync_stamps *stamps, struct timesync_device *device,
		 const struct timesync_stamp_form *form, const struct timesync_query *query);

int stamps_convert(struct timesync_stamps *stamps, struct decimal stamp, struct timesync_time *out);

static inline bool stamps_may_meet_later_boot(const struct timesync_stamps *stamps)
{
	return !stamps->last.is_in_newest_epoch || stamps->source.device->timeline->source->is_live;
}

/* The next stamp may be from another boot, although it does not step back. */
static inline void stamps_note_boot_message(struct timesync_stamps *stamps)
{
	stamps->follows_boot_message = true;
	if (!stamps->is_stream)
		stamps->no_rival = NO_QUANTA;
}

/* How long the counter takes from a restart to the last stamp, and to repeat it. */
void stamps_measure_last(const struct timesync_stamps *stamps, double *from_zero_ns,
			 double *period_ns);

/* Whether stamps were kept in the near time's boot that a later one fits too. */
bool stamps_may_have_missed_reset(const struct timesync_stamps *stamps);

/* Sets the @until of each of a log's runs. */
int stamps_limit_runs(const struct timesync_stamps *stamps, struct stamp_run *runs, size_t count);

/* How long a line may take from its stamp to the host. */
#define STAMP_MAX_DELAY_NS (10 * NS_PER_S)

/* Lines that reached the host within a stretch of CLOCK_REALTIME. Only the daemon's notes give it a
 * length. */
struct stamp_arrival {
	int64_t from_ns, to_ns;
};

/* Call when the lines that follow have arrived at another time. */
static inline void stamps_begin_arrival(struct timesync_stamps *stamps)
{
	stamps->most_arrived_ticks = 0;
}

/* Converts a log's stamp by when it arrived. */
int stamps_convert_arrived(struct timesync_stamps *stamps, struct decimal stamp,
			   const struct stamp_arrival *arrival, struct timesync_time *out);

/* How long a span lasts that begins at the stamp just converted. */
int stamps_convert_length(const struct timesync_stamps *stamps, struct decimal length, int64_t *ns);

/* The places that a stamp could have, as timesync_list_candidates() gives them. */
int stamps_list_candidates(const struct timesync_stamps *stamps, struct decimal stamp,
			   struct timesync_candidate *out, size_t capacity, size_t *count);
