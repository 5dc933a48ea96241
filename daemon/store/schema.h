/* The store's tables and views. docs/store.md describes them. Each list of statements ends in NULL.
 */
#pragma once

#define STORE_VERSION 2

/* What leads to one version from the one before. A new store takes every step, so a step that has
 * been released never changes. Its statements may call is_utf8(). */
struct schema_step {
	const char *const *changes[2]; /* lists, which are run in turn */
	/*
	 * For every version but the newest. A store of this version that may not be written is
	 * attached as `old` to an empty one in memory. These bring its rows over, and the later
	 * steps follow. Large tables are not copied but shown through views.
	 */
	const char *const *borrow;
};

extern const struct schema_step schema_steps[STORE_VERSION];
/* They are made afresh after the last step. */
extern const char *const schema_views[];
