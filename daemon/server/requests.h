/* Checks each request, and passes it to its handler. */
#pragma once

#include "client_request.h"

/*
 * Checks and carries out client_request->job.call, whose request is aligned and stays until the
 * request is finished. Its reply has room for WIRE_MAX_REPLY_SIZE, but only during this call.
 *
 * Return: the status to reply with now, or REQUEST_PENDING.
 */
int request_handle(struct client_request *client_request);
