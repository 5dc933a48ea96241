/* The socket: accepting clients, framing their requests, and keeping each within its share. */
#pragma once

#include "requests.h"

struct server;

/* Clients are served from the event loop's next turn. */
int server_new(struct event_base *base, struct service *service, struct server **out);
/* The store thread must have stopped. */
void server_free(struct server *server);
