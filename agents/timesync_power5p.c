/* SPDX-License-Identifier: MIT */
#include "timesync_power5p.h"

#define SPR_CTRL_WRITE 152
#define SPR_TIMEBASE 268
#define SPR_PVR 287
#define SPR_MMCRA 786
#define SPR_PMC(counter) (786 + (counter))
#define SPR_MMCR0 795
#define SPR_MMCR1 798

#define CTRL_RUN_LATCH 1u
#define MMCR0_FREEZE 0x80000000u

#define READ(spr)                                                          \
	__extension__({                                                    \
		uint64_t value;                                            \
		__asm__ volatile("mfspr %0, %1" : "=r"(value) : "n"(spr)); \
		value;                                                     \
	})
#define WRITE(spr, value) \
	__asm__ volatile("mtspr %0, %1\n\tisync" : : "n"(spr), "r"((uint64_t)(value)) : "memory")

static struct timesync_power5p_plan selected;

void timesync_power5p_freeze_counters(void)
{
	WRITE(SPR_MMCR0, READ(SPR_MMCR0) | MMCR0_FREEZE);
}

void timesync_power5p_start_counters(const struct timesync_power5p_plan *plan)
{
	timesync_power5p_freeze_counters();
	WRITE(SPR_MMCR1, plan->mmcr1);
	WRITE(SPR_MMCRA, plan->mmcra);
	WRITE(SPR_PMC(1), 0);
	WRITE(SPR_PMC(2), 0);
	WRITE(SPR_PMC(3), 0);
	WRITE(SPR_PMC(4), 0);
	WRITE(SPR_PMC(5), 0);
	WRITE(SPR_PMC(6), 0);
	/* PMC5 and PMC6 count only while it is set. */
	WRITE(SPR_CTRL_WRITE, CTRL_RUN_LATCH);
	WRITE(SPR_MMCR0, plan->mmcr0);
}

/* The register's number is part of the instruction, so each needs its own. */
uint32_t timesync_power5p_read_counter(unsigned int counter)
{
	switch (counter) {
	case 1:
		return (uint32_t)READ(SPR_PMC(1));
	case 2:
		return (uint32_t)READ(SPR_PMC(2));
	case 3:
		return (uint32_t)READ(SPR_PMC(3));
	case 4:
		return (uint32_t)READ(SPR_PMC(4));
	case 5:
		return (uint32_t)READ(SPR_PMC(5));
	default:
		return (uint32_t)READ(SPR_PMC(6));
	}
}

static enum timesync_link_result select_events(const uint32_t *codes, unsigned int count)
{
	struct timesync_power5p_plan plan;

	if (timesync_power5p_plan(codes, count, &plan) != TIMESYNC_POWER5P_OK)
		return TIMESYNC_EVENTS_CONFLICT;
	selected = plan;
	timesync_power5p_start_counters(&selected);
	return TIMESYNC_EVENTS_OK;
}

static uint32_t read_event(unsigned int index)
{
	return timesync_power5p_read_counter(selected.counters[index]);
}

static uint64_t read_timebase(void)
{
	return READ(SPR_TIMEBASE);
}

bool timesync_power5p_start_timer(struct timesync_agent_timer *timer, uint32_t timebase_hz)
{
	static struct timesync_agent_events events = { .select = select_events,
						       .read = read_event };

	timer->read = read_timebase;
	timer->read_cycles = NULL;
	timer->hz = timebase_hz;
	timer->bits = 64;
	timer->family = TIMESYNC_FAMILY_POWER;
	timer->divider = 1;
	timer->chip = (uint32_t)READ(SPR_PVR);
	/* Other POWER cores have the same timebase, but other events. */
	timer->events = timer->chip >> 16 == TIMESYNC_PVR_POWER5P >> 16 ? &events : NULL;
	return timesync_agent_timer_runs(timer);
}
