#include "pushed_names.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/log.h"
#include "lib/base/counter_limits.h"

/* Each has a page of a megabyte. */
#define MOST_NAMES 256
#define MOST_LIVE_PER_USER 32
/* So many are a user's however many the others hold. */
#define LEAST_LIVE_PER_USER 4

/* Nobody may sit on a name that a driver could want later. */
static bool is_reserved(const struct device_list *device_list, const char *name)
{
	for (const struct counter_driver *const *driver = counter_drivers; *driver; driver++)
		if (device_name_is_numbered(name, (*driver)->name))
			return true;
	for (size_t i = 0; i < device_list->config->device_count; i++) {
		const struct device_spec *spec = &device_list->config->devices[i];

		if (!spec->driver->singular &&
		    device_name_is_numbered(name, spec_text(spec, "name", spec->driver->name)))
			return true;
	}
	/* Such a name would also be found first by someone who asks for that UUID. */
	if (strncasecmp(name, "GPU-", 4) == 0 || strspn(name, "0123456789abcdefABCDEF-") >= 32)
		return true;
	return config_find_device(device_list->config, name) < device_list->config->device_count;
}

static bool has_room_for(struct device_list *device_list, uint32_t uid)
{
	size_t all = 0, own = 0;

	for (struct source *source = device_list->sources; source; source = source->next) {
		struct push_use use = source_push_use(source);

		all += use.is_live;
		own += use.is_live && use.owner_uid == uid;
	}
	return own < (all < MOST_NAMES || uid == 0 ? MOST_LIVE_PER_USER : LEAST_LIVE_PER_USER);
}

static int add(struct device_list *device_list, const char *name, uint32_t uid, struct source **out)
{
	struct page_seed seed = { .info = { .driver = PUSH_DRIVER_NAME, .owner_uid = uid } };

	if (is_reserved(device_list, name))
		return -EPERM;
	if (!has_room_for(device_list, uid))
		return -EDQUOT;
	SET_TEXT(seed.info.name, "%s", name);
	return device_list_create(device_list, &seed, device_list->config->period_ns, out);
}

int pushed_names_register(struct device_list *device_list, const struct timesync_counter *counter,
			  uint32_t uid)
{
	struct source *source = device_list_find(device_list, counter->name);
	int r;

	if (!device_name_is_valid(counter->name) || counter_limit_broken(counter))
		return -EINVAL;
	if (source && source->is_leaving)
		return -EBUSY;
	r = source ? 0 : add(device_list, counter->name, uid, &source);
	return r < 0 ? r : source_register_push(source, counter, uid, device_list->config);
}

static void on_departed(struct letter *letter)
{
	struct source *source = CONTAINER_OF(letter, struct source, departure.job.done);
	struct source_waiter *waiter = source->departure_waiter;
	int status = source->departure.job.status;

	store_thread_job_collected(source->context->store_thread);
	source->is_leaving = false;
	if (status == 0) {
		log_message(LOG_INFO, source->name, "its name is free again");
		device_list_remove(CONTAINER_OF(source->context, struct device_list, context),
				   source);
	}
	if (waiter)
		waiter->done(waiter, NULL, status);
}

static void depart(struct device_list *device_list, struct source *source,
		   struct source_waiter *waiter)
{
	struct push_use use = source_push_use(source);

	free(source->departure.job.call.reply);
	source->departure = (struct store_departure){
		.job = { .uid = use.owner_uid, .done.deliver = on_departed },
		.device = source->watch,
		.has_aged_out = use.idle_ns > device_list->config->history_max_age_ns,
	};
	source->departure_waiter = waiter;
	source->is_leaving = true;
	source_retire(source);
	store_jobs_let_go(source->context->store_thread, &source->departure);
}

int pushed_names_give_up(struct device_list *device_list, struct source *source,
			 struct source_waiter *waiter)
{
	struct push_use use = source_push_use(source);
	bool is_released = source_info(source).state == TIMESYNC_STATE_RELEASED;

	/* Its owner could otherwise undo a release, by registering the name afresh. */
	if (!use.is_pushed ||
	    (!runtime_is_operator(waiter->uid) && (waiter->uid != use.owner_uid || is_released)))
		return -EPERM;
	depart(device_list, source, waiter);
	return 0;
}

struct name {
	struct source *source;
	struct push_use use;
	size_t rank; /* how many of its owner's were used more recently */
};

static int by_owner_and_last_use(const void *first, const void *second)
{
	const struct push_use *a = &((const struct name *)first)->use;
	const struct push_use *b = &((const struct name *)second)->use;

	if (a->owner_uid != b->owner_uid)
		return a->owner_uid < b->owner_uid ? -1 : 1;
	return (a->idle_ns > b->idle_ns) - (a->idle_ns < b->idle_ns);
}

static int by_rank(const void *first, const void *second)
{
	const struct name *a = first, *b = second;

	return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Users take turns to keep a name, each their most recent first, so those who have most lose. */
static void rank_names(struct name *names, size_t count)
{
	qsort(names, count, sizeof(*names), by_owner_and_last_use);
	for (size_t i = 1; i < count; i++)
		if (names[i].use.owner_uid == names[i - 1].use.owner_uid)
			names[i].rank = names[i - 1].rank + 1;
	qsort(names, count, sizeof(*names), by_rank);
}

void pushed_names_expire(struct device_list *device_list)
{
	struct name *names = calloc(device_list->count + 1, sizeof(*names));
	size_t count = 0;

	if (!names)
		return;
	for (struct source *source = device_list->sources; source; source = source->next) {
		names[count] = (struct name){ source, source_push_use(source), 0 };
		count += names[count].use.is_pushed && !source->is_leaving;
	}
	rank_names(names, count);
	for (size_t i = 0; i < count; i++)
		if (!names[i].use.is_live &&
		    (i >= MOST_NAMES ||
		     names[i].use.idle_ns > device_list->config->history_max_age_ns))
			depart(device_list, names[i].source, NULL);
	free(names);
}
