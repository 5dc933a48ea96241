/* The daemon's own handle on its timelines. It reads the pages, and for older knots the store. */
#pragma once

#include "writer.h"
#include "lib/client/handle.h"
#include "lib/timeline/view.h"

struct reader {
	struct timesync *ts;
	struct writer *writer; /* whose store it reads */
	size_t fetches_left; /* from the store; then -EBUSY */
};

/* Also makes it the writer's. */
int reader_open(struct reader *reader, struct writer *writer);
/* Lets the calling thread use the store. On any other, what needs it fails with -EINPROGRESS. */
void reader_allow_store(void);

int reader_open_view(struct timesync *ts, const char *name, struct view *out);
/* Answers WIRE_KNOTS. */
int reader_read_knots(struct reader *reader, struct wire_call *call);
