#include "device_list.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "lib/base/counter_limits.h"

#define STOP_WAIT_NS NS_PER_S

static_assert(CONFIG_MAX_DEVICES + DEVICE_LIST_MAX_PUSHED <= DEVICE_LIST_MAX_DEVICES,
	      "all must fit");

struct source *device_list_find(const struct device_list *device_list, const char *name)
{
	struct source *source = device_list->sources;

	while (source && strcmp(source->name, name) != 0)
		source = source->next;
	return source;
}

int device_list_add(struct device_list *device_list, const char *name, struct page *page,
		    struct source **out)
{
	struct source **end = &device_list->sources;
	int r = source_new(&device_list->context, name, page, out);

	if (r < 0) {
		page_unmap(page);
		return r;
	}
	while (*end)
		end = &(*end)->next;
	*end = *out;
	device_list->count++;
	return 0;
}

static int create(struct device_list *device_list, struct page_seed *seed, int64_t period_ns,
		  struct source **out)
{
	struct page *page;
	int r;

	epoch_file_seed(&store_thread_writer(device_list->context.store_thread)->epoch_file, seed);
	r = device_list->count < DEVICE_LIST_MAX_DEVICES ?
		    publisher_create(device_list->context.runtime, seed, period_ns, &page) :
		    -EDQUOT;

	if (r == 0)
		r = device_list_add(device_list, seed->info.name, page, out);
	if (r < 0)
		log_message(LOG_ERR, seed->info.name, "cannot make its page: %s",
			    r == -EDQUOT ? "there are too many devices" : strerror(-r));
	return r;
}

static void enable(struct device_list *device_list, const char *name,
		   const struct device_spec *spec, const struct counter_address *address)
{
	struct source *source = device_list_find(device_list, name);
	struct page_seed seed = { 0 };

	SET_TEXT(seed.info.name, "%s", name);
	if (source ||
	    create(device_list, &seed, source_period_ns(spec, device_list->config), &source) == 0)
		source_enable(source, spec, address, device_list->config);
}

static bool is_at(struct source *source, const struct device_spec *spec,
		  const struct counter_address *address)
{
	struct timesync_device_info info = source_info(source);

	return strcmp(info.driver, spec->driver->name) == 0 &&
	       (strcmp(info.identity, address->identity) == 0 ||
		strcmp(info.pci_address, address->identity) == 0);
}

static bool is_numbered(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 &&
	       !name[length + strspn(name + length, "0123456789")];
}

/* A counter keeps the number that it once had, and a new one takes no other's. */
static struct device_name numbered_name(const struct device_list *device_list,
					const struct device_spec *spec,
					const struct counter_address *address, size_t ordinal)
{
	const char *prefix = spec_text(spec, "name", spec->driver->name);
	struct device_name name;

	for (struct source *source = device_list->sources; source; source = source->next) {
		if (is_numbered(source->name, prefix) && is_at(source, spec, address)) {
			SET_TEXT(name.text, "%s", source->name);
			return name;
		}
	}
	for (size_t next = 0;; ordinal = next++) {
		SET_TEXT(name.text, "%.40s%zu", prefix, ordinal);
		if (!device_list_find(device_list, name.text) &&
		    config_find_device(device_list->config, name.text) ==
			    device_list->config->device_count)
			return name;
	}
}

/* A spec that picks one counter by index comes before one that takes them all. */
static bool is_for_another_spec(const struct device_list *device_list,
				const struct device_spec *spec,
				const struct counter_address *address, size_t index)
{
	const struct config *config = device_list->config;
	uint64_t own_index = spec_integer(spec, "index", UINT64_MAX);

	if (own_index != UINT64_MAX && own_index != index)
		return true;
	for (size_t i = 0; own_index == UINT64_MAX && i < config->device_count; i++)
		if (config->devices[i].driver == spec->driver &&
		    spec_integer(&config->devices[i], "index", UINT64_MAX) == index)
			return true;
	for (struct source *source = device_list->sources; source; source = source->next)
		if (source->spec && is_at(source, spec, address))
			return true;
	return false;
}

/* Gives names to the counters that a scan found for a spec, and has them read. */
static void take_found(struct discovery *discovery, const struct device_spec *spec,
		       const struct counter_address *found, size_t count)
{
	struct device_list *device_list = CONTAINER_OF(discovery, struct device_list, discovery);
	const char *name = spec_text(spec, "name", NULL);
	bool is_one = count == 1 || spec_text(spec, "index", NULL);

	for (size_t i = 0; i < count; i++) {
		const struct source *holder = name ? device_list_find(device_list, name) : NULL;

		if (is_for_another_spec(device_list, spec, &found[i], i))
			continue;
		if (name && is_one && !(holder && holder->spec))
			enable(device_list, name, spec, &found[i]);
		else
			enable(device_list, numbered_name(device_list, spec, &found[i], i).text,
			       spec, &found[i]);
	}
}

static bool is_still_configured(const struct config *config, const struct source *source)
{
	size_t fixed = config_find_device(config, source->name);

	if (source->spec->driver->singular)
		return fixed < config->device_count && config->devices[fixed].driver->singular;
	for (size_t i = 0; i < config->device_count; i++)
		if (memcmp(&config->devices[i], source->spec, sizeof(*source->spec)) == 0)
			return true;
	return false;
}

void device_list_configure(struct device_list *device_list)
{
	const struct config *config = device_list->config;

	for (struct source *source = device_list->sources; source; source = source->next) {
		if (source->spec && !is_still_configured(config, source))
			source_disable(source, "no longer configured");
		else if (source->spec && !source->spec->driver->singular)
			source_enable(source, source->spec, &source->address, config);
	}
	for (size_t i = 0; i < config->device_count; i++)
		if (config->devices[i].driver->singular)
			enable(device_list, config_device_name(config, i).text, &config->devices[i],
			       &(struct counter_address){ 0 });
	device_list->discovery.mailbox = device_list->context.mailbox;
	device_list->discovery.on_found = take_found;
	discovery_configure(&device_list->discovery, config);
}

/* Nobody may sit on a name that a driver could want later. */
static bool is_reserved(const struct device_list *device_list, const char *name)
{
	for (const struct counter_driver *const *driver = counter_drivers; *driver; driver++)
		if (is_numbered(name, (*driver)->name))
			return true;
	for (size_t i = 0; i < device_list->config->device_count; i++) {
		const struct device_spec *spec = &device_list->config->devices[i];

		if (!spec->driver->singular &&
		    is_numbered(name, spec_text(spec, "name", spec->driver->name)))
			return true;
	}
	/* Such a name would also be found first by someone who asks for that UUID. */
	if (strncasecmp(name, "GPU-", 4) == 0 || strspn(name, "0123456789abcdefABCDEF-") >= 32)
		return true;
	return config_find_device(device_list->config, name) < device_list->config->device_count;
}

static int add_pushed(struct device_list *device_list, const char *name, uint32_t uid,
		      struct source **out)
{
	struct page_seed seed = { .info = { .driver = PUSH_DRIVER_NAME, .owner_uid = uid } };
	size_t all = 0, own = 0;

	if (is_reserved(device_list, name))
		return -EPERM;
	for (struct source *source = device_list->sources; source; source = source->next) {
		struct timesync_device_info info = source_info(source);
		bool is_pushed = strcmp(info.driver, PUSH_DRIVER_NAME) == 0;

		all += is_pushed;
		own += is_pushed && info.owner_uid == uid;
	}
	if (all >= DEVICE_LIST_MAX_PUSHED || own >= DEVICE_LIST_MAX_PUSHED_PER_USER)
		return -EDQUOT;
	SET_TEXT(seed.info.name, "%s", name);
	return create(device_list, &seed, device_list->config->period_ns, out);
}

int device_list_register_push(struct device_list *device_list,
			      const struct timesync_counter *counter, uint32_t uid)
{
	struct source *source = device_list_find(device_list, counter->name);
	int r;

	if (!device_name_is_valid(counter->name) || counter_limit_broken(counter))
		return -EINVAL;
	r = source ? 0 : add_pushed(device_list, counter->name, uid, &source);
	return r < 0 ? r : source_register_push(source, counter, uid, device_list->config);
}

bool device_list_is_starting(const struct device_list *device_list)
{
	for (struct source *source = device_list->sources; source; source = source->next)
		if (source->spec && source_info(source).state == TIMESYNC_STATE_STARTING)
			return true;
	return discovery_is_busy(&device_list->discovery);
}

bool device_list_stop(struct device_list *device_list)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_WAIT_NS;
	struct source *source;

	/* A released device has no sampler, and its page tells the next daemon to leave it alone.
	 */
	for (source = device_list->sources; source; source = source->next)
		if (source_info(source).state != TIMESYNC_STATE_RELEASED)
			source_disable(source, "the daemon has stopped");
	for (source = device_list->sources;
	     source || discovery_has_threads(&device_list->discovery);) {
		if (source && !source_sampler_count(source))
			source = source->next;
		else if (clock_ns(CLOCK_MONOTONIC) < deadline_ns)
			nanosleep(&pause, NULL);
		else
			return false;
	}
	return true;
}

void device_list_free(struct device_list *device_list)
{
	discovery_free(&device_list->discovery);
	while (device_list->sources) {
		struct source *source = device_list->sources;

		device_list->sources = source->next;
		source_free(source);
	}
}
