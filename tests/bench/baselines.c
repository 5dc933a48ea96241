#include "baselines.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct node {
	uint32_t key;
	uint64_t khz, ticks, id;
	int64_t ns;
	struct node *next;
};

/* Chained, with a prime number of buckets that is known only at run time. */
struct map {
	pthread_mutex_t lock;
	volatile size_t bucket_count;
	struct node *buckets[127];
};

static struct map anchors = { .lock = PTHREAD_MUTEX_INITIALIZER, .bucket_count = 127 };
static struct map latest_ids = { .lock = PTHREAD_MUTEX_INITIALIZER, .bucket_count = 127 };

/* Returns with the map locked. */
static struct node *lock_and_find(struct map *map, uint32_t key)
{
	struct node **link;

	pthread_mutex_lock(&map->lock);
	link = &map->buckets[key % map->bucket_count];
	while (*link && (*link)->key != key)
		link = &(*link)->next;
	if (!*link) {
		*link = calloc(1, sizeof(**link));
		if (!*link)
			abort();
		(*link)->key = key;
	}
	return *link;
}

__attribute__((aligned(64))) int empty_call(void *handle, uint64_t ticks, int64_t *ns)
{
	*ns = (int64_t)ticks;
	return 0;
}

void mspti_set_anchor(uint32_t device, uint64_t khz, uint64_t ticks, int64_t ns)
{
	struct node *anchor = lock_and_find(&anchors, device);

	anchor->khz = khz;
	anchor->ticks = ticks;
	anchor->ns = ns;
	pthread_mutex_unlock(&anchors.lock);
}

static struct node copy_anchor(uint32_t device)
{
	struct node anchor = *lock_and_find(&anchors, device);

	pthread_mutex_unlock(&anchors.lock);
	if (!anchor.khz)
		abort();
	return anchor;
}

static int64_t scale(const struct node *anchor, uint64_t ticks)
{
	int64_t elapsed = (int64_t)(ticks - anchor->ticks), khz = (int64_t)anchor->khz;

	return anchor->ns + elapsed / khz * 1000000 + elapsed % khz * 1000000 / khz;
}

int64_t mspti_convert(uint32_t device, uint64_t ticks)
{
	struct node anchor = copy_anchor(device);

	return scale(&anchor, ticks);
}

void mspti_convert_batch(uint32_t device, const uint64_t *ticks, int64_t *ns, size_t count)
{
	struct node anchor = copy_anchor(device);

	for (size_t i = 0; i < count; i++)
		ns[i] = scale(&anchor, ticks[i]);
}

uint64_t mspti_next_id(void)
{
	static _Atomic uint64_t last_id;
	static __thread uint32_t thread_id;
	uint64_t id = ++last_id;

	if (!thread_id)
		thread_id = (uint32_t)gettid();
	lock_and_find(&latest_ids, thread_id)->id = id;
	pthread_mutex_unlock(&latest_ids.lock);
	return id;
}
