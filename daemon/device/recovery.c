#include "recovery.h"

#include <errno.h>

#include "device_list.h"
#include "daemon/base/log.h"
#include "daemon/store/page_match.h"

/* Which spec will take a device that has yet to be found is not known, so the quickest counts. */
static int64_t configured_period_ns(const struct config *config,
				    const struct timesync_device_info *info)
{
	size_t named = config_find_device(config, info->name);
	int64_t period_ns = config->period_ns;

	if (named < config->device_count)
		return source_period_ns(&config->devices[named], config);
	for (size_t i = 0; i < config->device_count; i++)
		if (strcmp(config->devices[i].driver->name, info->driver) == 0)
			period_ns = MIN(period_ns, source_period_ns(&config->devices[i], config));
	return period_ns;
}

static int add(const struct recovery *recovery, const char *name, struct page *page)
{
	struct timesync_device_info info = { 0 };

	page_read_info(page, &info);
	publisher_enlarge(recovery->writer->runtime, name,
			  configured_period_ns(recovery->config, &info), &page);
	epoch_file_catch_up(&recovery->writer->epoch_file, name, page);
	return recovery->add(recovery->context, name, page);
}

static void add_new_page(const struct recovery *recovery, const struct page_seed *seed)
{
	struct page *page;
	int r = publisher_create(recovery->writer->runtime, seed,
				 configured_period_ns(recovery->config, &seed->info), &page);

	if (r == 0)
		r = add(recovery, seed->info.name, page);
	if (r < 0)
		log_message(LOG_ERR, seed->info.name, "cannot make its page: %s", strerror(-r));
}

/* If this fails, the page goes on as it is and the store thread asks for it again. */
static void renumber(const struct recovery *recovery, const struct page_seed *seed,
		     struct page **page)
{
	struct writer *writer = recovery->writer;
	struct page *renumbered;

	if (publisher_renumber(
		    writer->runtime, seed, epoch_file_newest(&writer->epoch_file, seed->info.name),
		    configured_period_ns(recovery->config, &seed->info), *page, &renumbered) < 0)
		return;
	page_unmap(*page);
	*page = renumbered;
}

static bool adopt(const struct recovery *recovery, const struct stored_device *stored,
		  const struct page_seed *seed)
{
	struct epoch_record unused;
	enum page_match match;
	struct page *page;

	if (publisher_adopt(recovery->writer->runtime, seed->info.name, &page) != 0)
		return false;
	match = store_match_page(&recovery->writer->store, stored, page);
	/* The store may have been written since by a daemon with another runtime directory. */
	if (match == PAGE_IS_BEHIND) {
		page_unmap(page);
		return false;
	}
	if (match == PAGE_DIFFERS)
		renumber(recovery, seed, &page);
	/* The first version of the daemon kept no records in its pages. */
	if (match == PAGE_CARRIES_ON && publisher_newest(page) &&
	    publisher_newest(page)->epoch == seed->epoch.epoch &&
	    !page_read_epoch(page, seed->epoch.epoch, &unused))
		publisher_record_epoch(page, &seed->epoch);
	add(recovery, seed->info.name, page);
	return true;
}

/* Returns false if the store could not be read. */
static bool recover_stored(const struct recovery *recovery, const struct stored_device *stored)
{
	struct writer *writer = recovery->writer;
	struct store *store = &writer->store;
	struct retention limits =
		writer_retention(writer->runtime, recovery->config->history_max_age_ns,
				 recovery->config->history_max_bytes);
	struct page_seed seed = writer_seed(writer, stored);

	if (store->error)
		return false;
	if (!device_name_is_valid(seed.info.name) || adopt(recovery, stored, &seed) ||
	    store_is_given_up(store, stored->id))
		return true;
	/* With no page in this boot, no client can be using the name. */
	if (store->is_writable && retention_drop_idle_device(store, &limits, stored->id))
		return true;
	store_finish(store);
	add_new_page(recovery, &seed);
	return true;
}

static int recover_page(void *context, const char *name)
{
	const struct recovery *recovery = context;
	struct page *page;

	if (recovery->has(recovery->context, name))
		return 0;
	if (publisher_adopt(recovery->writer->runtime, name, &page) == 0)
		add(recovery, name, page);
	else
		publisher_remove(recovery->writer->runtime, name);
	return 0;
}

/* The devices keep their names, and have pages for their history to join when the store is back. */
static void recover_without_store(const struct recovery *recovery)
{
	struct epoch_file *file = &recovery->writer->epoch_file;
	int64_t oldest_ns = clock_ns(CLOCK_REALTIME) - recovery->config->history_max_age_ns;

	for (size_t i = 0; i < file->count; i++) {
		struct page_seed seed = { .info = file->entries[i].info };

		if (recovery->has(recovery->context, seed.info.name) ||
		    file->entries[i].knot.realtime_ns < oldest_ns)
			continue;
		seed.info.state = TIMESYNC_STATE_ABSENT;
		epoch_file_seed(file, &seed);
		add_new_page(recovery, &seed);
	}
}

void recovery_run(const struct recovery *recovery)
{
	struct store *store = &recovery->writer->store;
	struct stored_device stored = { 0 };
	bool is_readable;

	while (store_next_device(store, &stored) && recover_stored(recovery, &stored))
		;
	is_readable = store_finish(store) == 0;
	page_for_each(recovery->writer->runtime->path, recover_page, (void *)recovery);
	if (!is_readable)
		recover_without_store(recovery);
}

static int add_to_list(void *context, const char *name, struct page *page)
{
	struct device_list *device_list = context;
	struct source *source;

	if (device_list->count < DEVICE_LIST_MAX_DEVICES)
		return device_list_add(device_list, name, page, &source);
	page_unmap(page);
	return -EDQUOT;
}

static bool is_in_list(void *device_list, const char *name)
{
	return device_list_find(device_list, name) != NULL;
}

void device_list_recover(struct device_list *device_list)
{
	recovery_run(&(struct recovery){ store_thread_writer(device_list->context.store_thread),
					 device_list->config, add_to_list, is_in_list,
					 device_list });
}
