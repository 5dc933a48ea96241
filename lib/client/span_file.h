/*
 * Answers requests for marks, spans and event counts from a calibration file. Both kinds of section
 * are pieces of a span stream, each but the last padded to SPAN_PIECE_BYTES. A sample of event
 * counts is a record whose ID is its knot's position.
 */
#pragma once

#include "lib/format/file_sections.h"

int span_file_answer_spans(const struct file_sections *file, struct wire_call *call);
int span_file_answer_events(const struct file_sections *file, struct wire_call *call);
