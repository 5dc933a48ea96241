/* What the library itself needs of a listing, beside the public calls. */
#pragma once

#include "lib/format/span_stream.h"

/* The span that was returned last, as it is stored. */
const struct span_record *span_reader_record(const struct timesync_span_reader *reader);
