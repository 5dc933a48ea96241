/*
 * Turns a device's bursts into knots. It does no I/O and reads no clock, so the daemon,
 * `timesync fit` and the simulations all run the same code.
 */
#pragma once

#include "tracker_types.h"

struct tracker;

/* @last is the device's newest knot from an earlier run or boot, or NULL. Its epoch goes on if the
 * counter has; otherwise the next number is used. */
int tracker_new(const struct tracker_config *config, const struct knot *last, struct tracker **out);
void tracker_free(struct tracker *tracker);

/* Takes new periods and a new allowance, and keeps what it has learnt. */
void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config);

/* A burst without readings reports a resync at which the device could not be read. */
void tracker_feed(struct tracker *tracker, const struct burst *burst, struct tracker_result *out);
/* At the end of a log. Bursts that are still held back may prove the counter unsteady. */
void tracker_finish(struct tracker *tracker, struct tracker_result *out);
