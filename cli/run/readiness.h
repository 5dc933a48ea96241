/* Which of a daemon's devices the user means, and waiting until they convert. */
#pragma once

#include "cli/data/data_source.h"
#include "drivers/common/driver.h"

#define READINESS_DEFAULT_TIMEOUT_NS (30 * NS_PER_S)

struct readiness {
	struct option_list devices; /* names, UUIDs, PCI addresses or specs; none means all */
	int64_t timeout_ns;
	bool waits_for_newcomers; /* a device that the daemon lacks may yet be plugged in */
	/* Optional. Asked between looks; if it fails, so does the wait. */
	int (*check)(void *context);
	void *context;
};

/* clang-format off */
#define TIMEOUT_OPTION(readiness) \
	{ "timeout", "DURATION", "How long to wait for the devices (default: 30s)", option_duration, &(readiness)->timeout_ns }
/* clang-format on */

bool device_is_pushed(const struct timesync_device_info *info);

/* The driver if @device is a spec, as in "sim" or "sim:hz=1e6"; NULL for any other word. */
const struct counter_driver *readiness_driver_of(const char *device);

/* Fails with a usage error if a spec is malformed. */
int readiness_check_specs(const struct readiness *readiness);

/* Whether a spec has options and no name, so that only a daemon started with it is known to have
 * that device: the service's agent0 may be on another port. */
bool readiness_has_unnamed_spec(const struct readiness *readiness);

/* Whether the device is among those that the user named, or none was named. */
bool readiness_selects(const struct readiness *readiness, struct timesync *ts,
		       const struct timesync_device_info *info);

/* Waits for the daemon too, and leaves @data_source for the caller to close. Each named device
 * must convert. With none named, one must, and the others get a warning. */
int readiness_wait(const struct readiness *readiness, struct data_source *data_source);
