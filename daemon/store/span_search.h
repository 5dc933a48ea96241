/* Answers WIRE_LIST_SPANS from the store, with a bounded amount of work for each request. */
#pragma once

#include "database.h"
#include "lib/format/wire.h"

/* @uid 0 sees everyone's. */
int span_search_answer(struct store *store, uint32_t uid, struct wire_call *call);
