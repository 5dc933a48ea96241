#include "publisher.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "lib/base/random.h"

#define PAGE_SPAN_NS (3600 * NS_PER_S)
/* Some drivers measure their nominal rate, and get a slightly different one each time. */
#define SAME_RATE_SHARE 1e-3

struct page_file_name {
	char text[TIMESYNC_NAME_SIZE + sizeof(PAGE_SUFFIX)];
};

static struct page_file_name file_name(const char *device)
{
	struct page_file_name name;

	SET_TEXT(name.text, "%s%s", device, PAGE_SUFFIX);
	return name;
}

static uint32_t capacity_for(int64_t period_ns)
{
	int64_t knots = PAGE_SPAN_NS / period_ns + PAGE_SPAN_NS / EXTRA_RESYNCS.interval_ns +
			EXTRA_RESYNCS.burst;
	uint32_t capacity = 2;

	while (capacity <= knots)
		capacity *= 2;
	return capacity;
}

static int map_and_close(int fd, struct page **out)
{
	int r = page_map(fd, PROT_READ | PROT_WRITE, out);

	close(fd);
	return r;
}

static int map_by_name(const struct runtime *runtime, const char *name, struct page **out)
{
	int fd = openat(runtime->directory, file_name(name).text, O_RDWR | O_CLOEXEC | O_NOFOLLOW);

	return fd < 0 ? -errno : map_and_close(fd, out);
}

/* Sends the readers of a page whose file has gone to look for its successor. */
static void abandon(struct page *page)
{
	page->withheld = true;
	page->revision++;
	page_unmap(page);
}

static void put_knot(struct page *page, const struct knot *knot)
{
	uint64_t position = page->end;
	struct knot *slot = page_slot(page, position);

	/* A reader who sees any of the new knot must also see the `end` that gave up the old one.
	 */
	atomic_thread_fence(memory_order_release);
	*slot = *knot;
	if (position && position == page->loss_position)
		slot->flags |= TIMESYNC_KNOT_AFTER_LOSS;
	page->end = position + 1;
	page->revision++;
	publisher_trim_at(page, position);
}

int publisher_create(const struct runtime *runtime, const struct page_seed *seed, int64_t period_ns,
		     struct page **out)
{
	/* Clients that move here from an older page must not take their caches for current. */
	uint64_t entropy = (uint64_t)clock_ns(CLOCK_REALTIME) ^ runtime->boot_tag;
	uint64_t ring_start = seed->end - (seed->end > 0);
	struct page header = {
		.format = { .version = PAGE_VERSION },
		.capacity = capacity_for(period_ns),
		.revision = random_next(&entropy),
		.end = ring_start,
		.oldest = seed->oldest,
		/* The positions of lost knots are used again, for other knots. */
		.history_tag = seed->lineage && seed->end && !seed->may_have_lost_knots ?
				       seed->history_tag :
				       random_next(&entropy),
		.ring_start = ring_start,
		.withheld = true,
		.boot_tag = runtime->boot_tag,
		.boot_start = seed->boot_start,
		.lineage = seed->lineage ? seed->lineage : random_next(&entropy),
		.loss_position = seed->may_have_lost_knots ? seed->end : 0,
		.info = { seed->info },
		.first_position = seed->lineage ? 0 : seed->oldest,
		.first_epoch = seed->lineage ? 0 : seed->newest.epoch,
	};
	struct page *old = NULL;
	int fd, r;

	map_by_name(runtime, seed->info.name, &old);
	header.epochs[seed->epoch.epoch % PAGE_EPOCHS] = seed->epoch;
	memcpy(header.format.magic, PAGE_MAGIC, sizeof(header.format.magic));
	fd = runtime_create_file(runtime, file_name(seed->info.name).text, &header, sizeof(header),
				 page_size(header.capacity));
	r = fd < 0 ? fd : map_and_close(fd, out);
	if (r == 0 && seed->end)
		put_knot(*out, &seed->newest);
	if (old)
		abandon(old);
	return r;
}

int publisher_adopt(const struct runtime *runtime, const char *name, struct page **out)
{
	int r = map_by_name(runtime, name, out);

	if (r != 0)
		return r;
	/* An empty ring that starts past 0 is one whose maker died before it could seed it. */
	if ((*out)->boot_tag != runtime->boot_tag ||
	    ((*out)->end && (*out)->end == (*out)->ring_start)) {
		page_unmap(*out);
		return -ESTALE;
	}
	/* The last daemon may have died between a change and the revision that announces it. */
	(*out)->revision++;
	return 0;
}

bool publisher_holds_an_hour(const struct page *page, int64_t period_ns)
{
	return page_capacity(page) >= capacity_for(period_ns);
}

void publisher_enlarge(const struct runtime *runtime, const char *name, int64_t period_ns,
		       struct page **page)
{
	struct page *old = *page;
	size_t size = page_size(capacity_for(period_ns));
	struct page *copy =
		publisher_holds_an_hour(old, period_ns) ? NULL : page_new(capacity_for(period_ns));
	int fd;

	if (!copy)
		return;
	publisher_withhold(old, true);
	memcpy(copy, old, sizeof(*copy));
	copy->capacity = capacity_for(period_ns);
	copy->ring_start = page_ring_first(old, old->end);
	copy->revision += UINT32_MAX;
	for (uint64_t position = copy->ring_start; position < copy->end; position++)
		*page_slot(copy, position) = *page_slot(old, position);
	fd = runtime_create_file(runtime, file_name(name).text, copy, size, size);
	page_unmap(copy);
	if (fd >= 0 && map_and_close(fd, page) == 0)
		abandon(old);
}

void publisher_remove(const struct runtime *runtime, const char *name)
{
	unlinkat(runtime->directory, file_name(name).text, 0);
}

const struct knot *publisher_newest(const struct page *page)
{
	return page->end > page->ring_start ? page_slot(page, page->end - 1) : NULL;
}

void publisher_record_epoch(struct page *page, const struct epoch_record *record)
{
	struct epoch_record *slot = &page->epochs[record->epoch % PAGE_EPOCHS];

	__atomic_store_n(&slot->epoch, 0, __ATOMIC_RELAXED);
	page_copy_epoch(slot, record);
}

bool publisher_has_other_rate(const struct page *page, double nominal_hz, bool is_exact)
{
	const struct knot *newest = publisher_newest(page);
	struct epoch_record record;

	return newest && page_read_epoch(page, newest->epoch, &record) &&
	       fabs(record.nominal_hz - nominal_hz) > (is_exact ? 0 : SAME_RATE_SHARE * nominal_hz);
}

/* The counter ran on through knots that were withdrawn, so the gap begins before them. */
static const struct knot *newest_sound(const struct page *page)
{
	uint64_t position = page->end - 1, first = page_ring_first(page, page->end);

	while (position > first && knot_is_withdrawn(page_slot(page, position)))
		position--;
	return page_slot(page, position);
}

static void append(struct page *page, const struct knot *knot, double nominal_hz,
		   uint64_t step_ticks)
{
	const struct knot *newest = publisher_newest(page);
	struct epoch_record *own = &page->epochs[knot->epoch % PAGE_EPOCHS];
	struct epoch_record record = { .nominal_hz = nominal_hz, .step_ticks = step_ticks };
	struct epoch_record previous;

	if (newest && newest->epoch == knot->epoch && own->epoch == knot->epoch) {
		record = *own;
		record.step_ticks = MAX(record.step_ticks, step_ticks);
		epoch_record_note_step(&record, newest, knot);
		page_copy_epoch(own, &record);
	} else if (!(knot->flags & KNOT_FILLER) && !(newest && newest->epoch == knot->epoch)) {
		bool has_previous = newest && page_read_epoch(page, newest->epoch, &previous);

		epoch_record_begin(&record, knot, has_previous ? &previous : NULL,
				   newest ? newest_sound(page) : NULL);
		publisher_record_epoch(page, &record);
	}
	put_knot(page, knot);
}

void publisher_append(struct page *page, const struct knot *knot)
{
	const struct timesync_device_info *info = &page->info[page->info_generation & 1];

	append(page, knot, info->nominal_hz, info->step_ticks);
}

static bool comes_after(const struct knot *knot, const struct page_seed *seed)
{
	/* It stands for lost knots, which reached no later than this. */
	if (seed->newest.flags & KNOT_FILLER)
		return knot->realtime_ns > seed->epoch.repeated_ns;
	return knot->boot_tag != seed->newest.boot_tag || knot->raw_ns > seed->newest.raw_ns;
}

/* Where the run of this boot's newest knots begins that can follow the seed in a page of @room. */
static uint64_t first_after(const struct page *page, const struct page_seed *seed, uint64_t room)
{
	uint64_t first = page->end;

	for (uint64_t at = first; at-- > page_ring_first(page, page->end) && room--;) {
		const struct knot *knot = page_slot(page, at);
		struct epoch_record unused;

		if (knot->boot_tag != page->boot_tag || !comes_after(knot, seed) ||
		    !page_read_epoch(page, knot->epoch, &unused))
			break;
		if (!knot_is_withdrawn(knot))
			first = at;
	}
	return first;
}

int publisher_renumber(const struct runtime *runtime, const struct page_seed *seed,
		       uint32_t taken_epoch, int64_t period_ns, const struct page *old,
		       struct page **out)
{
	uint64_t first = first_after(old, seed, capacity_for(period_ns) - 2);
	uint64_t entropy = (uint64_t)clock_ns(CLOCK_REALTIME) ^ old->lineage;
	struct page_seed start = *seed;
	uint32_t first_epoch, shift;
	int r;

	page_read_info(old, &start.info);
	/* It tells clients that their handles' numbers may now mean other epochs. */
	start.lineage = random_next(&entropy) | 1;
	/* Ticks in between may have been settled by knots that are now out of reach. */
	start.may_have_lost_knots = true;
	r = publisher_create(runtime, &start, period_ns, out);
	if (r < 0)
		return r;
	if (first == old->end) {
		log_message(LOG_WARNING, start.info.name,
			    "the store has another history of it, which replaces the page's");
		return 0;
	}
	first_epoch = page_slot(old, first)->epoch;
	taken_epoch = MAX(taken_epoch, MAX(seed->newest.epoch, publisher_newest(old)->epoch));
	shift = taken_epoch + 1 - first_epoch;
	for (uint64_t at = first; at < old->end; at++) {
		struct knot knot = *page_slot(old, at);
		const struct epoch_record *record = &old->epochs[knot.epoch % PAGE_EPOCHS];

		knot.epoch += shift;
		knot.stretch_offset = (uint32_t)MIN(knot.stretch_offset, at - first);
		if (at == first) {
			knot.flags &= (uint16_t) ~(KNOT_AFTER_PAUSE | KNOT_ORDER_ONLY);
			knot_link(&knot, NULL);
		}
		append(*out, &knot, record->nominal_hz, record->step_ticks);
	}
	log_message(LOG_WARNING, start.info.name,
		    "the store has another history of it, so the page's epoch %u is now epoch %u",
		    first_epoch, first_epoch + shift);
	return 0;
}

void publisher_retract(struct page *page, size_t count)
{
	uint64_t first = page_ring_first(page, page->end);

	if (!count)
		return;
	/* Before as well as after, so that the store follows even if the daemon dies part way. */
	page->history_tag++;
	for (uint64_t position = page->end; position > first && count; count--)
		page_slot(page, --position)->flags |= TIMESYNC_KNOT_VOID;
	page->history_tag++;
	page->revision++;
}

void publisher_withhold(struct page *page, bool withheld)
{
	if (page->withheld == withheld)
		return;
	page->withheld = withheld;
	page->revision++;
}

void publisher_describe(struct page *page, const struct timesync_device_info *info)
{
	uint64_t next = page->info_generation + 1;
	bool was_absent = page_says_absent(page);

	atomic_thread_fence(memory_order_release);
	page->info[next & 1] = *info;
	page->info_generation = next;
	if (page_says_absent(page) != was_absent)
		page->revision++;
}
