/*
 * Runs the tracker over a whole log, with hindsight: what one pass learns of the oscillator and of
 * false readings, the next applies from the start. It prints nothing.
 */
#pragma once

#include "daemon/estimator/tracker.h"
#include "lib/format/file_writer.h"
#include "reading_log.h"

#define LOG_FIT_NOTICES 10

struct log_notice {
	uint64_t line;
	char text[TIMESYNC_TEXT_SIZE];
};

struct log_fit_report {
	struct timesync_device_info device; /* as given, with what was found and the last notice */
	uint64_t knots;
	struct knot last;
	const char *end_problem; /* why the last burst brought no knot, or NULL */
	bool predicts; /* the last knot may be extrapolated */
	uint64_t notice_count; /* may be more than are kept */
	struct log_notice notices[LOG_FIT_NOTICES];
	char refusal[2 * TIMESYNC_TEXT_SIZE];
};

/*
 * Adds the knots of @log to @writer. The device's wander_ppb is 0 unless it was given. Returns 0, a
 * negative errno from memory or the writer, or -EDOM if the log supports no calibration, with the
 * reason in @out->refusal.
 */
int log_fit(struct reading_log *log, const struct timesync_device_info *device,
	    struct file_writer *writer, struct log_fit_report *out);
