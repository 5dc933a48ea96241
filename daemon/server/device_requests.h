/* The handlers of requests that act on a device, or wait for one. */
#pragma once

#include "client_request.h"

int handle_dev_time_info(struct client_request *client_request, struct source *source);
int handle_settle(struct client_request *client_request, struct source *source);
int handle_settle_many(struct client_request *client_request, struct source *unused);
int handle_register(struct client_request *client_request, struct source *unused);
int handle_push(struct client_request *client_request, struct source *source);
int handle_unregister(struct client_request *client_request, struct source *source);
int handle_release(struct client_request *client_request, struct source *source);
int handle_resume(struct client_request *client_request, struct source *source);
