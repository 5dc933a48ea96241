/* A real page, written by the daemon's publisher from knots that a test makes up. */
#pragma once

#include <errno.h>

#include "check.h"
#include "daemon/runtime/publisher.h"

#define RIG_START_NS (INT64_C(1800000000) * NS_PER_S)
#define RIG_MARGIN_NS 100
#define RIG_BOW_NS 500
#define RIG_LIFETIME_MS 10000

struct rig {
	char directory[64];
	char file_path[96];
	struct runtime runtime;
	struct page *page;
	struct timesync *ts;
	struct knot *knots; /* all of them: it stands in for the store */
	size_t count;
	size_t lost_from, lost_to; /* positions that the stand-in store lacks */
	int store_error;
	size_t fetches;

	/* The next knot. A test changes what it likes. */
	struct knot next;
	double hz;
};

/* cmocka fixtures. The device is "dut", at 50 MHz and 64 bits, and has no knots yet. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* Lets time pass on every clock and on the counter. */
void rig_advance(struct rig *rig, int64_t ns);
/* Publishes rig->next, and returns it. */
struct knot rig_knot(struct rig *rig);
/* @count knots, each after another second. */
void rig_run(struct rig *rig, size_t count);
/* The counter starts again from @ticks, in a new epoch. */
void rig_reset(struct rig *rig, uint64_t ticks);

struct timesync_device *rig_device(struct rig *rig);
/* Exports to rig->file_path. */
int rig_export(struct rig *rig, int64_t from_ns, int64_t to_ns);

/* These two fail the test unless the conversion succeeds, or gives an error. */
struct timesync_time time_of(struct timesync_device *device, uint64_t ticks,
			     struct timesync_query query);
int error_of(struct timesync_device *device, uint64_t ticks, struct timesync_query query);

#define QUERY(...) ((struct timesync_query){ __VA_ARGS__ })
#define DEFAULTS QUERY(.flags = 0)
#define NEAR(ns) QUERY(.flags = TIMESYNC_NEAR, .near_ns = (ns))
#define ANY_EPOCH QUERY(.flags = TIMESYNC_ANY_EPOCH)
