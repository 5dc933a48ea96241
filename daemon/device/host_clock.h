/* Reads the host's clocks against each other, and the kernel's NTP state. It never sets them. */
#pragma once

#include "daemon/estimator/tracker.h"

/* Any thread may call these. */
void host_clock_sample(struct host_sample *out);
/* How far CLOCK_REALTIME may be from UTC, or -1 if the kernel does not know. */
int64_t host_clock_utc_error_ns(void);
