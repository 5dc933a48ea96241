/* What the counter did from one burst of a log to the next, by its nominal rate alone. */
#pragma once

#include "reading_log.h"

struct log_span {
	double ns;
	double gain_ns; /* of the counter on the host's clock */
	double doubt_ns;
	bool is_sound; /* its time runs forwards, and its two readings may be true */
	bool fits_restart;
};

/* The span that ends at @burst, which is not the first. */
struct log_span log_span_to(const struct reading_log *log, size_t burst, uint64_t step_ticks);
