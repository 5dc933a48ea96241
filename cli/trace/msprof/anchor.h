/* The one reading from which msprof converts a clock's ticks, as a PROF_* folder records it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ANCHOR_OF_HOST (-1)

/* msprof has two exporters, whose times differ by a constant. */
enum exporter { EXPORTER_CPP, EXPORTER_PYTHON, EXPORTER_COUNT };

struct anchor {
	uint64_t ticks;
	double mhz;
	int64_t raw_ns; /* CLOCK_MONOTONIC_RAW at @ticks */
	int64_t to_realtime_ns[EXPORTER_COUNT]; /* what each adds to that clock */
	bool ticks_are_raw_ns;
};

/* @number is a device's, or ANCHOR_OF_HOST. */
int anchor_read(struct anchor *anchor, const char *folder, int number);
/* The number of the folder's device if it has just one, else -1. */
int anchor_only_device(const char *folder);

/* The ticks that an exported time was made from. @miss_ns gets how far they are from giving it. */
uint64_t anchor_ticks(const struct anchor *anchor, enum exporter exporter, int64_t ns,
		      double *miss_ns);
/* The most that the exporters' own rounding makes that. */
double anchor_rounding_ns(const struct anchor *anchor);
