/* A rate limit that permits bursts: a token bucket, kept as one moment in time. */
#pragma once

#include <stdbool.h>

#include "util.h"

struct rate_limit {
	int64_t interval_ns; /* one token comes this often */
	int64_t burst; /* and this many may be saved up */
};

/* Zero is a full one. */
struct token_bucket {
	int64_t full_at_ns;
};

/* When the next token is there, on CLOCK_MONOTONIC. */
static inline int64_t token_bucket_ready_ns(const struct token_bucket *bucket,
					    struct rate_limit limit)
{
	return bucket->full_at_ns - (limit.burst - 1) * limit.interval_ns;
}

static inline bool token_bucket_take(struct token_bucket *bucket, struct rate_limit limit,
				     int64_t now_ns)
{
	if (now_ns < token_bucket_ready_ns(bucket, limit))
		return false;
	bucket->full_at_ns = MAX(bucket->full_at_ns, now_ns) + limit.interval_ns;
	return true;
}
