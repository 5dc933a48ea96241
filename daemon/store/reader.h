/* The daemon's own handle on its timelines. It reads the pages, and for older knots the store. */
#pragma once

#include "database.h"
#include "lib/client/handle.h"
#include "lib/timeline/view.h"

struct reader {
	struct timesync *ts;
	struct store *store;
	size_t fetches_left; /* from the store; then -EBUSY */
	/* May be NULL. True spares matching the store with that device's page. */
	bool (*knows_history)(void *context, const char *name);
	void *context;
};

int reader_open(struct reader *reader, const char *runtime_dir, struct store *store);
/* Lets the calling thread use the store. On any other, what needs it fails with -EINPROGRESS. */
void reader_allow_store(void);

int reader_open_view(struct timesync *ts, const char *name, struct view *out);
/* Answers WIRE_KNOTS. */
int reader_read_knots(struct reader *reader, struct wire_call *call);
