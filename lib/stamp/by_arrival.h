/* What the daemon's log of a board tells besides the arrival of its lines. */
#pragma once

#include "stamps.h"

/* The board announced a boot at this time of CLOCK_REALTIME, so no line from here on is from an
 * epoch that was read before. */
void stamps_note_boot(struct timesync_stamps *stamps, int64_t booted_ns);
