/* What a source's parts and its sampler call in each other, always with the source's lock held. */
#pragma once

#include "source.h"

/* When the next burst may and should begin. */
int64_t source_due_ns(const struct source *source);
void source_begin_burst(struct source *source);
int source_on_open(struct source *source, const struct counter_traits *traits);
/* @problem is why the device could not be opened or read, or NULL. */
void source_end_burst(struct source *source, struct burst *burst, int error, const char *problem);
void source_add_span(struct source *source, const struct counter_span *span);
void source_tell_waiters(struct source *source);
void source_set_state(struct source *source, enum timesync_state state, const char *problem);
void source_configure_tracker(struct source *source);
void source_set_periods(struct source *source, int64_t period_ns, const struct config *config);
bool source_is_pushed(const struct source *source);
/* At start-up: a program that was pushing a moment ago probably still is. */
void source_expect_pushes(struct source *source);
bool source_pushes_have_ceased(const struct source *source, int64_t now_ns);
/* Asks for a knot as soon as one may be made. */
void source_hurry(struct source *source);

/* Starts a thread that reads the source's device, and makes it the source's sampler. */
int sampler_start(struct source *source);
void sampler_wake(struct sampler *sampler);
/* The thread closes its device and ends, when its driver lets it. It publishes nothing more. */
void sampler_dismiss(struct source *source);
