/* Words the refusal of a stamp that fits more than one place. */
#pragma once

#include "timesync.h"

#define CANDIDATES_SHOWN 6

/* Lists the first CANDIDATES_SHOWN of @count, each with the option that picks it. @remedy, unless
 * it is NULL, replaces the advice on --near. The text lasts until the next call. */
const char *candidates_explain(const struct timesync_candidate *candidates, size_t count,
			       const struct timesync_query *query, const char *remedy);
