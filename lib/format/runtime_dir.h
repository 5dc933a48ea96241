/* Where daemon and clients meet. */
#pragma once

#include <limits.h>

#define RUNTIME_DIR_SYSTEM "/run/timesync"
#define RUNTIME_SOCKET_NAME "socket"

/* $TIMESYNC_RUNTIME_DIR; else the system's for root; else the user's own. */
void runtime_dir_for_daemon(char path[PATH_MAX]);
/* $TIMESYNC_RUNTIME_DIR; else the user's own, if only that has a daemon; else the system's. */
void runtime_dir_for_client(char path[PATH_MAX]);
