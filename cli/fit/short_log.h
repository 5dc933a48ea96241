/* The allowance for an RC oscillator whose log is too short for the tracker to learn one. */
#pragma once

#include "reading_log.h"

/*
 * Returns it as a fraction a second, or 0 if the log is long, or if its rate is as close to the
 * nominal one, and as steady, as a crystal's.
 */
double short_log_wander(const struct reading_log *log, uint64_t step_ticks);
