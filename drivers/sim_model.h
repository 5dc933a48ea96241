/*
 * A counter that is a pure function of CLOCK_MONOTONIC_RAW, so that any process can compute the
 * truth. With no drift, wander or fault it shows start + raw_ns * hz * (1 + ppm / 1e6) / 1e9.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_MAX_FAULTS 16

enum sim_fault_kind {
	/* These change the counter. */
	SIM_RESET,
	SIM_PAUSE,
	SIM_JUMP, /* forwards, by @size nanoseconds' worth */
	SIM_SPEED, /* to @size times what it was */
	/* These change only the replies. */
	SIM_STICK,
	SIM_LIE, /* by @size nanoseconds' worth */
	SIM_ZEROS,
	SIM_ONES,
	SIM_HANG,
	SIM_VANISH,
};

struct sim_fault {
	enum sim_fault_kind kind;
	int64_t from_ns;
	int64_t until_ns;
	double size;
};

struct sim_model {
	double hz;
	double ppm;
	double drift_ppb; /* a second: the rate rises for a minute, then falls for one */
	double wander_ppb; /* a second, at most: a smooth curve that the seed picks */
	int64_t cycle_ns; /* unless 0, the counter runs only for the first awake_ns of each */
	int64_t awake_ns;
	uint64_t seed;
	uint64_t start_ticks;
	uint64_t step_ticks;
	unsigned int bits;
	size_t fault_count;
	struct sim_fault faults[SIM_MAX_FAULTS]; /* by from_ns */
};

/* Keeps the faults in order. There must be room. */
void sim_add_fault(struct sim_model *model, struct sim_fault fault);
/* The fault of this kind that is in force, or NULL. */
const struct sim_fault *sim_fault_at(const struct sim_model *model, enum sim_fault_kind kind,
				     int64_t raw_ns);

/* What the counter shows, and so stamps on work. */
uint64_t sim_ticks(const struct sim_model *model, int64_t raw_ns);
/* What it tells a reader. */
uint64_t sim_reply(const struct sim_model *model, int64_t raw_ns);
