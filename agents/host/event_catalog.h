/* Gives events their names, and plans a list of them with the firmware's own code. */
#pragma once

#include "timesync_link.h"
#include "timesync_power5p_events.h"

struct event_name {
	uint32_t code;
	const char *name;
	const char *description;
};

/* Each ends with a NULL name. */
extern const struct event_name armv7_common_events[];
extern const struct event_name cortex_r5_events[];
extern const struct event_name cortex_a9_events[];
extern const struct event_name dwt_events[];
extern const struct event_name power5p_events[];

struct event_cpu {
	const char *name;
	enum timesync_link_family family;
	uint32_t chip; /* 0 for a core that only the board itself can speak for */
	unsigned int counters;
	const struct event_name *tables[2];
};

/* NULL if there is none. */
const struct event_cpu *event_cpu_by_name(const char *name);
const struct event_cpu *event_cpu_by_chip(uint32_t family, uint32_t chip);

/* The named events that the core has, from 0; NULL past the last. */
const struct event_name *event_at(const struct event_cpu *cpu, size_t index);

struct event_plan {
	size_t count;
	uint32_t codes[TIMESYNC_LINK_MAX_EVENTS];
	char names[TIMESYNC_LINK_MAX_EVENTS][32]; /* the code in hex, for one that has no name */
	unsigned int counters[TIMESYNC_LINK_MAX_EVENTS]; /* from 0 on Arm, from 1 on POWER */
	bool is_modulo_256[TIMESYNC_LINK_MAX_EVENTS];
	struct timesync_power5p_plan power;
	char refusal[256];
};

/* Each word is a name, or a code in decimal or after 0x. If they do not fit, @plan->refusal says
 * why. */
bool event_plan(const struct event_cpu *cpu, const char *const *words, size_t count,
		struct event_plan *plan);
/* For a board that is not known yet. If no core could count @words, @plan->refusal says why. */
bool event_plan_for_any_cpu(const char *const *words, size_t count, struct event_plan *plan);
