/* Converts the stamps of one input: each by itself, as a stream, or by when they arrived. */
#pragma once

#include "place.h"

/* Why a stamp gave -EILSEQ. */
enum stamp_doubt {
	DOUBT_NONE,
	DOUBT_STEP_BACK, /* which no wrap or reset explains */
	DOUBT_LONG_JUMP, /* which may as well be a step back */
	DOUBT_WRAP_OR_RESET,
	DOUBT_WHICH_BOOT,
	DOUBT_HIDDEN_RESET, /* the stamps rise, but a reset may lie between them */
	DOUBT_UNREAD_BOOT, /* one that ended before its counter was read */
	DOUBT_TOO_EARLY, /* these two are for the time of arrival */
	DOUBT_TOO_LATE,
};

/* It owns nothing, so a copy carries on by itself. */
struct timesync_stamps {
	struct stamp_source source;
	struct stamp_place last;
	int128_t doubted_length; /* from @last to the stamp that raised DOUBT_WRAP_OR_RESET */
	uint64_t unread_ticks; /* a boot that ends below these may not be @last's epoch */
	uint64_t most_arrived_ticks; /* what the counter can have shown by the end of the arrival */
	int finest_exponent; /* stamps with it cannot narrow the hidden step any further */

	/* The caller may set these after stamps_start(). */
	bool is_stream;
	bool is_table; /* a row may lie up to an eighth of a wrap before the last */
	bool keeps_epoch; /* stamps that stand alone stay in the first one's, if they fit it */
	bool doubts_long_jumps; /* a wrap or a boot may pass between two stamps */
	uint32_t trusted_epoch; /* but up to this one, each boot is known to have a stamp */
	uint32_t doubted_epoch; /* from this one on, unless 0, a reset may lead to an unread boot */
	bool saw_sign_of_reset; /* since the last stamp */

	bool follows; /* the next stamp goes on from @last */
	uint32_t after_epoch; /* else it lies after this one */
	enum stamp_doubt doubt; /* about the last stamp that was refused */
	enum stamp_doubt lasting_doubt; /* about every further one */
	bool fell_in_doubt; /* so more than one reset may have passed since @last */
	/* What shows whether trust was due: */
	bool is_irregular; /* an epoch was skipped, or was left by a step that is no sure reset */
	uint32_t certain_epoch; /* a reset led to it with no other choice */
};

int stamps_start(struct timesync_stamps *stamps, struct timesync_device *device,
		 const struct timesync_stamp_form *form, const struct timesync_query *query);

int stamps_convert(struct timesync_stamps *stamps, struct decimal stamp, struct timesync_time *out);

/* Whether @stamp steps back, but @next goes on within a second of the stamp before. */
bool stamps_pass_over(const struct timesync_stamps *stamps, struct decimal stamp,
		      struct decimal next);

/* How long a line may take from its stamp to the host. */
#define STAMP_MAX_DELAY_NS (10 * NS_PER_S)

/* Lines that reached the host within a stretch of CLOCK_REALTIME. */
struct stamp_arrival {
	int64_t from_ns, to_ns;
};

/* Call when the lines that follow have arrived at another time. */
static inline void stamps_begin_arrival(struct timesync_stamps *stamps)
{
	stamps->most_arrived_ticks = 0;
	stamps->after_epoch = 0;
}

/* Converts a log's stamp by when it arrived. */
int stamps_convert_arrived(struct timesync_stamps *stamps, struct decimal stamp,
			   const struct stamp_arrival *arrival, struct timesync_time *out);

/* How long a span lasts that begins at the stamp just converted. */
int stamps_convert_length(const struct timesync_stamps *stamps, struct decimal length, int64_t *ns);

/* The places that a stamp could have, as timesync_list_candidates() gives them. */
int stamps_list_candidates(const struct timesync_stamps *stamps, struct decimal stamp,
			   struct timesync_candidate *out, size_t capacity, size_t *count);
