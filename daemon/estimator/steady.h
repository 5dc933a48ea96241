/* Tracks a counter that keeps to a line: each burst is its next knot, or is held back. */
#pragma once

#include "epoch.h"

/* Returns false unless the burst is plainly the line's next. */
bool steady_follow(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out);
/*
 * For any other burst. Knots come once enough such bursts agree. Returns false if it was held and
 * agrees with none.
 */
bool steady_hold_back(struct epoch *epoch, const struct raw_burst *raw, struct tracker_result *out);
