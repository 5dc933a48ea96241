/* Timing, and the lines that run.py reads: a name, a tab, and nanoseconds for each operation. */
#pragma once

#include <stddef.h>

#include "timesync.h"
#include "lib/base/util.h"

struct contender {
	const char *name;
	void (*run)(void *context); /* does @operations of them */
	void *context;
	size_t operations;
};

/* Runs them in turn, again and again, so that all meet the same machine. Prints each one's median.
 */
void race(const char *group, const struct contender *contenders, size_t count, size_t rounds);
void print_median(const char *group, const char *name, double *ns, size_t count);
void must(int result);

void bench_socket(const char *runtime_dir, const char *long_history_device);
