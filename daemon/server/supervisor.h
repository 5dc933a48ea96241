/* The daemon's own upkeep: watching devices and the host clock, and reporting to systemd. */
#pragma once

#include "requests.h"

struct supervisor;

/* It ends the event loop if the daemon cannot go on. */
int supervisor_new(struct event_base *base, struct service *service, struct supervisor **out);
void supervisor_free(struct supervisor *supervisor);

/* Tells systemd that the daemon is ready, at start and after a reload. */
void supervisor_announce_ready(struct supervisor *supervisor);
