/* From the evidence about a device to a verdict on its clock, and a correction. */
#pragma once

#include "cli/trace/evidence/evidence.h"
#include "cli/trace/solver/correction.h"

struct verdict {
	uint64_t launches, early_launches, waits, late_waits;
	int64_t worst_early_ns, worst_late_ns;
	/* The constant shifts that fit: none if the first is greater. Either may be unknown. */
	int64_t least_shift_ns, most_shift_ns;
	/* How fast the shift may grow, if it is steady. Infinite where nothing limits that. */
	bool fits_line;
	double least_drift, most_drift;
};

static inline bool verdict_is_faulty(const struct verdict *verdict)
{
	return verdict->early_launches || verdict->late_waits;
}

struct verdict device_verdict(const struct device *device);

/* Work that follows a jump backward, and so seems to start before work that it came after. */
struct overlap {
	int64_t start_ns;
	uint32_t track;
	int64_t after_ns; /* the correction is taken no earlier than here */
};

struct device_clock {
	struct verdict verdict;
	struct correction correction; /* it moves nothing unless the verdict is faulty */
	LIST(struct overlap) overlaps; /* by start */
	/* If no correction fits, the two that contradict each other. */
	bool has_conflict;
	struct work early;
	struct deadline late;
};

void device_clock_fit(struct device_clock *clock, const struct device *device);
void device_clock_clear(struct device_clock *clock);

/* Corrects both ends of an event on @track. */
void device_clock_correct(const struct device_clock *clock, uint32_t track, int64_t *start_ns,
			  int64_t *end_ns);
