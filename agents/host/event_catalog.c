#include "event_catalog.h"

#include "timesync_armv7_events.h"
#include "timesync_dwt.h"
#include "lib/base/util.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

static const struct event_cpu cpus[] = {
	{ "cortex-r5",
	  TIMESYNC_FAMILY_ARMV7,
	  TIMESYNC_MIDR_CORTEX_R5,
	  3,
	  { armv7_common_events, cortex_r5_events } },
	{ "cortex-a9",
	  TIMESYNC_FAMILY_ARMV7,
	  TIMESYNC_MIDR_CORTEX_A9,
	  6,
	  { armv7_common_events, cortex_a9_events } },
	{ "armv7", TIMESYNC_FAMILY_ARMV7, 0, TIMESYNC_LINK_MAX_EVENTS, { armv7_common_events } },
	{ "cortex-m", TIMESYNC_FAMILY_CORTEX_M, 0, TIMESYNC_LINK_MAX_EVENTS, { dwt_events } },
	{ "power5+",
	  TIMESYNC_FAMILY_POWER,
	  TIMESYNC_PVR_POWER5P,
	  TIMESYNC_POWER5P_COUNTERS,
	  { power5p_events } },
};

/* Codes that count the same thing by another counter or unit. */
static const uint32_t power5p_equivalents[][3] = {
	{ 0x0100c0, 0x40001f },		  { 0x0120e4, 0x400002 }, { 0x0230e2, 0x323087 },
	{ 0x0230e3, 0x223087, 0x3230a0 }, { 0x0410c7, 0x441084 }, { 0x0800c4, 0x0c20e0 },
	{ 0x0c50c6, 0x0c60e0 },		  { 0x100005, 0x600005 }, { 0x100009, 0x200009 },
	{ 0x200015, 0x300015 },		  { 0x300009, 0x400009 },
};

const struct event_cpu *event_cpu_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		if ((cpus[i].chip || cpus[i].family != TIMESYNC_FAMILY_ARMV7) &&
		    strcasecmp(cpus[i].name, name) == 0)
			return &cpus[i];
	return NULL;
}

static bool is_chip(const struct event_cpu *cpu, uint32_t chip)
{
	if (cpu->family == TIMESYNC_FAMILY_POWER)
		return cpu->chip >> 16 == chip >> 16;
	return !cpu->chip || timesync_armv7_same_part(cpu->chip, chip);
}

const struct event_cpu *event_cpu_by_chip(uint32_t family, uint32_t chip)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		if (cpus[i].family == family && is_chip(&cpus[i], chip))
			return &cpus[i];
	return NULL;
}

static uint32_t every_event(unsigned int word)
{
	return UINT32_MAX;
}

/* Where there is no table, the host assumes the most, and the board has the last word. */
static struct timesync_armv7_core armv7_core(const struct event_cpu *cpu)
{
	return (struct timesync_armv7_core){
		.midr = cpu->chip,
		.counters = cpu->counters,
		.pmu_version = 3,
		.read_pmceid = every_event,
	};
}

static bool may_have(const struct event_cpu *cpu, uint32_t code)
{
	const struct timesync_armv7_core core = armv7_core(cpu);

	return cpu->family != TIMESYNC_FAMILY_ARMV7 ||
	       timesync_armv7_has_event(&core, code) != TIMESYNC_EVENT_ABSENT;
}

const struct event_name *event_at(const struct event_cpu *cpu, size_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpu->tables) && cpu->tables[i]; i++)
		for (const struct event_name *event = cpu->tables[i]; event->name; event++)
			if (may_have(cpu, event->code) && index-- == 0)
				return event;
	return NULL;
}

PRINTF_LIKE(2, 3) static bool refuse(struct event_plan *plan, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(plan->refusal, sizeof(plan->refusal), format, arguments);
	va_end(arguments);
	return false;
}

static bool parse_code(const char *word, uint32_t *code)
{
	char *end;
	unsigned long long value = strtoull(word, &end, strncasecmp(word, "0x", 2) ? 10 : 16);

	*code = (uint32_t)value;
	return isdigit((unsigned char)word[0]) && !*end && value <= UINT32_MAX;
}

static bool add_event(const struct event_cpu *cpu, const char *word, struct event_plan *plan)
{
	const struct event_name *event;
	uint32_t code;
	bool is_code = parse_code(word, &code);

	for (size_t i = 0; (event = event_at(cpu, i)); i++)
		if (is_code ? event->code == code : strcasecmp(event->name, word) == 0)
			break;
	if (!event && !is_code)
		return refuse(plan, "%s has no event named '%.64s'", cpu->name, word);

	if (event)
		SET_TEXT(plan->names[plan->count], "%s", event->name);
	else
		SET_TEXT(plan->names[plan->count], "%#x", code);
	plan->codes[plan->count++] = event ? event->code : code;
	return true;
}

static bool plan_armv7(const struct event_cpu *cpu, struct event_plan *plan)
{
	const struct timesync_armv7_core core = armv7_core(cpu);
	unsigned int culprit;

	for (unsigned int i = 0; i < plan->count; i++)
		plan->counters[i] = i;
	if (timesync_armv7_plan(&core, plan->codes, (unsigned int)plan->count, &culprit) !=
	    TIMESYNC_EVENTS_OK)
		return refuse(plan, "%s has no event %s", cpu->name, plan->names[culprit]);
	return true;
}

static bool plan_dwt(struct event_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		if (plan->codes[i] > TIMESYNC_DWT_FOLDED)
			return refuse(plan, "cortex-m has no event %s", plan->names[i]);
		plan->counters[i] = plan->codes[i];
		plan->is_modulo_256[i] = plan->codes[i] != TIMESYNC_DWT_CYCLES;
	}
	return true;
}

/* A code with which, in place of event @index, the list would fit; or 0. */
static uint32_t find_equivalent(const struct event_plan *plan, size_t index)
{
	struct event_plan trial = *plan;

	for (size_t row = 0; row < ARRAY_SIZE(power5p_equivalents); row++) {
		const uint32_t *codes = power5p_equivalents[row];
		uint32_t code = plan->codes[index];

		if (!code || (code != codes[0] && code != codes[1] && code != codes[2]))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(power5p_equivalents[0]) && codes[i]; i++) {
			trial.codes[index] = codes[i];
			if (timesync_power5p_plan(trial.codes, (unsigned int)trial.count,
						  &trial.power) == TIMESYNC_POWER5P_OK)
				return codes[i];
		}
	}
	return 0;
}

static bool plan_power5p(struct event_plan *plan)
{
	enum timesync_power5p_result result =
		timesync_power5p_plan(plan->codes, (unsigned int)plan->count, &plan->power);
	char hint[96] = "";

	for (size_t i = 0; i < plan->count; i++)
		plan->counters[i] = plan->power.counters[i];
	if (result == TIMESYNC_POWER5P_OK)
		return true;

	for (size_t i = 0; i < plan->count; i++) {
		uint32_t equivalent = find_equivalent(plan, i);

		if (equivalent)
			SET_TEXT(hint, " (%#x counts the same as %s, and would fit)", equivalent,
				 plan->names[i]);
	}
	return refuse(plan, "%s %s%s", plan->names[plan->power.culprit],
		      timesync_power5p_explain(result), hint);
}

bool event_plan(const struct event_cpu *cpu, const char *const *words, size_t count,
		struct event_plan *plan)
{
	*plan = (struct event_plan){ 0 };
	if (count > cpu->counters)
		return refuse(plan, "%zu events are too many for the %u counters of %s", count,
			      cpu->counters, cpu->name);
	for (size_t i = 0; i < count; i++)
		if (!add_event(cpu, words[i], plan))
			return false;
	if (cpu->family == TIMESYNC_FAMILY_CORTEX_M)
		return plan_dwt(plan);
	return cpu->family == TIMESYNC_FAMILY_POWER ? plan_power5p(plan) : plan_armv7(cpu, plan);
}

static bool some_cpu_counts(const char *const *words, size_t count, struct event_plan *plan)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		if (event_plan(&cpus[i], words, count, plan))
			return true;
	return false;
}

bool event_plan_for_any_cpu(const char *const *words, size_t count, struct event_plan *plan)
{
	for (size_t i = 0; i < count; i++)
		if (!some_cpu_counts(&words[i], 1, plan))
			return refuse(plan, "no core has an event named '%.64s'", words[i]);
	return some_cpu_counts(words, count, plan) ||
	       refuse(plan, "no core can count these %zu events together", count);
}
