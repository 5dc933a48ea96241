/* The options that pick a device and say how to place its ticks, and converting with them. */
#pragma once

#include "cli/data/data_source.h"

/* In the order of --order. */
enum { ORDER_UNSAID = -1, ORDER_STREAM, ORDER_ANY };

#define CONVERTER_DEFAULTS ((struct converter){ .order = ORDER_UNSAID })

/* Start it as CONVERTER_DEFAULTS. */
struct converter {
	/* Set by CONVERTER_OPTIONS(). */
	struct data_source data_source;
	const char *device_name;
	uint64_t epoch;
	bool predicted;
	int clock_choice, order;

	/* Set by converter_open(), but for --near, which goes straight into the query. */
	struct timesync_device *device;
	struct timesync_device_info info;
	struct timesync_query query;
	bool may_have_grown;
	bool settle_failed;
	uint64_t failed_position;
};

const char *converter_option_near(const struct option_spec *spec, const char *text);

/* clang-format off */
#define DEVICE_OPTION(name) \
	{ "device", "NAME", "The device's name, UUID or PCI address", option_text, name }
#define CONVERTER_OPTIONS(converter) \
	DEVICE_OPTION(&(converter)->device_name), \
	DATA_SOURCE_OPTIONS(&(converter)->data_source), \
	{ "near", "TIME", "A time that the ticks lie near; picks the wrap and the epoch", converter_option_near, &(converter)->query }, \
	{ "order", "stream|any", "Across wraps: values follow on from --near, or all lie near it", option_choice, &(converter)->order }, \
	{ "epoch", "N", "The epoch that the ticks are from", option_count, &(converter)->epoch }, \
	{ "predicted", NULL, "Give what a live client was told, using no later reading", option_flag, &(converter)->predicted }, \
	{ "clock", "realtime|monotonic|raw|boottime", "The host clock to convert to (default: realtime)", option_choice, &(converter)->clock_choice }
/* clang-format on */

/* Gets the device, settles it and completes the query. With no epoch or time named, the query
 * refuses ticks that fit more than one place. On failure nothing is left to close. */
int converter_open(struct converter *converter);
void converter_close(struct converter *converter);

/* Settles now, or warns that it cannot, and brings device and info up to date. */
void converter_settle(struct converter *converter);
/* Call after each read from a live input: its ticks may be later than the last settle. */
void converter_expect_new_ticks(struct converter *converter);

/*
 * These two are timesync_convert_batch() and timesync_convert() with the query, and return as they
 * do, reporting nothing. If new ticks are expected and some are not settled, they settle first.
 * @ns must be another array than @ticks.
 */
int converter_convert_batch(struct converter *converter, const uint64_t *ticks, int64_t *ns,
			    int64_t *earliest_ns, int64_t *latest_ns, size_t count);
int converter_convert(struct converter *converter, uint64_t ticks, struct timesync_time *out);

/* The same with timesync_convert_next(). Commands use it through stream.h. */
int converter_convert_next(struct converter *converter, struct timesync_cursor *cursor,
			   uint64_t ticks, struct timesync_time *out);

/* A conversion's error in terms of the options, for report_bad_value(). */
const char *converter_strerror(const struct converter *converter, uint64_t ticks, int error);
