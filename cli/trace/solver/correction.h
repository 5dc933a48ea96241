/* The shift that takes one clock's times to another's, as a function of those times. */
#pragma once

#include <stdint.h>

#include "jumps.h"
#include "pieces.h"

/* NTP slews a clock by 500 ppm at most. */
#define MAX_DRIFT (1000 * PPM)

/* All zero, it moves nothing. */
struct correction {
	int64_t origin_ns; /* of the bounds' and the corners' times */
	corner_list corners; /* the shift runs straight between them, and is level outside */
	size_t pieces, jumps;
	/* How far the true times may lie from the corrected ones; infinite where nothing limits it.
	 */
	struct window steady_error; /* away from jumps */
	struct window error; /* also beside those that the trace shows, or is long enough to hold */
	struct window worst_error; /* even if a short trace hides one */
};

enum clock_kind {
	DEVICE_CLOCK, /* it may jump, and is moved no further than is proven */
	HOST_CLOCK,
};

/* Finds as few pieces as fit, for bounds in order of time. Returns false, with @conflict, if none
 * do. It keeps the origin. */
bool correction_fit(struct correction *correction, const struct bound *bounds, size_t count,
		    enum clock_kind kind, struct conflict *conflict);
/* Sets the errors, for these bounds. correction_fit() has done so for its own. */
void correction_judge(struct correction *correction, const struct bound *bounds, size_t count,
		      enum clock_kind kind);
void correction_clear(struct correction *correction);

/* What to add to a time. A later time never gives an earlier sum. */
int64_t correction_shift(const struct correction *correction, int64_t ns);
/* The least and the most that it adds. */
struct window correction_range(const struct correction *correction);

/* The larger side of an error. */
static inline double error_size_ns(struct window error)
{
	return greater(-error.least_ns, error.most_ns);
}
