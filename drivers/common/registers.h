/* Reads a counter from mapped registers, and survives a read that faults. */
#pragma once

#include "driver.h"

struct registers {
	const volatile void *low, *high; /* @high may be NULL */
	unsigned int width_bits; /* of each */
	bool is_big_endian;
};

/* Call it on the thread that will read, before the first read. */
void registers_expect_bus_errors(void);
/* Only the low word's load lies inside the bracket. */
int registers_read(const struct registers *registers, struct timesync_reading *out,
		   struct problem *problem);
