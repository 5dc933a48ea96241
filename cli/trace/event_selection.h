/*
 * Says which events of a trace are in which device's ticks. Flow events, and ends of spans, seldom
 * have the category of the span that they belong to, so they go with the spans on their track.
 */
#pragma once

#include "cli/trace/io/reader.h"
#include "cli/trace/io/table.h"
#include "cli/io/options.h"
#include "cli/stamps/converter.h"

struct trace_device {
	struct converter converter;
};

struct trace_selector {
	char *text; /* a pid or a category */
	bool is_pid;
	bool was_used;
	struct trace_device *device;
};

/* The stretch of ts that some events cover. */
struct trace_range {
	uint64_t first, last;
	bool seen;
};

struct trace_selection {
	struct trace_selector *selectors;
	struct trace_device *devices;
	size_t selector_count, device_count;
	bool by_category;
	struct trace_range host_range; /* of the events that are not selected */
	struct trace_table tracks;
	struct byte_buffer key;
};

struct trace_track;

/* The device is NULL for an event in host time. With a track, it is only the default. */
struct trace_choice {
	struct trace_device *device;
	const struct trace_track *track;
};

/* Opens each device as @options says. An item is "VALUE" or "VALUE=DEVICE". Close @selection even
 * if this fails. */
int trace_selection_open(struct trace_selection *selection, const struct converter *options,
			 const struct option_list *pids, const struct option_list *categories);
void trace_selection_close(struct trace_selection *selection);

/* Call it with every event. */
struct trace_choice trace_selection_choose(struct trace_selection *selection,
					   const struct trace_event *event);

/* The rest are for when all events have been seen. */

/* Fails unless every pid and category was found. */
int trace_selection_check_used(const struct trace_selection *selection, const char *input_name);

/* The whole part of a ts, in whichever unit. */
uint64_t trace_selection_position(const struct byte_buffer *ts);

/* Settles the device of a choice that has a track. Returns false if there is no telling. */
bool trace_selection_resolve(struct trace_choice *choice, uint64_t position);
