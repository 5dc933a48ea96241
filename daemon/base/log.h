/* The daemon's messages: structured in the journal under systemd, else lines on standard error. */
#pragma once

#include <syslog.h>

#include "lib/base/util.h"

/* Any thread may call it. @device may be NULL. Control characters are escaped, and a flood of
 * messages about one device is cut short. */
PRINTF_LIKE(3, 4) void log_message(int priority, const char *device, const char *format, ...);
