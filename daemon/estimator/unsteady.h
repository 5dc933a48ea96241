/* Tracks a counter that stops or changes speed, by order alone, until it keeps to a line again. */
#pragma once

#include "epoch.h"

/* Call with each burst that was held back and agrees with no other. True if it is time to begin. */
bool unsteady_note_rise(struct epoch *epoch, const struct raw_burst *raw, bool counts);
/* Call with each burst that shows the same value as the one before. */
void unsteady_note_stand(struct epoch *epoch, const struct raw_burst *raw);

void unsteady_begin(struct epoch *epoch);
void unsteady_take(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out);
