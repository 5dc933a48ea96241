/* What a board reports besides readings. Call these with the source's lock held. */
#pragma once

#include "source.h"

void source_add_span(struct source *source, const struct counter_span *span);
void source_add_lost_spans(struct source *source, uint64_t count, const char *cause);
