/* A host whose clocks are a pure function of CLOCK_MONOTONIC_RAW, and are stepped and slewed. */
#pragma once

#include "daemon/estimator/tracker.h"

#define FAKE_HOST_MAX_EVENTS 32
#define FAKE_HOST_DOUBT_NS 20 /* of each sample */

enum host_event_kind {
	HOST_STEP, /* by @size ns */
	HOST_SUSPEND, /* for @size ns, in which CLOCK_MONOTONIC_RAW stands still */
	HOST_SLEW, /* at @size ppm from now on */
	HOST_HIDDEN_SLEW, /* likewise and on top, but the kernel tells only how large it may be */
};

struct host_event {
	enum host_event_kind kind;
	int64_t raw_ns;
	double size;
};

struct fake_host {
	int64_t booted_ns; /* CLOCK_REALTIME */
	bool refuses_adjtimex;
	bool raw_is_slewed; /* as in gVisor: programs get CLOCK_MONOTONIC when they ask for RAW */
	bool has_noisy_offsets;
	size_t event_count;
	struct host_event events[FAKE_HOST_MAX_EVENTS]; /* in time order */
};

int64_t fake_host_time_ns(const struct fake_host *host, int clock, int64_t raw_ns);
/* As a fraction. */
double fake_host_slew(const struct fake_host *host, int64_t raw_ns);
/* With as much noise as the sample admits to. */
struct host_sample fake_host_sample(const struct fake_host *host, int64_t raw_ns, uint64_t *random);
