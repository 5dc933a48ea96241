#include "timelines.h"

#include <stddef.h>
#include <string.h>

#include "lib/base/util.h"

#define DEVICE_ID_BY_NAME "(SELECT id FROM devices WHERE name = ?1)"
#define SELECT_DEVICES                                                                    \
	"SELECT id, name, driver, identity, pci_address, model, nominal_hz, rate_source," \
	" step_ticks, bits, wander_ppb, owner_uid, lineage, history_tag, complete,"       \
	" (SELECT max(epoch) FROM epochs WHERE device_id = id) FROM devices "

static bool read_device(struct store *store, sqlite3_stmt *row, struct stored_device *out)
{
	struct timesync_device_info *info = &out->device.info;
	struct knot_range range;

	if (!store_row(store, row))
		return false;
	*out = (struct stored_device){ .id = sqlite3_column_int64(row, 0) };
	STORE_TEXT(info->name, row, 1);
	STORE_TEXT(info->driver, row, 2);
	STORE_TEXT(info->identity, row, 3);
	STORE_TEXT(info->pci_address, row, 4);
	STORE_TEXT(info->model, row, 5);
	info->nominal_hz = sqlite3_column_double(row, 6);
	info->rate_source = (uint32_t)sqlite3_column_int64(row, 7);
	info->step_ticks = (uint64_t)sqlite3_column_int64(row, 8);
	info->bits = (uint32_t)sqlite3_column_int64(row, 9);
	info->wander_ppb = (uint32_t)sqlite3_column_int64(row, 10);
	info->owner_uid = (uint32_t)sqlite3_column_int64(row, 11);
	out->lineage = (uint64_t)sqlite3_column_int64(row, 12);
	out->history_tag = (uint64_t)sqlite3_column_int64(row, 13);
	out->complete = sqlite3_column_int64(row, 14);
	info->epoch = (uint32_t)sqlite3_column_int64(row, 15);
	sqlite3_reset(row);
	range = store_knot_range(store, out->id);
	out->device.first_position = range.first;
	out->device.end_position = range.end;
	return true;
}

bool store_next_device(struct store *store, struct stored_device *out)
{
	return read_device(
		store, store_query(store, SELECT_DEVICES "WHERE id > ? ORDER BY id", "i", out->id),
		out);
}

bool store_find_device(struct store *store, const char *name, struct stored_device *out)
{
	return read_device(store, store_query(store, SELECT_DEVICES "WHERE name = ?", "t", name),
			   out);
}

void store_claim_device(struct store *store, const char *name, const struct page *page,
			struct stored_device *out)
{
	uint64_t lineage = page->lineage;

	STORE_RUN(store, "UPDATE devices SET lineage = ?2 WHERE name = ?1 AND lineage != ?2", "ti",
		  name, lineage);
	STORE_RUN(store,
		  "INSERT INTO devices (name, lineage) SELECT ?1, ?2 WHERE " DEVICE_ID_BY_NAME
		  " IS NULL",
		  "ti", name, lineage);
	store_find_device(store, name, out);
}

void store_update_device(struct store *store, const struct stored_device *device)
{
	const struct timesync_device_info *info = &device->device.info;

	/* SQLite writes no page for an update that changes nothing. */
	STORE_RUN(store,
		  "UPDATE devices SET driver = ?, identity = ?, pci_address = ?, model = ?,"
		  " nominal_hz = ?, rate_source = ?, step_ticks = ?, bits = ?, wander_ppb = ?,"
		  " owner_uid = ?, history_tag = ?, complete = ? WHERE id = ?",
		  "ttttfiiiiiiii", info->driver, info->identity, info->pci_address, info->model,
		  info->nominal_hz, (int64_t)info->rate_source, info->step_ticks,
		  (int64_t)info->bits, (int64_t)info->wander_ppb, (int64_t)info->owner_uid,
		  device->history_tag, (int64_t)device->complete, device->id);
}

void store_set_all_incomplete(struct store *store)
{
	STORE_RUN(store, "UPDATE devices SET complete = 0 WHERE complete", "");
}

size_t store_read_knots(struct store *store, const char *device, uint64_t *position,
			struct knot *out, size_t capacity)
{
	int64_t id = STORE_INTEGER(store, 0, "SELECT " DEVICE_ID_BY_NAME, "t", device);

	return store_read_knots_of(store, id, position, out, capacity);
}

void store_write_events(struct store *store, int64_t device_id,
			const struct timesync_event_sample *sample)
{
	for (uint64_t slot = 0; slot < sample->count; slot++)
		STORE_RUN(store, "INSERT OR REPLACE INTO event_counts VALUES (?, ?, ?, ?, ?)",
			  "iiiti", device_id, sample->position, slot, sample->events[slot].name,
			  sample->events[slot].value);
}

size_t store_read_events(struct store *store, const char *device, uint64_t position,
			 struct timesync_event_sample *out, size_t capacity)
{
	sqlite3_stmt *row = store_query(store,
					"SELECT position, name, value FROM event_counts"
					" WHERE device_id = " DEVICE_ID_BY_NAME
					" AND position >= ?2 ORDER BY position, slot",
					"ti", device, MIN(position, (uint64_t)INT64_MAX));
	struct timesync_event_sample *sample = NULL;
	size_t count = 0;

	while (store_row(store, row)) {
		position = (uint64_t)sqlite3_column_int64(row, 0);
		if (!sample || sample->position != position) {
			if (count == capacity)
				break;
			sample = &out[count++];
			*sample = (struct timesync_event_sample){ .position = position };
		}
		if (sample->count == TIMESYNC_MAX_EVENTS)
			continue;
		STORE_TEXT(sample->events[sample->count].name, row, 1);
		sample->events[sample->count++].value = (uint64_t)sqlite3_column_int64(row, 2);
	}
	sqlite3_reset(row);
	return count;
}
