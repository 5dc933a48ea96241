/* Where timelines come from: the daemon, a calibration file or a store. */
#pragma once

#include "timesync.h"
#include "cli/io/options.h"

struct data_source {
	const char *file; /* the first, or the one that did not open; NULL for the daemon */
	struct option_list files;
	const char *runtime_dir;
	struct timesync *ts;
	char clash[TIMESYNC_NAME_SIZE]; /* a device that two files have */
};

/* Its target is the data source. */
const char *data_source_option_file(const struct option_spec *spec, const char *text);

/* clang-format off */
#define DAEMON_OPTION(data_source) \
	{ "runtime-dir", "DIR", "The daemon's runtime directory", option_text, &(data_source)->runtime_dir }
#define DATA_SOURCE_OPTIONS(data_source) \
	{ "file", "FILE", "Use a calibration file or a store, not the daemon; may be repeated", data_source_option_file, data_source }, \
	DAEMON_OPTION(data_source)
/* clang-format on */

int data_source_open(struct data_source *data_source);
/* Harmless if it is not open. */
void data_source_close(struct data_source *data_source);

/* These two report nothing: the first returns a negative errno, which the second explains in text
 * that lasts until its next call. */
int data_source_try_open(struct data_source *data_source);
const char *data_source_strerror(const struct data_source *data_source, int error);

/* Reports "cannot ACTION" with the explanation of a library error. */
int data_source_fail(const struct data_source *data_source, const char *action, int error);

/* The caller frees @devices. */
int data_source_list_devices(struct data_source *data_source, struct timesync_device_info **devices,
			     size_t *count);

/* @name may be NULL where there is only one device. */
int data_source_get_device(struct data_source *data_source, const char *name,
			   struct timesync_device **device, struct timesync_device_info *info);

/* Settles a device, or warns that it could not and returns the library's error. */
int data_source_settle(const struct data_source *data_source, struct timesync_device *device,
		       const char *name);
void data_source_warn_unsettled(const struct data_source *data_source, const char *name, int error);
