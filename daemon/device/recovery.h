/* At start-up: decides for each device whether its page or the store carries its timeline on. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/store/writer.h"

struct recovery {
	struct writer *writer;
	const struct config *config;
	/* Takes the page, also on failure. It is called once for each name. */
	int (*add)(void *context, const char *name, struct page *page);
	bool (*has)(void *context, const char *name);
	void *context;
};

void recovery_run(const struct recovery *recovery);
