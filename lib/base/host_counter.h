/* The host's own counter, read the same way by the `host` driver and by the library. */
#pragma once

#include "util.h"

/* The device's model says which counter the daemon chose: this one, or the fallback. */
#define HOST_COUNTER_FALLBACK_MODEL "monotonic-raw"

#if defined(__x86_64__)
#define HOST_COUNTER_MODEL "tsc"

/* The fence keeps the read from running ahead of earlier work. */
static inline uint64_t host_counter_read(void)
{
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define HOST_COUNTER_MODEL "cntvct"

static inline uint64_t host_counter_read(void)
{
	uint64_t ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
}
#else
#define HOST_COUNTER_MODEL HOST_COUNTER_FALLBACK_MODEL

static inline uint64_t host_counter_read(void)
{
	return (uint64_t)clock_ns(CLOCK_MONOTONIC_RAW);
}
#endif
