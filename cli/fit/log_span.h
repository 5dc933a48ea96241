/* What the counter did from one burst of a log to another, by a given rate alone. */
#pragma once

#include "reading_log.h"

struct log_span {
	double ns;
	double gain_ns; /* of the counter on the host's clock */
	double doubt_ns;
	bool is_sound; /* its time runs forwards, and its two readings may be true */
	bool fits_wrap; /* it is so long that order cannot count the ticks */
	bool fits_restart;
	bool shows_less; /* at its end than at its start */
};

bool log_burst_is_blank(const struct reading_log *log, size_t burst);
struct log_span log_span_between(const struct reading_log *log, size_t first, size_t last,
				 double tick_ns, uint64_t step_ticks);
/* Whether the rate changes from span to span by more than @device and the brackets allow, and more
 * often than a few events explain. */
bool log_bends_often(const struct reading_log *log, const struct timesync_device_info *device);
