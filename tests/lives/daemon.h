/*
 * The real daemon in this process, with one device, "dut": its recovery, source, tracker, pages,
 * store thread and request handlers. Only the sampler and the socket's transport are left out, and
 * the store thread runs only while this one waits for it, so that a life can be replayed.
 */
#pragma once

#include "daemon/server/requests.h"

#define MOST_PUSH_DELAY_NS (20 * NS_PER_MS)

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char *what, const char *file, int line);

struct daemon {
	struct config config;
	struct runtime runtime;
	struct device_list device_list;
	struct service service;
	bool is_running;
	struct source *source; /* NULL while it does not run */
	bool is_open; /* the device is, or its pusher has registered it as it is now */
	bool is_pushed;
	int64_t pushed_ns; /* true time of the last push */
};

extern struct daemon the_daemon;

/* The caller has set the paths, periods and limits in its config. */
void daemon_start(void);
/* Unless it @is_clean, the caller holds the store's lock, and the daemon leaves what a kill would.
 */
void daemon_stop(bool is_clean);
void daemon_set_released(bool is_released);

/* On CLOCK_MONOTONIC; INT64_MAX if the device is not being read. */
int64_t daemon_burst_due_ns(void);
/* Returns how many knots it left. */
size_t daemon_take_burst(void);
/* Lets the store thread do all that is due. */
void daemon_run_store(void);

/* As a client's request over the socket. -ECONNREFUSED if the daemon does not run. */
int daemon_call(struct timesync *ts, struct wire_call *call);
