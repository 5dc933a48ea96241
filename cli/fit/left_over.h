/* The bursts at a log's two ends that brought no knot. */
#pragma once

#include "lib/format/knot.h"
#include "reading_log.h"

/*
 * The tracker turns to order only after many bursts, and at an end there may be too few. So this
 * marks them as unsteady, or all of a log that @is_refused, if the counter only loses time there.
 * Returns whether it marked any.
 */
bool left_over_mark(struct reading_log *log, bool is_refused, uint64_t step_ticks);

/* Stamps from before the log's @first knot get its rate, whose doubt must cover those bursts. */
void left_over_widen_first(const struct reading_log *log, struct knot *first);
