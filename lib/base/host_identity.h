/* Which boot this is, and how this process's clocks differ from the host's. */
#pragma once

#include <stdint.h>

#define BOOT_ID_SIZE 40

/* What a time namespace adds. The monotonic offset also shifts CLOCK_MONOTONIC_RAW. */
struct time_offsets {
	int64_t monotonic_ns;
	int64_t boottime_ns;
};

/* All zero outside a time namespace, and on kernels that have none. */
struct time_offsets host_time_offsets(void);

int host_boot_id(char boot_id[BOOT_ID_SIZE]);
uint32_t host_boot_tag(const char *boot_id);
