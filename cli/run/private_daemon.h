/* A daemon for one job, with its pages and store in a temporary folder. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "cli/io/options.h"

/* Start it as all zero. */
struct private_daemon {
	char folder[PATH_MAX]; /* also its runtime directory; empty if there is none */
	int folder_lock;
	const struct option_list *devices;
	pid_t pid;
};

/* The daemon inherits the caller's blocked signals, and dies with the caller. Stop it even if this
 * fails. */
int private_daemon_start(struct private_daemon *daemon, const struct option_list *devices);

/* Fails if it was started and has ended. */
int private_daemon_check(struct private_daemon *daemon);

/* Starts it again if it has ended. Its pages and store carry on. Returns whether it did. */
bool private_daemon_revive(struct private_daemon *daemon);

/* Shows what the daemon logged, which says why a driver found nothing. */
void private_daemon_show_log(const struct private_daemon *daemon);

/* Ends it and removes its folder. Harmless if it was never started. */
void private_daemon_stop(struct private_daemon *daemon);
