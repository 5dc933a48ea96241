/* The interface between the daemon and each kind of counter. Drivers measure and do nothing else.
 */
#pragma once

#include "spec.h"

#define DRIVER_MAX_COUNTERS 128

struct driver_option {
	const char *key;
	enum option_kind { OPTION_TEXT, OPTION_NUMBER, OPTION_INTEGER, OPTION_DURATION } kind;
	double least; /* the range of any but a text; a duration is in seconds */
	double most;
	const char *help;
};

/* One counter that a driver has found. */
struct counter_address {
	char identity[96]; /* the same across restarts and reboots; names are tied to it */
	char pci_address[16];
	char path[TIMESYNC_TEXT_SIZE]; /* this and @number are the driver's own, for open() */
	uint32_t number;
};

/* What open() learns. It arrives zeroed, and zero means the default. */
struct counter_traits {
	char model[64];
	char uuid[96]; /* where only an open device tells it; users see it as the identity */
	char detail[TIMESYNC_TEXT_SIZE]; /* for the log: how the counter is read */
	char warning[TIMESYNC_TEXT_SIZE]; /* a side effect of sampling that the user should know */
	double nominal_hz;
	enum timesync_rate_source rate_source;
	unsigned int bits;
	unsigned int hardware_bits; /* where firmware extends the counter; it may log either */
	uint64_t step_ticks;
	unsigned int burst_readings;
	uint32_t wander_ppb;
	uint64_t boot_identity; /* if it differs at the next open(), the counter has restarted */
	bool restarted; /* it has restarted since any daemon last had it open */
};

/* A span that firmware reported. @begin_ticks are as read() would give them. */
struct counter_span {
	uint64_t id;
	uint64_t begin_ticks;
	uint64_t length_ticks;
	const char *name;
	const char *track;
	size_t event_count;
	const char *event_names[TIMESYNC_MAX_EVENTS];
	uint64_t event_counts[TIMESYNC_MAX_EVENTS];
};

/* Called only from within the driver's own calls. */
struct counter_listener {
	void (*on_span)(void *context, const struct counter_span *span);
	void (*on_spans_lost)(void *context, uint64_t count); /* may be NULL */
	size_t (*unstored_spans)(void *context); /* taken, but not yet safe; may be NULL */
	void (*on_text)(void *context, uint8_t byte); /* what the device prints; may be NULL */
	void (*on_boot)(void *context); /* the text from here on is a new boot's; may be NULL */
	void *context;
};

/* Each driver defines its own state, and casts. */
struct counter;

/*
 * Every call may block, so none is made on the event loop's thread. One counter's calls come from
 * one thread; other counters, and discover(), run beside it. Each int is 0 or a negative errno,
 * with the reason in @problem.
 */
struct counter_driver {
	const char *name;
	const char *summary;
	bool automatic; /* taken when the user names no device */
	/* The spec alone defines its one device, which is therefore known by name and not by
	 * identity. Such a driver needs no discover(). */
	bool singular;
	bool prints_text; /* the daemon keeps a log of it, where the option log= says */
	const struct driver_option *options; /* ends with a NULL key; may be NULL */

	/* Optional. Refuses a spec that can never work, and touches no device. */
	int (*check)(const struct device_spec *spec, struct problem *problem);
	/* Fills in up to DRIVER_MAX_COUNTERS and holds nothing open. Called again for hot-plug.
	 * Finding none is -ENODEV, or the error that stood in the way. On success @problem is
	 * empty, or says why a device was left out. */
	int (*discover)(const struct device_spec *spec, struct counter_address *found,
			size_t *count, struct problem *problem);
	/* The daemon tries again each period. @spec and @listener outlive the counter. */
	int (*open)(const struct device_spec *spec, const struct counter_address *address,
		    const struct counter_listener *listener, struct counter_traits *traits,
		    struct counter **out, struct problem *problem);
	/* After -EAGAIN the burst goes on without this reading. After any other error the daemon
	 * closes the counter and opens it again; at once for -ECONNRESET, which says that the
	 * traits have changed. */
	int (*read)(struct counter *counter, struct timesync_reading *out, struct problem *problem);
	void (*close)(struct counter *counter);

	/* Optional. After -ECONNRESET it gives the new traits, in place of close() and open(). */
	void (*reopen)(struct counter *counter, struct counter_traits *traits);
	/* Optional. Between bursts, serve() is called whenever this descriptor is readable. */
	int (*descriptor)(struct counter *counter);
	int (*serve)(struct counter *counter, struct problem *problem);
	/* Optional, and called after each burst. It leaves @out->position alone. */
	int (*read_events)(struct counter *counter, struct timesync_event_sample *out,
			   struct problem *problem);
};

/* Ends with NULL. */
extern const struct counter_driver *const counter_drivers[];
/* The options that every driver takes. Ends with a NULL key. */
extern const struct driver_option driver_common_options[];

const struct counter_driver *driver_find(const char *name);

/* Applies the spec's hz, bits, step, wander_ppb and burst, then the general defaults. */
void driver_complete_traits(const struct device_spec *spec, struct counter_traits *traits);
