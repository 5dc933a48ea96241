/* SPDX-License-Identifier: MIT */
#include "timesync_armv7_pmu.h"

#include "timesync_interrupts.h"

#define MIDR "c0, c0, 0"
#define ID_PFR1 "c0, c1, 1"
#define ID_DFR0 "c0, c1, 2"
#define PMCR "c9, c12, 0"
#define PMCNTENSET "c9, c12, 1"
#define PMCNTENCLR "c9, c12, 2"
#define PMSWINC "c9, c12, 4"
#define PMSELR "c9, c12, 5"
#define PMCEID0 "c9, c12, 6"
#define PMCEID1 "c9, c12, 7"
#define PMCCNTR "c9, c13, 0"
#define PMXEVTYPER "c9, c13, 1"
#define PMXEVCNTR "c9, c13, 2"

#define PMCR_ENABLE (1u << 0)
#define PMCR_RESETS (3u << 1)
#define PMCR_DIVIDE (1u << 3)
#define PMCR_STOP_WHEN_SECURE (1u << 5)
#define PMCR_LONG_CYCLES (1u << 6) /* ARMv8; it overrides the divider */
#define PMU_VERSION_NOT_ARMS 0xf
#define PMU_VERSION_WITH_FILTERS 2
#define PFR1_HAS_HYP_MODE 0xf000u
#define FILTER_COUNT_IN_HYP_MODE (1u << 27)

#define READ(name)                                                       \
	__extension__({                                                  \
		uint32_t value;                                          \
		__asm__ volatile("mrc p15, 0, %0, " name : "=r"(value)); \
		value;                                                   \
	})
/* The barrier makes the write take effect before the next instruction. */
#define WRITE(name, value) \
	__asm__ volatile("mcr p15, 0, %0, " name "\n\tisb" : : "r"(value) : "memory")

static void change_control(uint32_t clear, uint32_t set)
{
	unsigned long state = timesync_mask_interrupts();

	WRITE(PMCR, (READ(PMCR) & ~(clear | PMCR_RESETS)) | set);
	timesync_restore_interrupts(state);
}

void timesync_pmu_enable(void)
{
	change_control(0, PMCR_ENABLE);
}

void timesync_pmu_disable(void)
{
	change_control(PMCR_ENABLE, 0);
}

void timesync_pmu_start(unsigned int counter)
{
	WRITE(PMCNTENSET, 1u << counter);
}

void timesync_pmu_stop(unsigned int counter)
{
	WRITE(PMCNTENCLR, 1u << counter);
}

void timesync_pmu_increment(unsigned int counter)
{
	WRITE(PMSWINC, 1u << counter);
}

/* Masks interrupts, as a handler could select another counter. Gives the state to restore. */
static unsigned long select_counter(unsigned int counter)
{
	unsigned long state = timesync_mask_interrupts();

	WRITE(PMSELR, counter);
	return state;
}

void timesync_pmu_clear(unsigned int counter)
{
	unsigned long state;

	if (counter == TIMESYNC_PMU_CYCLES) {
		WRITE(PMCCNTR, 0);
		return;
	}
	state = select_counter(counter);
	WRITE(PMXEVCNTR, 0);
	timesync_restore_interrupts(state);
}

uint32_t timesync_pmu_read(unsigned int counter)
{
	unsigned long state;
	uint32_t count;

	if (counter == TIMESYNC_PMU_CYCLES)
		return READ(PMCCNTR);
	state = select_counter(counter);
	count = READ(PMXEVCNTR);
	timesync_restore_interrupts(state);
	return count;
}

/* The counter then counts in every mode, of which only Hyp has to be asked for. */
void timesync_pmu_set_event(unsigned int counter, uint32_t code)
{
	uint32_t filter = READ(ID_PFR1) & PFR1_HAS_HYP_MODE ? FILTER_COUNT_IN_HYP_MODE : 0;
	unsigned long state = select_counter(counter);

	WRITE(PMXEVTYPER, filter | code);
	timesync_restore_interrupts(state);
}

unsigned int timesync_pmu_event_counters(void)
{
	return (READ(PMCR) >> 11) & 0x1f;
}

static uint32_t read_pmceid(unsigned int word)
{
	return word ? READ(PMCEID1) : READ(PMCEID0);
}

static void identify(struct timesync_armv7_core *core)
{
	unsigned int version = (READ(ID_DFR0) >> 24) & 0xf;

	core->midr = READ(MIDR);
	core->counters = timesync_pmu_event_counters();
	core->pmu_version = version == PMU_VERSION_NOT_ARMS ? 0 : version;
	core->read_pmceid = read_pmceid;
}

enum timesync_armv7_answer timesync_pmu_has_event(uint32_t code)
{
	struct timesync_armv7_core core;

	identify(&core);
	return timesync_armv7_has_event(&core, code);
}

static enum timesync_link_result select_events(const uint32_t *codes, unsigned int count)
{
	struct timesync_armv7_core core;
	enum timesync_link_result result;
	unsigned int culprit;

	identify(&core);
	result = timesync_armv7_plan(&core, codes, count, &culprit);
	if (result != TIMESYNC_EVENTS_OK)
		return result;
	for (unsigned int i = 0; i < count; i++) {
		timesync_pmu_stop(i);
		timesync_pmu_set_event(i, codes[i]);
		timesync_pmu_clear(i);
		timesync_pmu_start(i);
	}
	return TIMESYNC_EVENTS_OK;
}

static uint64_t read_cycles(void)
{
	return timesync_pmu_read(TIMESYNC_PMU_CYCLES);
}

bool timesync_pmu_start_timer(struct timesync_agent_timer *timer, uint32_t core_hz,
			      bool divide_by_64)
{
	static struct timesync_agent_events events = { .select = select_events,
						       .read = timesync_pmu_read };
	struct timesync_armv7_core core;

	identify(&core);
	/* The cycle counter has a filter too, which reset or a boot loader may leave in any state.
	 */
	if (core.pmu_version >= PMU_VERSION_WITH_FILTERS)
		timesync_pmu_set_event(TIMESYNC_PMU_CYCLES, 0);
	change_control(PMCR_DIVIDE | PMCR_LONG_CYCLES | PMCR_STOP_WHEN_SECURE,
		       PMCR_ENABLE | (divide_by_64 ? PMCR_DIVIDE : 0));
	timesync_pmu_start(TIMESYNC_PMU_CYCLES);

	timer->read = timer->read_cycles = read_cycles;
	timer->hz = core_hz;
	timer->bits = 32;
	timer->family = TIMESYNC_FAMILY_ARMV7;
	timer->divider = READ(PMCR) & PMCR_DIVIDE ? 64 : 1;
	timer->chip = core.midr;
	timer->events = &events;
	return timesync_agent_timer_runs(timer);
}
