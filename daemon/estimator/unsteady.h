/* Tracks a counter that stops or changes speed, by order alone, until it keeps to a line again. */
#pragma once

#include "epoch.h"

/* A noisy oscillator has been given its line by the sixth burst. */
#define UNSTEADY_MOST_RISES 6

/* Call with each burst that was held back and agrees with no other. True if it is time to begin. */
bool unsteady_note_rise(struct epoch *epoch, const struct raw_burst *raw, bool counts);
/* Call with each burst that shows the same value as the one before. */
void unsteady_note_stand(struct epoch *epoch, const struct raw_burst *raw);

/* Ends the epoch, with the burst that was still to be borne out. */
void unsteady_note_restart(struct epoch *epoch, struct tracker_result *out);
void unsteady_begin(struct epoch *epoch);
/* A burst that @is_on_line, by hindsight, waits to begin that line with the next ones. */
void unsteady_take(struct epoch *epoch, const struct raw_burst *raw, bool is_on_line,
		   struct tracker_result *out);
/* Gives a burst's last reading an epoch of its own. Fails if it is blank. */
bool unsteady_take_alone(struct epoch *epoch, const struct raw_burst *raw,
			 struct tracker_result *out);
/* Settles what the counter last showed, if no more readings will come. */
void unsteady_finish(struct epoch *epoch, struct tracker_result *out);
