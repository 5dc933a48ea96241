/* Answers WIRE_LIST_SPANS and WIRE_FIND_MARKS from the store, with bounded work for each request.
 */
#pragma once

#include "database.h"
#include "lib/format/wire.h"

/* @uid 0 sees everyone's. */
int span_search_answer(struct store *store, uint32_t uid, struct wire_call *call);
/* Gives a span as two marks, which it converts through @ts. */
int span_search_answer_marks(struct store *store, struct timesync *ts, uint32_t uid,
			     struct wire_call *call);
