/* Adds marks, spans and event counts to a calibration file, as span_file.h describes. */
#pragma once

#include "handle.h"
#include "lib/format/file_writer.h"

/* Both add nothing if there is no store to ask, since the knots are of use without. */

/* Those of the knots from position @first up to @end. */
int span_export_events(struct file_writer *writer, struct timeline *timeline, uint64_t first,
		       uint64_t end);
/* Those that the caller may see, of the devices in @timelines. */
int span_export_spans(struct file_writer *writer, struct timesync *ts,
		      struct timeline *const *timelines, size_t timeline_count, int64_t from_ns,
		      int64_t to_ns);
