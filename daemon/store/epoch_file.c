#include "epoch_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "epochs.h"

#define ENTRY_MAGIC "TSYNCEPO"
#define ENTRY_VERSION 1
/* Twice the devices that a daemon can have. The one that was seen longest ago makes room. */
#define MOST_ENTRIES 2048
/* Positions are set aside in runs, so that a quiet host rewrites the file a few times an hour. */
#define POSITIONS_AHEAD 1024
#define LEAST_POSITIONS_AHEAD 256
/* And so is time on the wall clock. */
#define TIME_AHEAD_NS (1024 * NS_PER_S)
#define LEAST_TIME_AHEAD_NS (256 * NS_PER_S)

static struct epoch_file_entry *find(struct epoch_file *file, const char *name)
{
	for (size_t i = 0; i < file->count; i++)
		if (strcmp(file->entries[i].info.name, name) == 0)
			return &file->entries[i];
	return NULL;
}

static void put(struct epoch_file *file, const struct epoch_file_entry *entry)
{
	struct epoch_file_entry *slot = find(file, entry->info.name);

	pthread_mutex_lock(&file->lock);
	if (!slot && file->count < MOST_ENTRIES) {
		slot = reallocarray(file->entries, file->count + 1, sizeof(*entry));
		if (slot) {
			file->entries = slot;
			slot += file->count++;
		}
	} else if (!slot) {
		slot = file->entries;
		for (size_t i = 1; i < file->count; i++)
			if (file->entries[i].knot.realtime_ns < slot->knot.realtime_ns)
				slot = &file->entries[i];
	}
	if (slot)
		*slot = *entry;
	pthread_mutex_unlock(&file->lock);
}

static bool is_sound(const struct epoch_file_entry *entry)
{
	return device_name_is_valid(entry->info.name) && entry->epoch.epoch == entry->knot.epoch &&
	       entry->knot.epoch < INT32_MAX && entry->end_position < INT64_MAX / 2 &&
	       entry->knot.realtime_ns > INT64_MIN / 2 && entry->knot.realtime_ns < INT64_MAX / 2;
}

/* Takes in each entry that is ahead of the one in memory. */
static void load(struct epoch_file *file)
{
	int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct epoch_file_entry entry;

	if (fd < 0)
		return;
	fstat(fd, &file->seen);
	for (int i = 0; i < MOST_ENTRIES && read(fd, &entry, sizeof(entry)) == sizeof(entry); i++) {
		const struct epoch_file_entry *known;

		device_info_end_texts(&entry.info);
		known = find(file, entry.info.name);
		if (format_check(&entry.format, ENTRY_MAGIC, ENTRY_VERSION) == 0 &&
		    is_sound(&entry) && (!known || known->knot.epoch < entry.knot.epoch))
			put(file, &entry);
	}
	close(fd);
}

void epoch_file_open(struct epoch_file *file, const char *store_path)
{
	*file = (struct epoch_file){ .is_saved = true, .lock = PTHREAD_MUTEX_INITIALIZER };
	SET_TEXT(file->path, "%s.epochs", store_path);
	load(file);
}

void epoch_file_close(struct epoch_file *file)
{
	free(file->entries);
}

/* Lost time is measured from the noted knot on the wall clock, so a step back would hide some. */
static bool is_outdated(const struct knot *noted, const struct knot *newest)
{
	if (noted->epoch != newest->epoch)
		return noted->epoch < newest->epoch;
	return knot_step_ns(noted, newest) <= -KNOT_LEAST_STEP_NS ||
	       newest->realtime_ns - noted->realtime_ns > TIME_AHEAD_NS - LEAST_TIME_AHEAD_NS;
}

/* With no record, the earlier epochs may have shown any value. */
static struct epoch_record unknown_epoch(const struct epoch_file_entry *entry)
{
	struct epoch_record record = { entry->knot.epoch, entry->knot.bits, EPOCH_PARTIAL,
				       .nominal_hz = entry->info.nominal_hz };

	if (record.epoch > 1)
		count_limit_raise(&record.earlier, UINT64_C(1) << 62, record.nominal_hz);
	return record;
}

static void renew(struct epoch_file *file, struct epoch_file_entry *entry, uint64_t end)
{
	const struct epoch_file_entry *known = find(file, entry->info.name);

	memcpy(entry->format.magic, ENTRY_MAGIC, sizeof(entry->format.magic));
	entry->format.version = ENTRY_VERSION;
	entry->end_position = MAX(end + POSITIONS_AHEAD, known ? known->end_position : 0);
	put(file, entry);
	file->is_saved = false;
}

static bool covers(const struct epoch_file_entry *known, const struct knot *knot)
{
	if (known->knot.epoch != knot->epoch)
		return known->knot.epoch > knot->epoch;
	return knot->realtime_ns - known->knot.realtime_ns <= TIME_AHEAD_NS;
}

static void note_stored(struct epoch_file *file, struct store *store,
			const struct stored_device *stored)
{
	const char *name = stored->device.info.name;
	const struct epoch_file_entry *known = find(file, name);
	struct epoch_file_entry entry = { .info = stored->device.info };
	uint64_t end = stored->device.end_position, position = end - 1;

	if (!end || !store_read_knots(store, name, &position, &entry.knot, 1))
		return;
	if (!store_read_epochs(store, name, entry.knot.epoch, &entry.epoch, 1) ||
	    entry.epoch.epoch != entry.knot.epoch || entry.epoch.first_ns == INT64_MIN)
		entry.epoch = unknown_epoch(&entry);
	if (store->error || !is_sound(&entry))
		return;
	if (known && covers(known, &entry.knot)) {
		if (end <= known->end_position)
			return;
		entry = *known;
	}
	renew(file, &entry, end);
}

int epoch_file_note_store(struct epoch_file *file, struct store *store)
{
	struct stored_device stored = { 0 };

	while (store_next_device(store, &stored) && !store->error) {
		/* This may fail, as it writes: to memory, if an older store is only being read. */
		store_complete_epochs(store, &stored);
		store_finish(store);
		note_stored(file, store, &stored);
	}
	return store_finish(store);
}

void epoch_file_note(struct epoch_file *file, const char *name, const struct page *page)
{
	const struct epoch_file_entry *known = find(file, name);
	struct epoch_file_entry entry = { 0 };
	uint64_t end = page->end;

	if (end == page->ring_start)
		return;
	entry.knot = *page_slot(page, end - 1);
	/* While the file is being written anyway, all devices renew their runs. */
	if (known && !is_outdated(&known->knot, &entry.knot) &&
	    end + (file->is_saved ? LEAST_POSITIONS_AHEAD : POSITIONS_AHEAD) <= known->end_position)
		return;
	if (!page_slot_intact(page, end - 1) || page_read_info(page, &entry.info) < 0)
		return;
	if (!page_read_epoch(page, entry.knot.epoch, &entry.epoch))
		entry.epoch = unknown_epoch(&entry);
	SET_TEXT(entry.info.name, "%s", name);
	/* A file that was put back may be ahead of the page. */
	if (known && known->knot.epoch > entry.knot.epoch)
		entry = *known;
	renew(file, &entry, end);
}

static bool is_as_last_seen(const struct epoch_file *file)
{
	struct stat found;

	return stat(file->path, &found) == 0 && found.st_dev == file->seen.st_dev &&
	       found.st_ino == file->seen.st_ino && found.st_size == file->seen.st_size &&
	       memcmp(&found.st_mtim, &file->seen.st_mtim, sizeof(found.st_mtim)) == 0;
}

/* In place, as that works on a full disk too. A failure is tried again with the next commit. */
void epoch_file_save(struct epoch_file *file)
{
	size_t size;
	int fd;

	if (!is_as_last_seen(file)) {
		load(file);
		file->is_saved = false;
	}
	size = file->count * sizeof(*file->entries);
	if (file->is_saved || !size)
		return;
	fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0640);
	if (fd < 0)
		return;
	file->is_saved = write(fd, file->entries, size) == (ssize_t)size &&
			 ftruncate(fd, (off_t)size) == 0 && fdatasync(fd) == 0;
	fstat(fd, &file->seen);
	close(fd);
}

/* False after a reboot or a step. */
static bool wall_clock_kept_to_uptime(const struct knot *noted)
{
	int64_t wall_ns = clock_ns(CLOCK_REALTIME) - noted->realtime_ns;
	int64_t uptime_ns = clock_ns(CLOCK_BOOTTIME) - host_time_offsets().boottime_ns;

	return uptime_ran_on(wall_ns,
			     (int64_t)((uint64_t)uptime_ns - (uint64_t)noted->boottime_ns));
}

/* The knot becomes a filler with a number of its own, in case one more epoch began unrecorded. */
static bool read_as_filler(struct epoch_file *file, const char *name, struct epoch_file_entry *out)
{
	const struct epoch_file_entry *known;

	pthread_mutex_lock(&file->lock);
	known = find(file, name);
	if (known)
		*out = *known;
	pthread_mutex_unlock(&file->lock);
	if (!known)
		return false;
	out->epoch.epoch = ++out->knot.epoch;
	/* Nobody knows what the wall clock did in the lost time, and the filler's own is old. */
	out->epoch.repeated_ns = MAX(MAX(out->epoch.repeated_ns, clock_ns(CLOCK_REALTIME)),
				     out->knot.realtime_ns + TIME_AHEAD_NS);
	/* If it may have been set back, it no longer says how far the lost knots went. */
	if (!wall_clock_kept_to_uptime(&out->knot))
		count_limit_raise(&out->epoch.earlier,
				  knot_most_ticks_after(&out->knot, TIME_AHEAD_NS),
				  out->epoch.nominal_hz);
	out->knot.flags = KNOT_FILLER | TIMESYNC_KNOT_VOID;
	out->knot.lifetime_ms = 0;
	out->knot.boot_tag = 0;
	knot_link(&out->knot, NULL);
	return true;
}

uint32_t epoch_file_newest(struct epoch_file *file, const char *name)
{
	struct epoch_file_entry entry;

	return read_as_filler(file, name, &entry) ? entry.knot.epoch : 0;
}

void epoch_file_seed(struct epoch_file *file, struct page_seed *seed)
{
	struct epoch_file_entry entry;

	if (!read_as_filler(file, seed->info.name, &entry))
		return;
	seed->oldest = entry.end_position;
	seed->end = seed->boot_start = entry.end_position + 1;
	seed->newest = entry.knot;
	seed->epoch = entry.epoch;
}

/* Whether the lost knots began an epoch, or saw a step back that a reboot would now hide. */
static bool lost_news(const struct page *page, const struct knot *filler)
{
	const struct knot *newest = publisher_newest(page);
	uint32_t noted_epoch = filler->epoch - 1;

	if (!newest || noted_epoch != newest->epoch)
		return noted_epoch > (newest ? newest->epoch : 0);
	return newest->boot_tag != page->boot_tag && filler->raw_ns > newest->raw_ns &&
	       knot_step_ns(newest, filler) <= -KNOT_LEAST_STEP_NS;
}

void epoch_file_catch_up(struct epoch_file *file, const char *name, struct page *page)
{
	struct epoch_file_entry entry;

	if (!read_as_filler(file, name, &entry) || !lost_news(page, &entry.knot))
		return;
	publisher_withhold(page, true);
	publisher_record_epoch(page, &entry.epoch);
	publisher_append(page, &entry.knot);
}
