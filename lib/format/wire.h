/* The messages of the Unix socket. docs/protocol.md describes them byte by byte. */
#pragma once

#include "knot.h"

#define WIRE_VERSION 1
#define WIRE_MAX_TICKS 2048
#define WIRE_MAX_SETTLES 256
#define WIRE_MAX_REPLY_SIZE 65536
#define WIRE_MAX_LEASE (UINT64_C(1) << 28)
#define PUSH_DRIVER_NAME "push"

enum wire_type {
	WIRE_HOST = 1,
	WIRE_DEVICES,
	WIRE_DEV_TIME_INFO,
	WIRE_CONVERT,
	WIRE_SETTLE,
	WIRE_KNOTS,
	WIRE_EVENTS,
	WIRE_LEASE,
	WIRE_FIND_LEASE,
	WIRE_MARK,
	WIRE_FIND_MARKS,
	WIRE_REGISTER,
	WIRE_PUSH,
	WIRE_RELEASE,
	WIRE_RESUME,
	WIRE_EPOCHS,
	WIRE_UNREGISTER,
	WIRE_SETTLE_MANY,
	WIRE_RECORD_SPANS, /* this and the next are in span_stream.h */
	WIRE_LIST_SPANS,
	WIRE_TYPE_END,
};

struct wire_header {
	uint32_t size; /* of what follows */
	uint16_t version;
	uint16_t type;
	int32_t status; /* in a reply: 0 or a negative errno */
	uint32_t tag; /* the client's own; the reply repeats it */
};

/* Every request about a device starts with its name. */
struct wire_name {
	char device[TIMESYNC_NAME_SIZE];
};

struct wire_range {
	char device[TIMESYNC_NAME_SIZE];
	uint64_t position;
	uint64_t count;
};

/* Also the directory entry of a calibration file. */
struct wire_device {
	struct timesync_device_info info;
	uint64_t first_position;
	uint64_t end_position;
	uint64_t withheld;
};

struct wire_convert {
	char device[TIMESYNC_NAME_SIZE];
	struct timesync_query query;
	uint64_t ticks[];
};

struct wire_time {
	int64_t ns;
	int64_t earliest_ns;
	int64_t latest_ns;
	uint32_t epoch;
	uint8_t settled;
	uint8_t warming_up;
	int16_t status;
};

/* Knots at consecutive positions, from the first that exists at or after the one asked for. */
struct wire_knots {
	uint64_t position;
	struct knot knots[];
};

struct wire_mark {
	char device[TIMESYNC_NAME_SIZE];
	uint64_t id;
	struct timesync_external_ids external;
	uint64_t extended_ticks;
	uint32_t epoch;
	uint32_t reserved;
	char label[TIMESYNC_TEXT_SIZE];
};

#define WIRE_KIND_CORRELATION UINT64_MAX

struct wire_find_marks {
	uint64_t kind; /* of an external ID, or WIRE_KIND_CORRELATION */
	uint64_t id;
	uint64_t after; /* 0, or `resume` from the last reply */
};

struct wire_marks {
	uint64_t resume; /* 0 if there are no more */
	struct timesync_mark marks[];
};

struct wire_settled {
	int32_t status;
	uint32_t epoch;
};

struct wire_push {
	char device[TIMESYNC_NAME_SIZE];
	struct timesync_reading readings[];
};

#define WIRE_MAX_REQUEST_SIZE (sizeof(struct wire_convert) + WIRE_MAX_TICKS * sizeof(uint64_t))

/* One request and the room for its reply. */
struct wire_call {
	enum wire_type type;
	const void *request;
	size_t request_size;
	void *reply;
	size_t reply_capacity;
	size_t reply_size;
};

static_assert(sizeof(struct timesync_host_info) == 480 && sizeof(struct timesync_query) == 24 &&
		      sizeof(struct timesync_dev_time_info) == 96 &&
		      sizeof(struct timesync_event_sample) == 464 &&
		      sizeof(struct timesync_lease) == 48 && sizeof(struct timesync_mark) == 432 &&
		      sizeof(struct timesync_counter) == 72,
	      "these public structures also travel on the socket");
