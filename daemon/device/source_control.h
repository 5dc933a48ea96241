/* What the event loop does with a source: starting and stopping it, and waiting for it. */
#pragma once

#include "source.h"

/* A client that waits for a source. It is the event loop's alone. */
struct source_waiter {
	enum { WAIT_FOR_KNOT, WAIT_FOR_CLOSE } event;
	uint32_t uid;
	int32_t pid;
	int64_t deadline_ns;
	uint64_t burst; /* the first burst that will do */
	int64_t asked_raw_ns; /* a pushed burst may have been read before this */
	void (*done)(struct source_waiter *waiter, struct source *source, int status);
	LIST_ENTRY(source_waiter) link;
};

/* Takes the page. */
int source_new(const struct source_context *context, const char *name, struct page *page,
	       struct source **out);
/* No sampler may be left. */
void source_free(struct source *source);

int64_t source_period_ns(const struct device_spec *spec, const struct config *config);
/* Has a driver read the device. Does nothing more than set the periods if it already does so. */
void source_enable(struct source *source, const struct device_spec *spec,
		   const struct counter_address *address, const struct config *config);
/* Asks for a resync that no ration holds up, and tells whether that is still to come. */
void source_hurry_last(struct source *source);
bool source_is_hurrying(struct source *source);
/* Stops reading it; its history stays. */
void source_disable(struct source *source, const char *reason);
/* Ends its waits, and tells those who have its page that nothing more will come. */
void source_retire(struct source *source);
void source_set_released(struct source *source, bool is_released);

struct timesync_device_info source_info(struct source *source);
size_t source_sampler_count(struct source *source);
void source_on_clock_step(struct source *source);
/* Call once a second. Replaces a sampler that hangs in its driver, and returns false if one has
 * stopped for no such reason. */
bool source_check(struct source *source);

/* Shorter than the library's own wait, so that the client hears why. */
#define SOURCE_LONGEST_WAIT_NS ((TIMESYNC_TIMEOUT_MS - 1500) * NS_PER_MS)

/* The waiter's done() is called exactly once, perhaps from within this call. */
void source_wait(struct source *source, struct source_waiter *waiter);
