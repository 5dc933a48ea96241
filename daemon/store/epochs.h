/* The records of epochs in the store. */
#pragma once

#include "timelines.h"

/* For a knot that is about to be stored, if it is the first of its epoch in that commit. */
void store_write_epoch(struct store *store, const struct stored_device *device, uint64_t position,
		       const struct knot *knot, const struct page *page, const char *boot_id);
/* Makes up, from their knots, the records that version 1 of the store did not keep. */
void store_complete_epochs(struct store *store, const struct stored_device *device);

/* Reads records in order, from @first_epoch on. */
size_t store_read_epochs(struct store *store, const char *device, uint64_t first_epoch,
			 struct epoch_record *out, size_t capacity);

/* The first position that was made in a boot, or @fallback. */
uint64_t store_boot_start(struct store *store, int64_t device_id, const char *boot_id,
			  uint64_t fallback);
