/* One request on its way from a client's socket to its reply. */
#pragma once

#include "daemon/device/device_list.h"
#include "daemon/runtime/id_stock.h"

/* From a handler: the request's finish() will be called later, or already has been. */
#define REQUEST_PENDING 1

/* Requests that cost the daemon something lasting are rationed. */
enum ration {
	RATION_NONE,
	RATION_LEASES,
	RATION_MARKS,
	RATION_PUSHES,
	RATION_SLOW_CONVERTS,
	RATION_COUNT,
};

/* What handlers work on. */
struct service {
	struct event_base *base;
	struct runtime *runtime;
	struct id_stock ids;
	struct device_list *device_list;
	struct store_thread *store_thread;
	uint64_t clock_steps;
	uint32_t client_count;
};

struct client_request {
	struct service *service;
	struct store_job job; /* holds the call and who made it, whichever thread runs it */
	struct source_waiter waiter;
	struct settle_group *settles; /* while SETTLE_MANY waits; from malloc() */
	struct token_bucket *rations[2]; /* the connection's and its user's, RATION_COUNT of each */
	/* Sends the reply. It may free the request. */
	void (*finish)(struct client_request *client_request, int status, const void *reply,
		       size_t size);
};
