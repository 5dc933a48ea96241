#pragma once

#include "timesync.h"

/* The top of each of the calling thread's stacks. */
void ids_get_external(struct timesync_external_ids *out);
