/* The spans and marks that the user's options pick, one at a time. */
#pragma once

#include "cli/data/selection.h"

/* Start it as SPAN_WALK_START. */
struct span_walk {
	struct selection selection;
	struct timesync_span_filter filter;
	struct timesync_span_reader *reader;
	int status; /* set once reading has failed */
};

const char *option_correlation_id(const struct option_spec *spec, const char *text); /* uint64_t */

/* clang-format off */
#define SPAN_WALK_START { .selection.range = ALL_TIME }
#define SPAN_WALK_OPTIONS(walk) \
	{ "id", "ID", "Only this correlation ID", option_correlation_id, &(walk)->filter.id }, \
	{ "name", "NAME", "Only this name", option_text, &(walk)->filter.name }, \
	SELECTION_OPTIONS(&(walk)->selection)
/* clang-format on */

/* Settles the devices. @flags are TIMESYNC_LIST_*. Close it even if this fails. */
int span_walk_open(struct span_walk *walk, uint32_t flags);
/* NULL at the end, and on failure. */
const struct timesync_span *span_walk_next(struct span_walk *walk);
void span_walk_close(struct span_walk *walk);

/* The widest side of the bounds of both ends, which must have times. */
int64_t span_bound_ns(const struct timesync_span *span);
