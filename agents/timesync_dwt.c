/* SPDX-License-Identifier: MIT */
#include "timesync_dwt.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define CPUID REGISTER(0xe000ed00)
#define DFSR REGISTER(0xe000ed30)
#define DFSR_DWTTRAP (1u << 2)
#define DHCSR REGISTER(0xe000edf0)
#define DHCSR_C_DEBUGEN (1u << 0)
#define DEMCR REGISTER(0xe000edfc)
#define DEMCR_MON_EN (1u << 16)
#define DEMCR_TRCENA (1u << 24)

#define DWT_CTRL REGISTER(0xe0001000)
#define CTRL_CYCCNTENA (1u << 0)
#define CTRL_EVENT_ENABLE(code) (1u << (16 + (code)))
#define CTRL_NOPRFCNT (1u << 24)
#define CTRL_NOCYCCNT (1u << 25)
#define CTRL_NUMCOMP (0xfu << 28)
#define DWT_CYCCNT REGISTER(0xe0001004)
#define DWT_COUNTER(code) REGISTER(0xe0001004 + 4 * (uintptr_t)(code))
#define DWT_COMP0 REGISTER(0xe0001020)
#define DWT_MASK0 REGISTER(0xe0001024)
#define DWT_FUNCTION0 REGISTER(0xe0001028)
#define FUNCTION_IN_USE 0xfu
#define FUNCTION_KIND 0xffu
#define DWT_LAR REGISTER(0xe0001fb0)
#define LAR_KEY 0xc5acce55u

/* Compilers disagree on the macro for ARMv8.1-M, but not on this one. */
#if defined(__ARM_ARCH) && __ARM_ARCH >= 8
#define HAS_MASK_REGISTER 0
/* DATAVSIZE: a word; ACTION: a debug event; MATCH: the cycle counter */
#define FUNCTION_CYCLE_EVENT 0x811u
#else
#define HAS_MASK_REGISTER 1
#define FUNCTION_CYCLE_EVENT 0x84u /* CYCMATCH; FUNCTION: a watchpoint event */
#endif

/* Leaves the handler as long again to get its turn. */
#define HALF_A_WRAP 0x80000000u

static struct timesync_agent_events events;

static uint64_t read_cycles(void)
{
	return DWT_CYCCNT;
}

static enum timesync_link_result select_events(const uint32_t *codes, unsigned int count)
{
	uint32_t control = DWT_CTRL;

	while (count--) {
		if (codes[count] == TIMESYNC_DWT_CYCLES)
			continue;
		if (codes[count] > TIMESYNC_DWT_FOLDED || (control & CTRL_NOPRFCNT))
			return TIMESYNC_EVENTS_NO_SUCH_EVENT;
		control |= CTRL_EVENT_ENABLE(codes[count]);
	}
	DWT_CTRL = control;
	return TIMESYNC_EVENTS_OK;
}

static uint32_t read_event(unsigned int index)
{
	return DWT_COUNTER(events.codes[index]);
}

enum timesync_dwt_result timesync_dwt_start(struct timesync_agent_timer *timer, uint32_t core_hz)
{
	events.select = select_events;
	events.read = read_event;
	timer->read = timer->read_cycles = read_cycles;
	timer->hz = core_hz;
	timer->bits = 32;
	timer->family = TIMESYNC_FAMILY_CORTEX_M;
	timer->divider = 1;
	timer->chip = CPUID;
	timer->events = NULL;

#if defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__)
	/* On these, software may not be able to reach the debug registers at all. */
	return TIMESYNC_DWT_ABSENT;
#else
	DEMCR |= DEMCR_TRCENA;
	DWT_LAR = LAR_KEY;
	if (DWT_CTRL & CTRL_NOCYCCNT)
		return TIMESYNC_DWT_ABSENT;
	DWT_CTRL |= CTRL_CYCCNTENA;
	if (!timesync_agent_timer_runs(timer))
		return TIMESYNC_DWT_STOPPED;
	timer->events = &events;
	return TIMESYNC_DWT_OK;
#endif
}

static bool comparator_is_ours(void)
{
	return ((DWT_FUNCTION0 ^ FUNCTION_CYCLE_EVENT) & FUNCTION_KIND) == 0;
}

static void schedule_match(void)
{
	DWT_COMP0 = (uint32_t)timesync_agent_ticks() + HALF_A_WRAP;
}

enum timesync_dwt_result timesync_dwt_keep_alive(void)
{
	if (!(DWT_CTRL & CTRL_NUMCOMP))
		return TIMESYNC_DWT_ABSENT;
	/* Under a halting debugger, a match would stop the core instead. */
	if ((DHCSR & DHCSR_C_DEBUGEN) ||
	    ((DWT_FUNCTION0 & FUNCTION_IN_USE) && !comparator_is_ours()))
		return TIMESYNC_DWT_BUSY;

	schedule_match();
	if (HAS_MASK_REGISTER)
		DWT_MASK0 = 0;
	DWT_FUNCTION0 = FUNCTION_CYCLE_EVENT;
	DEMCR |= DEMCR_MON_EN;
	return comparator_is_ours() ? TIMESYNC_DWT_OK : TIMESYNC_DWT_ABSENT;
}

void timesync_dwt_debug_monitor(void)
{
	if (!comparator_is_ours())
		return;
	DFSR = DFSR_DWTTRAP;
	timesync_agent_poll();
	schedule_match();
}
