/* The records of a timeline's epochs: the newest from its page, the others from its backend. */
#pragma once

#include "view.h"

/* @knot is any of the epoch. Where no record was kept, as by the first formats, the device's own
 * description stands in, with EPOCH_PARTIAL and a first_ns of INT64_MIN. */
int epochs_get_for_knot(struct view *view, const struct knot *knot, struct epoch_record *out);

/* The first and the last knot that is kept of an epoch. -ERANGE if it has yet to begin, -ENODATA
 * if it has none. */
int epochs_find_ends(struct view *view, uint32_t epoch, struct knot *first, struct knot *last);

/* The position after the first knot of a later epoch, or the view's end. */
int epochs_find_beyond(struct view *view, uint32_t epoch, uint64_t *position);

/* By number, with the errors of epochs_find_ends(). */
int epochs_get(struct view *view, uint32_t epoch, struct epoch_record *out);
