/* Writes a calibration file one knot at a time, in constant memory. */
#pragma once

#include "file_format.h"

struct file_writer;

/* @fd is an empty regular file, and stays the caller's. Retracting needs it readable too. */
int file_writer_new(int fd, const struct timesync_host_info *host, struct file_writer **out);
/* Knots are added as they are: the caller has linked them. */
int file_writer_add_knots(struct file_writer *writer, const struct knot *knots, size_t count);
/* The knots added since the last call are this device's. With @cut, later knots exist elsewhere,
 * so the file must predict nothing past its last. */
int file_writer_end_device(struct file_writer *writer, const struct timesync_device_info *info,
			   uint64_t first_position, bool cut);
/* Removes the last @count knots of the device being written. */
int file_writer_retract(struct file_writer *writer, size_t count);
/* Adds to a section of any other type, between devices. Calls in a row with the same @type and
 * @device, which may be "", make one section. @size is a multiple of 8. */
int file_writer_add(struct file_writer *writer, uint32_t type, const char *device, const void *data,
		    size_t size);
/* Completes the file. */
int file_writer_finish(struct file_writer *writer);
void file_writer_free(struct file_writer *writer);
