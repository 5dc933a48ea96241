/* All that the daemon has to do with systemd. A build without libsystemd runs as if there were
 * none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sends a line of sd_notify(3), such as "READY=1". */
void service_manager_notify(const char *state);
/* How soon it wants each "WATCHDOG=1", or 0 if it wants none. */
uint64_t service_manager_watchdog_us(void);
/* The socket that it passed; -ENOENT if none, -EINVAL if it is no listening Unix stream socket. */
int service_manager_socket(void);
/* Returns false unless standard error is the journal, and that took the line. @device may be NULL.
 */
bool service_manager_log(int priority, const char *device, const char *line);
