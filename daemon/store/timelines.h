/* Devices, epochs, knots and event counts in the store. */
#pragma once

#include "knots.h"
#include "lib/format/page.h"
#include "lib/format/wire.h"

struct stored_device {
	int64_t id;
	struct wire_device device;
	uint64_t lineage;
	uint64_t history_tag; /* the page's, when its knots were last written */
	bool complete; /* its daemon stopped cleanly, so no later knot was ever published */
};

/* Reads the device with the lowest id above @out->id, which starts at 0. */
bool store_next_device(struct store *store, struct stored_device *out);
bool store_find_device(struct store *store, const char *name, struct stored_device *out);

/* Finds or makes the row for a page that carries the store on. */
void store_claim_device(struct store *store, const char *name, const struct page *page,
			struct stored_device *out);
void store_update_device(struct store *store, const struct stored_device *device);
void store_set_all_incomplete(struct store *store);

/* As store_read_knots_of(), by name. */
size_t store_read_knots(struct store *store, const char *device, uint64_t *position,
			struct knot *out, size_t capacity);

void store_write_events(struct store *store, int64_t device_id,
			const struct timesync_event_sample *sample);
size_t store_read_events(struct store *store, const char *device, uint64_t position,
			 struct timesync_event_sample *out, size_t capacity);
