/* The client's side of the socket. Each call has a connection to itself, so none waits for another.
 */
#pragma once

#include "handle.h"

int connection_call(struct timesync *ts, struct wire_call *call);
/* The caller holds ts->lock, or is the only user. */
void connection_close_idle(struct timesync *ts);
