/* The bursts that a pass has left without knots, and the edges of its epochs. */
#pragma once

#include "lib/format/knot.h"
#include "reading_log.h"

/*
 * The tracker turns to order only after many bursts, and an end or a restart may come first. So
 * this marks each run of them as unsteady, if the counter only rises or restarts there. @last is
 * the log's last knot, or NULL if all of it was refused. Returns whether it marked any.
 */
bool left_over_mark(struct reading_log *log, const struct knot *last, uint64_t step_ticks);

/* How often the counter of a refused log restarted; 0 unless that is why it was refused. */
size_t left_over_restarts(struct reading_log *log);

/* Stamps from before the log's @first knot get its rate, whose doubt must cover those bursts. */
void left_over_widen_first(const struct reading_log *log, struct knot *first);
