/* What goes into the tracker and what comes out. */
#pragma once

#include "lib/format/knot.h"

#define TRACKER_DEFAULT_WANDER_PPB 2000 /* 20 times a crystal on a board that heats up */
#define TRACKER_MIN_PERIOD_NS 10000000
#define TRACKER_MAX_KNOTS 20 /* two for each burst that order takes up at once */

#define HOST_SLEW_UNKNOWN UINT32_MAX

/* The host's clocks at one moment, in the initial time namespace. */
struct host_sample {
	int64_t raw_ns;
	int64_t monotonic_ns;
	int64_t realtime_offset_ns; /* CLOCK_REALTIME - CLOCK_MONOTONIC */
	int64_t boottime_offset_ns; /* CLOCK_BOOTTIME - CLOCK_MONOTONIC */
	/* How far raw_ns and monotonic_ns may be from the same moment. */
	uint32_t doubt_ns;
	uint32_t realtime_doubt_ns; /* these two are for the offsets */
	uint32_t boottime_doubt_ns;
	int32_t slew_ppb; /* the kernel's present rate of MONOTONIC against RAW, less one */
	uint32_t slew_doubt_ppb; /* slewing that the kernel does on top, or HOST_SLEW_UNKNOWN */
};

/*
 * Pushed readings come late: @before is then the sample taken with the previous push. Of a log's
 * samples only after.raw_ns and after.realtime_offset_ns count: the offset is the sum of the steps
 * that ran its time back, and has been taken out of all its times.
 */
struct burst {
	struct host_sample before;
	struct host_sample after;
	const struct timesync_reading *readings;
	size_t count; /* at most TIMESYNC_MAX_BURST */
	bool restarted; /* the device itself says that its counter restarted */
	bool is_unsteady; /* hindsight says that the counter keeps to no line here */
	bool is_on_line; /* or that it is one of the three with which a line follows that */
	bool is_alone; /* or that nothing links it to another, so it is an epoch by itself */
};

enum tracker_mode {
	TRACKER_POLLED, /* the tracker says when to read */
	TRACKER_PUSHED, /* bursts come when they come, and late */
	TRACKER_LOGGED, /* likewise, and with no clock but CLOCK_REALTIME(see struct burst) */
};

struct tracker_config {
	enum tracker_mode mode;
	double nominal_hz; /* only where the fit starts */
	uint64_t step_ticks; /* 1 unless known to be more */
	uint64_t first_step_ticks; /* holds until the readings show one; 0 if unknown */
	bool first_step_is_assumed;
	unsigned int bits;
	uint64_t lap_ticks; /* it really wraps here, but the readings count on; else 0 */
	uint32_t wander_ppb;
	uint32_t boot_tag;
	int64_t min_period_ns; /* after a disturbance */
	int64_t period_ns; /* when all is calm; both only if polled */
};

/* Why no readings of a device can be used. */
enum tracker_fault {
	TRACKER_FAULT_NONE,
	TRACKER_FAULT_COUNTS_DOWN,
	TRACKER_FAULT_FALSE_BRACKETS,
	TRACKER_FAULT_LONG_STEP,
};

struct tracker_result {
	size_t retract_count; /* this many of the knots given before are now proved false */
	size_t knot_count;
	struct knot knots[TRACKER_MAX_KNOTS]; /* to append, already linked */
	bool forecast_valid; /* whether the newest knot may still be extrapolated */
	bool awaits_confirmation; /* a prompt further burst could settle this one */
	enum timesync_state state;
	enum tracker_fault fault;
	bool may_sleep; /* the knots lie on a line so slow that it may be only an average */
	bool turned_unsteady; /* from now on the counter is tracked by order alone; */
	int64_t steady_until_ns; /* it was last surely steady at this raw time */
	size_t rejected_readings;
	int64_t next_period_ns;
	uint64_t step_ticks; /* these two as now believed */
	uint32_t wander_ppb;
	const char *problem; /* why no knot came, or NULL; static */
	const char *notice; /* something to log once, or NULL; valid until the next call */
};
