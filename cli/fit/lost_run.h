/* Runs of bursts that neither a line nor order took, and that no segment spans. */
#pragma once

#include "reading_log.h"

/*
 * Only a gap between two epochs competes for stamps. So this marks each run's first burst as an
 * epoch by itself, and its last if the log ends there. Returns whether it found any.
 */
bool lost_run_mark(struct reading_log *log);
