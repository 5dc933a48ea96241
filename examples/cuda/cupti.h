/* CUPTI's records of this process's kernels. Any failure ends the program with a message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kernel_record {
	uint64_t start, end; /* CLOCK_REALTIME in ns, or %globaltimer if raw */
};

/* Records the next @count kernels into @records, in the order in which they ran. */
void cupti_start(bool raw, struct kernel_record *records, size_t count);
void cupti_finish(void);
