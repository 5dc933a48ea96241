/*
 * The correlation IDs that this daemon may lease.
 *
 * Each ID stands for a moment: four pass in each nanosecond since the start of 2026. It belongs to
 * the daemon that holds a lock on it at that moment, and is leased only afterwards. So no two
 * daemons of a host share an ID, however they end, and the time alone gives a safe start when both
 * store and state file are lost.
 *
 * Any user can hold the locks, and a sandbox may have none. A moment that could not be locked then
 * only sets the pace: the ID comes from a run that starts at random, above all that stand for a
 * moment.
 */
#pragma once

#include "runtime.h"

#define ID_STOCK_RANGES 8

struct id_stock {
	struct daemon_state *state;
	int locks;
	bool has_warned;
	uint64_t known_id; /* the last reading of the IDs' clock, and when it was made */
	int64_t known_monotonic_ns;
	uint64_t leased_count;
	uint64_t next_drawn_id;
	struct id_range {
		uint64_t first;
		uint64_t end;
		bool is_locked;
	} ranges[ID_STOCK_RANGES]; /* in order; the last may reach into the future */
	size_t range_count;
};

/* Needs the runtime directory published. Waits for its turn if other daemons are starting too. */
void id_stock_open(struct id_stock *stock, const struct runtime *runtime);
void id_stock_close(struct id_stock *stock);
/* Sets aside up to @wanted IDs for good, and gives their first and their number. -EAGAIN if too few
 * are ready, which lasts milliseconds. */
int id_stock_lease(struct id_stock *stock, uint64_t wanted, struct timesync_lease *out);
