/* Keeps a second daemon out of a store, by whatever path or link that one names it. */
#pragma once

#include <stdint.h>

struct store_lock {
	int beside; /* STORE.lock, which also guards a store that does not exist yet */
	int within; /* the store itself, for its other names */
};

#define STORE_LOCK_NONE ((struct store_lock){ -1, -1 })

/*
 * @path has no links in it. -EWOULDBLOCK if another daemon has the store.
 *
 * SQLite's own locks are lost when any descriptor of the store closes. So call store_lock_take()
 * and store_lock_drop() only while it is closed, and store_lock_cover() once it has been created.
 */
int store_lock_take(struct store_lock *lock, const char *path);
int store_lock_cover(struct store_lock *lock, const char *path);
void store_lock_drop(struct store_lock *lock);

/* The lock file says when the last daemon started, even one that could not write the store. Gives
 * that time, or 0, and puts this daemon's in its place. */
int64_t store_lock_sign(const struct store_lock *lock, int64_t started_ns);
