/* The options that pick a device and say how to place its stamps, and converting with them. */
#pragma once

#include "stamp_options.h"
#include "cli/data/data_source.h"
#include "lib/stamp/stamps.h"

/* In the order of --order. */
enum { ORDER_STREAM, ORDER_ANY };

#define CONVERTER_DEFAULTS                                  \
	((struct converter){ .clock_choice = OPTION_UNSAID, \
			     .order = OPTION_UNSAID,        \
			     .stamp.unit = OPTION_UNSAID })

/* Start it as CONVERTER_DEFAULTS. */
struct converter {
	struct timesync_stamps stamps; /* from converter_start_log() or converter_start_table() */

	/* Set by CONVERTER_OPTIONS(). */
	struct data_source data_source;
	struct stamp_options stamp;
	const char *device_name;
	uint64_t epoch;
	int clock_choice, order;
	bool predicted;

	/* Set by converter_open(), but for --near, which goes straight into the query. */
	bool may_have_grown;
	bool settle_failed;
	bool is_plain; /* stamps are ticks as the counter shows them, and each stands alone */
	uint64_t failed_position;
	struct timesync_device *device;
	struct timesync_device_info info;
	struct timesync_query query;

	/* Set by converter_expect_new_ticks(). */
	int64_t resync_ns; /* of the newest, on the query's clock */
	double unwatched_ns; /* the most that the counter can have counted since */
};

const char *converter_option_near(const struct option_spec *spec, const char *text);

/* clang-format off */
#define DEVICE_OPTION(name) \
	{ "device", "NAME", "The device's name, UUID or PCI address", option_text, name }
#define CONVERTER_OPTIONS(converter) \
	DEVICE_OPTION(&(converter)->device_name), \
	DATA_SOURCE_OPTIONS(&(converter)->data_source), \
	STAMP_OPTIONS(&(converter)->stamp), \
	{ "near", "TIME", "A time that the first stamp lies near; picks the wrap and the epoch", converter_option_near, &(converter)->query }, \
	{ "order", "stream|any", "Stamps are in time order and miss no wrap or boot, or each stands alone", option_choice, &(converter)->order }, \
	{ "epoch", "N", "The epoch that the stamps are from", option_count, &(converter)->epoch }, \
	{ "predicted", NULL, "Give what a live client was told, using no later reading", option_flag, &(converter)->predicted }, \
	{ "clock", "realtime|monotonic|raw|boottime", "The host clock to convert to (default: realtime)", option_choice, &(converter)->clock_choice }
/* clang-format on */

/* Gets the device, settles it and completes the query. With no epoch or time named, the query
 * refuses ticks that fit more than one place. On failure nothing is left to close. */
int converter_open(struct converter *converter);
void converter_close(struct converter *converter);

/* Begins an input, or begins it again: a log whose stamps are in @unit unless --unit says
 * otherwise, or a table, list or trace. */
int converter_start_log(struct converter *converter, enum timesync_unit unit);
int converter_start_table(struct converter *converter);

/* Settles now, or warns that it cannot, and brings the info up to date. */
void converter_settle(struct converter *converter);
/* Call after each read from a pipe: its stamps may be later than the last settle. */
void converter_expect_new_ticks(struct converter *converter);

/*
 * These two return as the library does, and report nothing. If new ticks are expected and some are
 * not settled, or may follow a restart that no resync has seen, they settle first. The batch is for
 * a plain converter, and @ns must be another array than @ticks. @arrival is NULL unless it is
 * known.
 */
int converter_convert_batch(struct converter *converter, const uint64_t *ticks, int64_t *ns,
			    int64_t *earliest_ns, int64_t *latest_ns, size_t count);
int converter_convert(struct converter *converter, struct decimal stamp,
		      const struct stamp_arrival *arrival, struct timesync_time *out);

/* A conversion's error in terms of the options, for report_bad_value(). */
const char *converter_strerror(const struct converter *converter, struct decimal stamp, int error);
