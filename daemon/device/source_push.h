/* Sources that a client feeds. The event loop runs their tracker, as nothing in it can block. */
#pragma once

#include "source.h"

int source_register_push(struct source *source, const struct timesync_counter *counter,
			 uint32_t uid, const struct config *config);
int source_push(struct source *source, const struct timesync_reading *readings, size_t count,
		uint32_t uid, const struct config *config);

struct push_use {
	bool is_pushed;
	bool is_live; /* it was registered or fed in the last seconds */
	uint32_t owner_uid;
	int64_t idle_ns;
};

struct push_use source_push_use(struct source *source);

/* The caller of these holds the source's lock. */
bool source_is_pushed(const struct source *source);
/* At start-up: a program that was pushing a moment ago probably still is. */
void source_expect_pushes(struct source *source);
bool source_pushes_have_ceased(const struct source *source, int64_t now_ns);
