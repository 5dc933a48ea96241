/* A device as the user names it: DRIVER[:KEY=VALUE,...]. */
#pragma once

#include "timesync.h"

#define SPEC_MAX_OPTIONS 32

/* Why something failed, in words for the user. */
struct problem {
	char text[TIMESYNC_TEXT_SIZE];
};

/* Sets the text and returns @error. */
__attribute__((format(printf, 3, 4))) int problem_set(struct problem *problem, int error,
						      const char *format, ...);

/* Plain data, zeroed past each string: it may be copied, and compared with memcmp(). */
struct device_spec {
	const struct counter_driver *driver;
	size_t option_count;
	struct {
		char key[24];
		char value[TIMESYNC_TEXT_SIZE];
	} options[SPEC_MAX_OPTIONS];
};

/* Refuses an unknown driver or key, and a value of the wrong kind or outside its range. Every
 * driver takes name, index (which one of those that it finds), hz, bits, step, wander_ppb, period
 * and burst, which the daemon applies. */
int spec_parse(const char *text, struct device_spec *out, struct problem *problem);
/* Adds one option with the same checks, for the configuration file. */
int spec_add_option(struct device_spec *spec, const char *key, const char *value,
		    struct problem *problem);

/* Values were checked when they were added, so these cannot fail. */
const char *spec_text(const struct device_spec *spec, const char *key, const char *fallback);
double spec_number(const struct device_spec *spec, const char *key, double fallback);
uint64_t spec_integer(const struct device_spec *spec, const char *key, uint64_t fallback);
/* 0 if it is not given. */
int64_t spec_duration_ns(const struct device_spec *spec, const char *key);
