/* The requests that a store can answer by itself, for the daemon and for `--file` alike. */
#pragma once

#include "database.h"
#include "lib/client/handle.h"

/* The request has been checked for size. @ts converts marks, and @uid says whose may be seen. The
 * store's own error is left for the caller's store_finish(). */
int store_answer(struct store *store, struct timesync *ts, uint32_t uid, struct wire_call *call);
