/* At start-up: decides for each device whether its page or the store carries its timeline on. */
#include <errno.h>

#include "device_list.h"
#include "daemon/base/log.h"
#include "daemon/store/writer.h"

/* The store may have been written since by a daemon with another runtime directory. */
static bool page_continues_store(const struct page *page, const struct page_seed *seed)
{
	uint64_t position = seed->end - 1;

	if (page->lineage != seed->lineage)
		return page->end > 0;
	if (seed->end > page->end)
		return false;
	return !seed->end || position < page_ring_first(page, page->end) ||
	       page_slot(page, position)->raw_ns == seed->newest.raw_ns;
}

static struct page_seed seed_from_store(const struct source_context *context, struct store *store,
					const struct stored_device *stored)
{
	const struct wire_device *device = &stored->device;
	struct page_seed seed = {
		.info = device->info,
		.lineage = stored->lineage,
		.history_tag = stored->history_tag,
		.oldest = device->first_position,
		.boot_start = store_boot_start(store, stored->id, context->runtime->host.boot_id,
					       device->end_position),
		.end = device->end_position,
		.may_have_lost_knots =
			!stored->complete || store_thread_missed_a_run(context->store_thread),
	};
	uint64_t position = seed.end - 1;

	if (seed.end)
		store_read_knots(store, device->info.name, &position, &seed.newest, 1);
	return seed;
}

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

static int add(struct device_list *device_list, const char *name, struct page *page)
{
	struct timesync_device_info info = { 0 };
	struct source *source;

	page_read_info(page, &info);
	publisher_enlarge(device_list->context.runtime, name,
			  configured_period_ns(device_list->config, &info), &page);
	return device_list_add(device_list, name, page, &source);
}

static void recover_stored(struct device_list *device_list, struct store *store,
			   const struct stored_device *stored)
{
	const struct runtime *runtime = device_list->context.runtime;
	const struct config *config = device_list->config;
	struct retention limits =
		writer_retention(runtime, config->history_max_age_ns, config->history_max_bytes);
	struct page_seed seed = seed_from_store(&device_list->context, store, stored);
	const char *name = seed.info.name;
	struct page *page;
	bool has_page;
	int r = 0;

	if (store->error || !device_name_is_valid(name) ||
	    device_list->count == DEVICE_LIST_MAX_DEVICES)
		return;
	has_page = publisher_adopt(runtime, name, &page) == 0;
	if (has_page && !page_continues_store(page, &seed)) {
		page_unmap(page);
		has_page = false;
	}
	/* Names are freed only here, where no client can be using them from this boot's pages. */
	if (!has_page && store->is_writable &&
	    retention_drop_idle_device(store, &limits, stored->id))
		return;
	/* Such as a store that another program has locked: the device is then merely kept. */
	store_finish(store);
	if (!has_page)
		r = publisher_create(runtime, &seed, configured_period_ns(config, &seed.info),
				     &page);
	if (r == 0)
		r = add(device_list, name, page);
	if (r < 0)
		log_message(LOG_ERR, name, "cannot make its page: %s", strerror(-r));
}

static int recover_page(void *context, const char *name)
{
	struct device_list *device_list = context;
	struct page *page;

	if (device_list_find(device_list, name))
		return 0;
	if (publisher_adopt(device_list->context.runtime, name, &page) == 0)
		add(device_list, name, page);
	else
		publisher_remove(device_list->context.runtime, name);
	return 0;
}

void device_list_recover(struct device_list *device_list, struct store *store)
{
	struct stored_device stored = { 0 };

	while (store_next_device(store, &stored))
		recover_stored(device_list, store, &stored);
	store_finish(store);
	page_for_each(device_list->context.runtime->path, recover_page, device_list);
}
