/* Puts requests to a board, and brackets the moment at which each arrived. */
#pragma once

#include "port.h"
#include "agents/host/link_stream.h"
#include "drivers/common/driver.h"

struct agent_request {
	enum timesync_link_type type;
	const uint32_t *numbers;
	size_t count;
	size_t padding; /* bytes to send ahead of it, which the agent ignores */
};

struct agent_reply {
	struct link_message message;
	int64_t before_ns; /* CLOCK_REALTIME */
	int64_t after_ns;
	int64_t round_trip_ns;
};

struct agent_link {
	struct agent_port port;
	const struct counter_listener *listener; /* gets the text */
	struct link_stream stream;
	/* Sees every message, replies too. */
	void (*on_message)(void *context, const struct link_message *message);
	void *context;
	bool paced; /* bytes were seen to take the time that the baud rate gives them */
	bool has_answered;
	int64_t patience_ns;
	uint32_t sequence;
	struct round_trip *round_trip; /* the one under way */
};

/* @link->listener, ->on_message and ->context are the caller's to set. @link must not move. */
int agent_link_open(struct agent_link *link, const struct device_spec *spec,
		    struct problem *problem);
void agent_link_close(struct agent_link *link);

/* Takes in what has arrived. */
int agent_link_receive(struct agent_link *link, struct problem *problem);

/* -EAGAIN if no reply came in time. agent_link_insist() tries until the board counts as silent. */
int agent_link_ask(struct agent_link *link, const struct agent_request *request,
		   struct agent_reply *reply, struct problem *problem);
int agent_link_insist(struct agent_link *link, const struct agent_request *request,
		      struct agent_reply *reply, struct problem *problem);

/* Sets @link->paced, and finds the shortest round trip of a reading. */
int agent_link_measure(struct agent_link *link, int64_t *round_trip_ns, struct problem *problem);
