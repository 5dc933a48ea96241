#include "epochs.h"

/* How many lost or void knots are passed over in search of a sound one. */
#define MOST_UNSOUND_KNOTS 4096

size_t store_read_epochs(struct store *store, const char *device, uint64_t first_epoch,
			 struct epoch_record *out, size_t capacity)
{
	sqlite3_stmt *row = store_query(
		store,
		"SELECT epoch, coalesce(epochs.bits, devices.bits), repeated_ns IS NULL,"
		" epochs.nominal_hz, coalesce(epochs.step_ticks, devices.step_ticks), first_ticks,"
		" CASE WHEN first_ticks IS NULL THEN ?3 ELSE started_ns END, earlier_ticks, earlier_s,"
		" repeated_ns FROM epochs JOIN devices ON devices.id = device_id"
		" WHERE name = ?1 AND epoch >= ?2 ORDER BY epoch",
		"tii", device, MIN(first_epoch, (uint64_t)INT64_MAX), INT64_MIN);
	size_t count = 0;

	for (; count < capacity && store_row(store, row); count++)
		out[count] = (struct epoch_record){
			.epoch = (uint32_t)sqlite3_column_int64(row, 0),
			.bits = (uint16_t)sqlite3_column_int(row, 1),
			.flags = sqlite3_column_int(row, 2) ? EPOCH_PARTIAL : 0,
			.nominal_hz = sqlite3_column_double(row, 3),
			.step_ticks = (uint64_t)sqlite3_column_int64(row, 4),
			.first_ticks = (uint64_t)sqlite3_column_int64(row, 5),
			.first_ns = sqlite3_column_int64(row, 6),
			.earlier = { (uint64_t)sqlite3_column_int64(row, 7),
				     sqlite3_column_double(row, 8) },
			.repeated_ns = sqlite3_column_int64(row, 9),
		};
	sqlite3_reset(row);
	return count;
}

static void update(struct store *store, int64_t device_id, const struct epoch_record *record)
{
	STORE_RUN(store,
		  "UPDATE epochs SET bits = ?, nominal_hz = ?, step_ticks = ?, first_ticks = ?,"
		  " started_ns = ?, earlier_ticks = ?, earlier_s = ?,"
		  " repeated_ns = CASE WHEN NOT ? THEN ? END WHERE device_id = ? AND epoch = ?",
		  "ifiiiifiiii", (int64_t)record->bits, record->nominal_hz, record->step_ticks,
		  record->first_ticks, record->first_ns, record->earlier.ticks, record->earlier.s,
		  (int64_t)(record->flags & EPOCH_PARTIAL), record->repeated_ns, device_id,
		  (int64_t)record->epoch);
}

static bool read_sound_knot_before(struct store *store, const struct stored_device *device,
				   uint64_t end, struct knot *out)
{
	uint64_t least = MAX(device->device.first_position, end - MIN(end, MOST_UNSOUND_KNOTS));

	for (uint64_t wanted = end; wanted-- > least;) {
		uint64_t position = wanted;

		if (store_read_knots(store, device->device.info.name, &position, out, 1) &&
		    position == wanted && !knot_is_withdrawn(out))
			return true;
	}
	return false;
}

/* For a row with no record, from the first of its knots that is left. */
static void derive(struct store *store, const struct stored_device *device, uint64_t position,
		   const struct knot *first)
{
	const char *name = device->device.info.name;
	struct epoch_record record, previous;
	struct knot last;
	bool has_last = read_sound_knot_before(store, device, position, &last);
	bool has_previous = has_last && store_read_epochs(store, name, last.epoch, &previous, 1);

	if (!store_read_epochs(store, name, first->epoch, &record, 1) ||
	    record.first_ns != INT64_MIN)
		return;
	epoch_record_begin(&record, first, has_previous ? &previous : NULL,
			   has_last ? &last : NULL);
	/* Steps of the wall clock within the epoch were not recorded either. */
	record.repeated_ns = MAX(record.repeated_ns, clock_ns(CLOCK_REALTIME));
	if (first->arrival_slope) {
		record.first_ticks = 0;
		record.first_ns = STORE_INTEGER(
			store, 0, "SELECT started_ns FROM epochs WHERE device_id = ? AND epoch = ?",
			"ii", device->id, (int64_t)first->epoch);
	}
	update(store, device->id, &record);
}

void store_write_epoch(struct store *store, const struct stored_device *device, uint64_t position,
		       const struct knot *knot, const struct page *page, const char *boot_id)
{
	struct epoch_record record;

	STORE_RUN(store,
		  "INSERT OR IGNORE INTO epochs (device_id, epoch, boot_id, first_position,"
		  " started_ns, nominal_hz) VALUES (?, ?, ?, ?, ?, ?)",
		  "iitiif", device->id, (int64_t)knot->epoch, boot_id, position, knot->realtime_ns,
		  device->device.info.nominal_hz);
	if (page_read_epoch(page, knot->epoch, &record))
		update(store, device->id, &record);
	else
		derive(store, device, position, knot);
}

void store_complete_epochs(struct store *store, const struct stored_device *device)
{
	int64_t epoch = 0;

	while ((epoch = STORE_INTEGER(
			store, 0,
			"SELECT min(epoch) FROM epochs WHERE device_id = ? AND epoch > ?"
			" AND first_ticks IS NULL",
			"ii", device->id, epoch))) {
		uint64_t position = (uint64_t)STORE_INTEGER(
			store, 0,
			"SELECT first_position FROM epochs WHERE device_id = ? AND epoch = ?", "ii",
			device->id, epoch);
		struct knot first;

		if (store_read_knots(store, device->device.info.name, &position, &first, 1) &&
		    first.epoch == epoch)
			derive(store, device, position, &first);
	}
}

uint64_t store_boot_start(struct store *store, int64_t device_id, const char *boot_id,
			  uint64_t fallback)
{
	return (uint64_t)STORE_INTEGER(
		store, (int64_t)fallback,
		"SELECT min(first_position) FROM epochs WHERE device_id = ? AND boot_id = ?", "it",
		device_id, boot_id);
}
