/* Writes a run of a timeline's knots to a calibration file, with what is known of the rest. */
#pragma once

#include "view.h"
#include "lib/format/file_writer.h"

/* The file refuses what the whole timeline refuses, unless it @is_one_job: then nothing from before
 * @first or from @end on competes for a stamp. */
int excerpt_write(struct file_writer *writer, struct view *view, uint64_t first, uint64_t end,
		  bool is_one_job);
