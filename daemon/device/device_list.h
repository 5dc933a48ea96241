/* All the daemon's devices: which there are, and what each is called. For the event loop's thread.
 */
#pragma once

#include "discovery.h"
#include "source_control.h"
#include "source_push.h"

#define DEVICE_LIST_MAX_DEVICES 2048
/* How long a device that is about to be closed may take over its last resync. */
#define DEVICE_LIST_LAST_RESYNC_NS NS_PER_S

struct device_list {
	struct source_context context;
	const struct config *config;
	struct source *sources; /* in the order in which they became known */
	size_t count;
	struct discovery discovery;
};

/* Takes up the devices that earlier runs left in pages and in the store. */
void device_list_recover(struct device_list *device_list);
/* Brings the devices in line with device_list->config, which may be a new one. */
void device_list_configure(struct device_list *device_list);
/* Resyncs and stops every device. Returns false if a driver still hangs, when nothing may be freed.
 */
bool device_list_stop(struct device_list *device_list);
void device_list_free(struct device_list *device_list);

struct source *device_list_find(const struct device_list *device_list, const char *name);
/* Takes the page, also on failure. */
int device_list_add(struct device_list *device_list, const char *name, struct page *page,
		    struct source **out);
/* Makes a page and adds its device, or logs why it cannot. */
int device_list_create(struct device_list *device_list, struct page_seed *seed, int64_t period_ns,
		       struct source **out);
/* Frees the source, which no other thread may be using. */
void device_list_remove(struct device_list *device_list, struct source *source);

/* Whether @name is @prefix and then only digits. */
bool device_name_is_numbered(const char *name, const char *prefix);

/* Whether devices are still being looked for, or are in their first bursts. */
bool device_list_is_starting(const struct device_list *device_list);
