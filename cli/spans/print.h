/* A span or a mark, for people and as JSON. */
#pragma once

#include "cli/io/json.h"

/* One line. */
void span_print_text(struct output *output, const struct timesync_span *span);
/* One object. */
void span_print_json(struct json *json, const struct timesync_span *span);
/* The same, but a span gives two marks: its begin and its end. */
void span_print_json_marks(struct json *json, const struct timesync_span *span);
