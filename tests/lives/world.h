/* The truth: a host's clocks and one counter. It stands in for the system's clocks and boot ID. */
#pragma once

#include "daemon/estimator/tracker.h"

#define WORLD_MAX_RUNS 128

/* The counter from one restart to the next. */
struct counter_run {
	int64_t began_ns;
	double start_ticks;
	double nominal_hz;
	unsigned int bits;
	int64_t paused_ns; /* in all, with the whole of a pause that has yet to end */
	int64_t paused_at_ns; /* these three are of the last pause */
	uint64_t paused_ticks;
	int64_t resumes_ns;
};

struct world {
	int64_t now_ns; /* true time, which all other times here are on too */
	int64_t stepped_ns;
	int64_t booted_ns;
	int64_t slept_ns;
	uint32_t boot;
	double ppm;
	uint64_t random;
	size_t run; /* the present one */
	struct counter_run runs[WORLD_MAX_RUNS];
};

extern struct world world;

int64_t world_clock_ns(int clock);
/* What a run of the counter shows now, or would if it had gone on. */
uint64_t world_ticks(size_t run);
struct counter_run *world_restart_counter(void);

/* Reads the counter, which takes some microseconds. */
struct burst world_read_burst(struct timesync_reading *readings, size_t count);
