/* Replies that were false by one offset, where no line was sharp enough to prove it. */
#pragma once

#include "reading_log.h"

/*
 * A counter falls only when it restarts. So where any other fall and a leap cancel, with a line
 * between them, this marks the bursts between as false since @pass. Returns whether it found any.
 */
bool false_run_mark(struct reading_log *log, uint8_t pass);
