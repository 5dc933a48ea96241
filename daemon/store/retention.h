/* Keeps the store within its age and size by dropping the oldest rows. It rewrites none. */
#pragma once

#include "database.h"

struct retention {
	int64_t max_age_ns;
	uint64_t max_bytes;
	int64_t now_realtime_ns;
	int64_t now_boottime_ns;
	uint32_t boot_tag;
};

/* Does a bounded amount of work in the caller's transaction. Returns true if there is more to do.
 * A device's newest knot always stays, as it carries the device's position and epoch on. */
bool retention_apply(struct store *store, const struct retention *limits);

/* Forgets a device if even its newest knot is too old, or it never had one. */
bool retention_drop_idle_device(struct store *store, const struct retention *limits,
				int64_t device_id);

/* A pushed device whose name was given up is no longer served. Its rows stay until they age out. */
void store_set_given_up(struct store *store, int64_t device_id, bool is_given_up);
bool store_is_given_up(struct store *store, int64_t device_id);
