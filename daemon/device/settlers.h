/* Each caller's share of one device's early resyncs, so that a greedy one slows only itself. */
#pragma once

#include "lib/base/rate_limit.h"

#define SETTLERS_REMEMBERED 64

/* All zero to begin with. For one thread. */
struct settlers {
	struct settler {
		int64_t key;
		struct token_bucket resyncs;
		struct token_bucket knots;
		struct token_bucket commits;
	} entries[SETTLERS_REMEMBERED];
};

/* When the caller may have a resync. It pays only if that is before @planned_ns, when one is due.
 */
int64_t settlers_book_resync(struct settlers *settlers, uint32_t uid, int32_t pid, int64_t now_ns,
			     int64_t planned_ns);
/* Whether the store should take the knot at once, rather than with the rest of the minute's. */
bool settlers_take_commit(struct settlers *settlers, uint32_t uid, int64_t now_ns);
