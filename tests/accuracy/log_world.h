/* A random counter, host clock and logger, with a known truth. Moments are ns from the start. */
#pragma once

#include "cli/fit/reading_log.h"

#define WORLD_START_NS (1800000000 * NS_PER_S)
#define WORLD_PIECES 8192
#define WORLD_EVENTS 32
#define WORLD_BURSTS 200
#define WORLD_BURST_SIZE 16

enum world_plan {
	WORLD_MIXED, /* any counter, and a few events of any kind away from the log's ends */
	WORLD_ONE_DIP, /* a crystal, often read minutes apart, whose rate dips once, anywhere */
	WORLD_MANY_RESTARTS, /* a counter that sleeps, and restarts every few bursts */
};

enum world_kind { WORLD_CRYSTAL, WORLD_RC, WORLD_SLEEPS, WORLD_CHANGES_SPEED, WORLD_KINDS };

enum world_event_kind {
	WORLD_RESET,
	WORLD_PAUSE,
	WORLD_JUMP,
	WORLD_NEW_SPEED,
	WORLD_DIP,
	WORLD_CLOCK_STEP,
	WORLD_SILENCE,
	WORLD_RESET_IN_SILENCE,
	WORLD_PAUSE_IN_SILENCE,
	WORLD_FALSE_BURSTS,
	WORLD_BLANK_BURSTS,
	WORLD_EVENT_KINDS,
};

struct world_event {
	enum world_event_kind kind;
	int64_t from_ns;
	int64_t until_ns;
	double size; /* ns of a jump, step or lie; the factor of a speed */
};

struct world {
	uint64_t random;
	enum world_plan plan;
	enum world_kind kind;
	double hz;
	unsigned int bits;
	uint64_t start_ticks;
	int64_t period_ns, request_ns, reply_ns;
	size_t burst_size;

	/* A counter that sleeps is awake for the first part of each cycle. */
	int64_t cycle_ns, awake_ns, phase_ns;
	/* The oscillator's own time at even steps, from which the rest follows. */
	int64_t piece_ns;
	double own_ns[WORLD_PIECES + 1];

	size_t event_count, burst_count;
	struct world_event events[WORLD_EVENTS];
	int64_t bursts_ns[WORLD_BURSTS];
	/* When the logger looked at the clock, once the log is written. */
	size_t look_count;
	int64_t looks_ns[WORLD_BURSTS * (WORLD_BURST_SIZE + 1)];
};

void world_make(struct world *world, enum world_plan plan, uint64_t seed);
void world_write_log(struct world *world, struct reading_log *log);
void world_describe(const struct world *world);

uint64_t world_ticks(const struct world *world, int64_t moment_ns);
int64_t world_wall_ns(const struct world *world, int64_t moment_ns);
/* Whether the logger looked at the clock between two moments, which come in any order. */
bool world_looks_between(const struct world *world, int64_t one_ns, int64_t other_ns);
/* Whether the counter passed a value between two times on the wall clock. */
bool world_shows(const struct world *world, uint64_t ticks, int64_t earliest_ns, int64_t latest_ns);
/* Whether an answer is due: away from events and ends, or all through a log with one dip. */
bool world_is_calm(const struct world *world, int64_t moment_ns);
