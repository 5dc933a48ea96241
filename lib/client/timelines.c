/* Finding devices, mapping their pages, and handing out one handle for each epoch. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "handle.h"
#include "lib/base/host_counter.h"
#include "lib/base/random.h"
#include "lib/timeline/query.h"

/* Of a knot's lifetime: a period and a quarter. */
#define OVERDUE_SHARE 8

/* Another thread may still be reading it, so it stays mapped until close. */
struct replaced_page {
	const struct page *page;
	struct replaced_page *next;
};

struct timeline_entry {
	struct timeline timeline;
	ino_t page_inode;
	_Atomic int64_t page_checked_ns;
	struct replaced_page *replaced_pages;
	struct timesync_device *handles;
};

static _Atomic uint64_t last_serial;

static struct timeline_entry *entry_of(struct timeline *timeline)
{
	return (struct timeline_entry *)timeline;
}

static int add_timeline(struct timesync *ts, const char *name, const struct page *page,
			ino_t page_inode)
{
	struct timeline_entry *entry = calloc(1, sizeof(*entry));
	struct timeline *timeline;

	if (!entry)
		return -ENOMEM;
	timeline = &entry->timeline;
	timeline->ts = ts;
	timeline->source = &ts->source;
	timeline->page = page;
	entry_of(timeline)->page_inode = page_inode;
	timeline->serial = ++last_serial;
	SET_TEXT(timeline->name, "%s", name);
	timeline->next = ts->timelines;
	ts->timelines = timeline;
	return 0;
}

int handle_add_recorded_device(struct timesync *ts, const struct wire_device *device)
{
	struct page *page = page_new(0);
	int r;

	if (!page)
		return -ENOMEM;
	page->oldest = page->boot_start = device->first_position;
	page->end = device->end_position;
	page->withheld = device->withheld != 0;
	page->info[0] = device->info;
	device_info_end_texts(&page->info[0]);
	r = add_timeline(ts, page->info[0].name, page, 0);
	if (r < 0)
		page_unmap(page);
	return r;
}

/* Gives 0 and no page if the file is still @known_inode. */
static int map_page(const struct timesync *ts, const char *name, ino_t *known_inode,
		    struct page **out)
{
	char path[PATH_MAX];
	struct stat file;
	int fd, r = 0;

	SET_TEXT(path, "%s/%s%s", ts->runtime_dir, name, PAGE_SUFFIX);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return errno == ENOENT ? -ENODEV : -errno;
	if (fstat(fd, &file) < 0) {
		r = -errno;
	} else if (file.st_ino != *known_inode) {
		r = page_map(fd, PROT_READ, out);
		*known_inode = file.st_ino;
	}
	close(fd);
	return r;
}

/* Another history, or an older copy of this one, may use the same number for another epoch. */
static bool has_same_epoch(const struct page *page, const struct page *old, uint32_t epoch)
{
	struct epoch_record record, old_record;
	struct timesync_device_info info;

	if (page->lineage != old->lineage)
		return false;
	if (!page_read_epoch(old, epoch, &old_record))
		return true;
	if (page_read_epoch(page, epoch, &record))
		return record.first_ns == old_record.first_ns;
	return page_read_info(page, &info) < 0 || info.epoch >= epoch;
}

bool timeline_follow_new_page(struct timeline *timeline)
{
	struct timesync *ts = timeline->ts;
	struct replaced_page *replaced = ts->runtime_dir ? malloc(sizeof(*replaced)) : NULL;
	struct page *page = NULL;
	ino_t inode;

	if (!replaced)
		return false;
	pthread_mutex_lock(&ts->lock);
	inode = entry_of(timeline)->page_inode;
	if (map_page(ts, timeline->name, &inode, &page) == 0 && page) {
		*replaced = (struct replaced_page){ timeline->page,
						    entry_of(timeline)->replaced_pages };
		entry_of(timeline)->replaced_pages = replaced;
		for (struct timesync_device *device = entry_of(timeline)->handles; device;
		     device = device->next)
			if (!has_same_epoch(page, timeline->page, device->epoch))
				device->epoch = EPOCH_GONE;
		timeline->page = page;
		entry_of(timeline)->page_inode = inode;
		for (struct timesync_device *device = entry_of(timeline)->handles; device;
		     device = device->next)
			device->revision = &page->revision;
	} else {
		free(replaced);
	}
	pthread_mutex_unlock(&ts->lock);
	return page != NULL;
}

/* Timelines are only ever added at the front, so the rest can be walked without the lock. */
void timelines_follow_new_pages(struct timesync *ts)
{
	struct timeline *timeline;

	pthread_mutex_lock(&ts->lock);
	timeline = ts->timelines;
	pthread_mutex_unlock(&ts->lock);
	for (; timeline; timeline = timeline->next)
		timeline_follow_new_page(timeline);
}

int timeline_open_view(struct timeline *timeline, struct view *out)
{
	_Atomic int64_t *checked_ns = &entry_of(timeline)->page_checked_ns;
	int r = view_open(timeline, out);
	int64_t now_ns;

	/* A page that has been replaced, or whose directory was emptied, gets no more knots. */
	if (LIKELY(r == 0 && !out->withheld && !page_says_absent(out->page) &&
		   (!view_is_live(out) ||
		    view_newest_age_ns(out) <
			    MAX(out->newest.lifetime_ms * NS_PER_MS / OVERDUE_SHARE, NS_PER_S))))
		return 0;
	if (!view_is_live(out))
		return r;
	/* Looking costs system calls, so it is done once for each tick of the kernel. */
	now_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + (int64_t)out->revision;
	if (*checked_ns == now_ns)
		return r;
	if (timeline_follow_new_page(timeline))
		return view_open(timeline, out);
	*checked_ns = now_ns;
	return r;
}

static int find_by_name(struct timesync *ts, const char *name, struct timeline **out)
{
	struct page *page = NULL;
	ino_t inode = 0;
	int r;

	for (*out = ts->timelines; *out; *out = (*out)->next)
		if (strcmp((*out)->name, name) == 0)
			return 0;
	if (!ts->runtime_dir || !device_name_is_valid(name))
		return -ENODEV;
	r = map_page(ts, name, &inode, &page);
	if (!page)
		return r < 0 ? r : -ENODEV;
	r = add_timeline(ts, name, page, inode);
	if (r < 0)
		page_unmap(page);
	*out = ts->timelines;
	return r;
}

static int load_one(void *ts, const char *name)
{
	struct timeline *timeline;
	int r = find_by_name(ts, name, &timeline);

	/* One damaged page must not hide the other devices. */
	return r == -ENODEV || r == -EBADMSG ? 0 : r;
}

static int load_all(struct timesync *ts)
{
	return ts->runtime_dir ? page_for_each(ts->runtime_dir, load_one, ts) : 0;
}

int handle_list_timelines(struct timesync *ts, struct timeline **out)
{
	int r;

	timelines_follow_new_pages(ts);
	pthread_mutex_lock(&ts->lock);
	r = load_all(ts);
	*out = ts->timelines;
	pthread_mutex_unlock(&ts->lock);
	return r;
}

/* Tools write the domain with four digits, with eight, or not at all. */
static bool is_same_pci_address(const char *typed, const char *address)
{
	const char *first = strchr(typed, ':'), *own = strchr(address, ':');
	unsigned long domain = 0;
	char *end;

	if (!first || !own)
		return false;
	if (first != strrchr(typed, ':')) {
		domain = strtoul(typed, &end, 16);
		if (end != first)
			return false;
		typed = first + 1;
	}
	return domain == strtoul(address, NULL, 16) && strcasecmp(typed, own + 1) == 0;
}

static const char *without_gpu_prefix(const char *uuid)
{
	return strncasecmp(uuid, "GPU-", 4) == 0 ? uuid + 4 : uuid;
}

static int find_by_identity(struct timesync *ts, const char *text, struct timeline **out)
{
	/* A card that took another's slot outranks the one that has gone. */
	size_t counts[2] = { 0 };
	struct timeline *found[2] = { NULL };
	int r = load_all(ts);
	bool present;

	if (r < 0)
		return r;
	for (struct timeline *timeline = ts->timelines; timeline; timeline = timeline->next) {
		struct timesync_device_info info;

		if (page_read_info(timeline->page, &info) < 0)
			continue;
		if (is_same_pci_address(text, info.pci_address) ||
		    (info.identity[0] && strcasecmp(without_gpu_prefix(text),
						    without_gpu_prefix(info.identity)) == 0)) {
			present = info.state != TIMESYNC_STATE_ABSENT;
			found[present] = timeline;
			counts[present]++;
		}
	}
	present = counts[true] > 0;
	*out = found[present];
	if (!*out)
		return -ENODEV;
	return counts[present] == 1 ? 0 : -ENOTUNIQ;
}

/* Returns 1 if it has only now mapped the page. */
static int find_timeline(struct timesync *ts, const char *name, struct timeline **out)
{
	struct timeline *newest;
	int r;

	pthread_mutex_lock(&ts->lock);
	newest = ts->timelines;
	r = find_by_name(ts, name, out);
	if (r == -ENODEV)
		r = find_by_identity(ts, name, out);
	if (r == 0)
		r = *out == ts->timelines && *out != newest;
	pthread_mutex_unlock(&ts->lock);
	return r;
}

int handle_find_timeline(struct timesync *ts, const char *name, struct timeline **out)
{
	int r = find_timeline(ts, name, out);

	return MIN(r, 0);
}

int handle_find_current_timeline(struct timesync *ts, const char *name, struct timeline **out)
{
	int r = find_timeline(ts, name, out);

	if (r == 0)
		timeline_follow_new_page(*out);
	return MIN(r, 0);
}

static struct timesync_device *new_handle(struct timeline *timeline, uint32_t epoch,
					  const struct timesync_device_info *info)
{
	struct timesync_device *device = calloc(1, sizeof(*device));
	uint64_t serial = ++last_serial;

	if (!device)
		return NULL;
	device->revision = &timeline->page->revision;
	device->salt = random_next(&serial);
	device->timeline = timeline;
	device->epoch = epoch;
	if (timeline->ts->runtime_dir && strcmp(info->driver, "host") == 0)
		device->host_counter = strcmp(info->model, HOST_COUNTER_FALLBACK_MODEL) == 0 ?
					       HOST_COUNTER_RAW_CLOCK :
					       HOST_COUNTER_NATIVE;
	device->next = entry_of(timeline)->handles;
	entry_of(timeline)->handles = device;
	return device;
}

struct timesync_device *timeline_device(struct timeline *timeline, uint32_t epoch,
					const struct timesync_device_info *info)
{
	struct timesync_device *device;

	pthread_mutex_lock(&timeline->ts->lock);
	device = entry_of(timeline)->handles;
	while (device && device->epoch != epoch)
		device = device->next;
	if (!device)
		device = new_handle(timeline, epoch, info);
	pthread_mutex_unlock(&timeline->ts->lock);
	return device;
}

void timelines_forget_answers(struct timesync *ts)
{
	for (struct timeline *timeline = ts->timelines; timeline; timeline = timeline->next) {
		for (struct timesync_device *device = entry_of(timeline)->handles; device;
		     device = device->next)
			device->salt = random_next(&device->salt);
	}
}

static void timeline_free(struct timeline *timeline)
{
	while (entry_of(timeline)->handles) {
		struct timesync_device *device = entry_of(timeline)->handles;

		entry_of(timeline)->handles = device->next;
		free(device);
	}
	while (entry_of(timeline)->replaced_pages) {
		struct replaced_page *replaced = entry_of(timeline)->replaced_pages;

		entry_of(timeline)->replaced_pages = replaced->next;
		page_unmap(replaced->page);
		free(replaced);
	}
	page_unmap(timeline->page);
	free(timeline->epoch_cache);
	free(timeline);
}

int handle_join(struct timesync *ts, struct timesync *other, char clash[TIMESYNC_NAME_SIZE])
{
	struct timeline **end = &ts->timelines;

	for (; *end; end = &(*end)->next) {
		for (struct timeline *added = other->timelines; added; added = added->next) {
			if (strcmp(added->name, (*end)->name) == 0) {
				memcpy(clash, added->name, TIMESYNC_NAME_SIZE);
				return -EEXIST;
			}
		}
	}
	/* Each timeline goes on asking its own handle for knots. */
	*end = other->timelines;
	other->joined = ts->joined;
	ts->joined = other;
	return 0;
}

void handle_forget_timeline(struct timesync *ts, const char *name)
{
	struct timeline **link = &ts->timelines, *timeline;

	pthread_mutex_lock(&ts->lock);
	while ((timeline = *link) && strcmp(timeline->name, name) != 0)
		link = &timeline->next;
	if (timeline) {
		*link = timeline->next;
		timeline_free(timeline);
	}
	pthread_mutex_unlock(&ts->lock);
}

void timelines_free(struct timesync *ts)
{
	while (ts->timelines) {
		struct timeline *timeline = ts->timelines;

		ts->timelines = timeline->next;
		timeline_free(timeline);
	}
}
