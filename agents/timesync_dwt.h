/* SPDX-License-Identifier: MIT */
/*
 * The Cortex-M port: the DWT's cycle counter. The M0, M0+ and M23 have none, and on many parts it
 * stops in sleep. Give the agent any other timer there.
 */
#ifndef TIMESYNC_DWT_H
#define TIMESYNC_DWT_H

#include "timesync_agent.h"

#ifdef __cplusplus
extern "C" {
#endif

enum timesync_dwt_result {
	TIMESYNC_DWT_OK,
	TIMESYNC_DWT_ABSENT, /* this core has no such counter or comparator */
	TIMESYNC_DWT_STOPPED, /* it was enabled, and still does not count */
	TIMESYNC_DWT_BUSY, /* a debugger is attached, or has the comparator */
};

/* The event codes, in the order of their registers. All but the first count modulo 256. */
enum timesync_dwt_event {
	TIMESYNC_DWT_CYCLES,
	TIMESYNC_DWT_STALLS,
	TIMESYNC_DWT_EXCEPTION_CYCLES,
	TIMESYNC_DWT_SLEEP_CYCLES,
	TIMESYNC_DWT_LOAD_STORE_CYCLES,
	TIMESYNC_DWT_FOLDED,
};

/* Unlocks and enables the counter without changing its value, and fills in @timer. Call it again
 * to revive a counter that a debugger turned off as it left, and then restart the agent. */
enum timesync_dwt_result timesync_dwt_start(struct timesync_agent_timer *timer, uint32_t core_hz);

/* In place of a periodic timesync_agent_poll(): has comparator 0 raise DebugMonitor twice in each
 * wrap. Call it after timesync_agent_start(). */
enum timesync_dwt_result timesync_dwt_keep_alive(void);

/* Call it from the DebugMonitor handler, whatever the cause of the exception. */
void timesync_dwt_debug_monitor(void);

#ifdef __cplusplus
}
#endif

#endif
