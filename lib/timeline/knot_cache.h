/* The knots that are not in a page: fetched a chunk at a time, and kept. */
#pragma once

#include "view.h"

#define KNOT_CACHE_CHUNK_KNOTS 256
/* Twelve days of one device at a knot a second, in 128 MiB, should all of it be asked for. */
#define KNOT_CACHE_DEFAULT_SLOTS 4096

/* Reads up to @count knots without keeping them. A lost knot reads as a void copy of the next one
 * that exists, so that searches still work. Returns the number read, at least 1, or an error. */
ssize_t knot_cache_fetch(const struct view *view, uint64_t position, struct knot *out,
			 size_t count);

/* What was kept under another history_tag is fetched again. */
int knot_cache_get(const struct view *view, uint64_t position, struct knot *out);

void knot_cache_free(struct timeline_source *source);
