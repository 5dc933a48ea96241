#include "device_list.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/base/log.h"

#define STOP_WAIT_NS NS_PER_S

/* Sleeps a moment, or returns false if the time is up. */
static bool pause_until(int64_t deadline_ns)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);

	if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
		return false;
	nanosleep(&pause, NULL);
	return true;
}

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

void device_list_remove(struct device_list *device_list, struct source *source)
{
	struct source **link = &device_list->sources;

	while (*link != source)
		link = &(*link)->next;
	*link = source->next;
	device_list->count--;
	source_free(source);
}

int device_list_create(struct device_list *device_list, struct page_seed *seed, int64_t period_ns,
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

static bool is_at(struct source *source, const struct device_spec *spec,
		  const struct counter_address *address)
{
	struct timesync_device_info info = source_info(source);

	return strcmp(info.driver, spec->driver->name) == 0 &&
	       (strcmp(info.identity, address->identity) == 0 ||
		strcmp(info.pci_address, address->identity) == 0);
}

static bool is_same_hardware(struct source *source, const struct device_spec *spec,
			     const struct counter_address *address)
{
	if (!spec->driver->singular)
		return is_at(source, spec, address);
	return source->path && source->path[0] &&
	       strcmp(source->path, spec_text(spec, "path", "")) == 0;
}

/* A device that a reload gives another name stays released under that one. */
static void take_over_release(struct device_list *device_list, struct source *heir,
			      const struct device_spec *spec, const struct counter_address *address)
{
	for (struct source *source = device_list->sources; source; source = source->next) {
		if (source != heir && !source->spec && is_same_hardware(source, spec, address) &&
		    source_info(source).state == TIMESYNC_STATE_RELEASED) {
			source_set_released(heir, true);
			source_set_released(source, false);
		}
	}
}

static void enable(struct device_list *device_list, const char *name,
		   const struct device_spec *spec, const struct counter_address *address)
{
	struct source *source = device_list_find(device_list, name);
	struct page_seed seed = { 0 };

	SET_TEXT(seed.info.name, "%s", name);
	if (!source)
		device_list_create(device_list, &seed, source_period_ns(spec, device_list->config),
				   &source);
	if (!source)
		return;
	if (!source->spec)
		take_over_release(device_list, source, spec, address);
	source_enable(source, spec, address, device_list->config);
}

bool device_name_is_numbered(const char *name, const char *prefix)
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
		if (device_name_is_numbered(source->name, prefix) && is_at(source, spec, address)) {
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

static bool has_spec(const struct config *config, const struct device_spec *spec)
{
	for (size_t i = 0; config && i < config->device_count; i++)
		if (memcmp(&config->devices[i], spec, sizeof(*spec)) == 0)
			return true;
	return false;
}

static bool is_still_configured(const struct config *config, const struct source *source)
{
	size_t fixed = config_find_device(config, source->name);

	if (source->spec->driver->singular)
		return fixed < config->device_count && config->devices[fixed].driver->singular;
	return has_spec(config, source->spec);
}

/* Settles all stamps so far of the devices that @next_config would close. NULL closes all. */
static void resync_a_last_time(struct device_list *device_list, const struct config *next_config)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + DEVICE_LIST_LAST_RESYNC_NS;
	struct source *source;

	for (source = device_list->sources; source; source = source->next)
		if (source->spec && !has_spec(next_config, source->spec))
			source_hurry_last(source);
	for (source = device_list->sources; source; source = source->next)
		while (source->spec && !has_spec(next_config, source->spec) &&
		       source_is_hurrying(source) && pause_until(deadline_ns))
			continue;
}

void device_list_configure(struct device_list *device_list)
{
	const struct config *config = device_list->config;

	resync_a_last_time(device_list, config);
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

bool device_list_is_starting(const struct device_list *device_list)
{
	for (struct source *source = device_list->sources; source; source = source->next)
		if (source->spec && source_info(source).state == TIMESYNC_STATE_STARTING)
			return true;
	return discovery_is_busy(&device_list->discovery);
}

bool device_list_stop(struct device_list *device_list)
{
	struct source *source;
	int64_t deadline_ns;

	resync_a_last_time(device_list, NULL);
	for (source = device_list->sources; source; source = source->next)
		source_disable(source, "the daemon has stopped");
	deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_WAIT_NS;
	for (source = device_list->sources;
	     source || discovery_has_threads(&device_list->discovery);) {
		if (source && !source_sampler_count(source))
			source = source->next;
		else if (!pause_until(deadline_ns))
			return false;
	}
	return true;
}

void device_list_free(struct device_list *device_list)
{
	discovery_free(&device_list->discovery);
	while (device_list->sources)
		device_list_remove(device_list, device_list->sources);
}
