#include "knot_cache.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/util.h"

struct knot_cache_chunk {
	const struct timeline *timeline;
	uint64_t history_tag;
	uint64_t position;
	size_t count;
	struct knot knots[KNOT_CACHE_CHUNK_KNOTS];
};

static ssize_t unpack(const struct wire_knots *reply, size_t reply_size, uint64_t position,
		      struct knot *out, size_t count)
{
	size_t received, lost;

	if (reply_size < sizeof(*reply) || (reply_size - sizeof(*reply)) % sizeof(struct knot))
		return -EPROTO;
	received = (reply_size - sizeof(*reply)) / sizeof(struct knot);
	if (!received)
		return -ENODATA;
	if (reply->position < position)
		return -EPROTO;

	lost = MIN(reply->position - position, count);
	for (size_t i = 0; i < lost; i++) {
		out[i] = reply->knots[0];
		out[i].flags = KNOT_FILLER | TIMESYNC_KNOT_VOID;
		out[i].stretch_offset = (uint32_t)i;
	}
	received = MIN(received, count - lost);
	memcpy(out + lost, reply->knots, received * sizeof(*out));
	return (ssize_t)(lost + received);
}

ssize_t knot_cache_fetch(const struct view *view, uint64_t position, struct knot *out, size_t count)
{
	struct wire_range range = { .position = position,
				    .count = MIN(count, KNOT_CACHE_CHUNK_KNOTS) };
	struct wire_call call = {
		.type = WIRE_KNOTS,
		.request = &range,
		.request_size = sizeof(range),
		.reply_capacity = sizeof(struct wire_knots) + range.count * sizeof(*out),
	};
	ssize_t r;

	call.reply = malloc(call.reply_capacity);
	if (!call.reply)
		return -ENOMEM;
	memcpy(range.device, view->timeline->name, sizeof(range.device));
	r = view_fetch(view, &call);
	if (r == 0)
		r = unpack(call.reply, call.reply_size, position, out, range.count);
	free(call.reply);
	return r;
}

/* Neighbouring chunks take neighbouring slots, and each device starts somewhere else. */
static struct knot_cache_chunk **slot_for(const struct timeline *timeline, uint64_t position)
{
	const uint64_t device_stride = 2531;
	const struct timeline_source *source = timeline->source;

	return &source->knot_cache[(position / KNOT_CACHE_CHUNK_KNOTS +
				    timeline->serial * device_stride) &
				   (source->knot_cache_slot_count - 1)];
}

static bool get_kept(struct timeline *timeline, uint64_t history_tag, uint64_t position,
		     struct knot *out)
{
	struct timeline_source *source = timeline->source;
	const struct knot_cache_chunk *chunk;
	bool found;

	pthread_mutex_lock(&source->knot_cache_lock);
	chunk = source->knot_cache ? *slot_for(timeline, position) : NULL;
	found = chunk && chunk->timeline == timeline && chunk->history_tag == history_tag &&
		position - chunk->position < chunk->count;
	if (found)
		*out = chunk->knots[position - chunk->position];
	pthread_mutex_unlock(&source->knot_cache_lock);
	return found;
}

/* Returns the chunk that is no longer needed, if any. */
static struct knot_cache_chunk *keep(struct timeline_source *source, struct knot_cache_chunk *chunk)
{
	struct knot_cache_chunk *unneeded = chunk;

	pthread_mutex_lock(&source->knot_cache_lock);
	if (!source->knot_cache)
		source->knot_cache = calloc(source->knot_cache_slot_count, sizeof(void *));
	if (source->knot_cache) {
		unneeded = *slot_for(chunk->timeline, chunk->position);
		*slot_for(chunk->timeline, chunk->position) = chunk;
	}
	pthread_mutex_unlock(&source->knot_cache_lock);
	return unneeded;
}

int knot_cache_get(const struct view *view, uint64_t position, struct knot *out)
{
	struct timeline *timeline = view->timeline;
	uint64_t oldest = timeline->page->oldest;
	size_t offset = position % KNOT_CACHE_CHUNK_KNOTS;
	struct knot_cache_chunk *chunk;
	size_t room;

	if (get_kept(timeline, view->history_tag, position, out))
		return 0;
	chunk = malloc(sizeof(*chunk));
	if (!chunk)
		return -ENOMEM;
	chunk->timeline = timeline;
	chunk->history_tag = view->history_tag;
	chunk->position = CLAMP(oldest, position - offset, position);
	chunk->count = 0;
	room = KNOT_CACHE_CHUNK_KNOTS - chunk->position % KNOT_CACHE_CHUNK_KNOTS;

	do {
		ssize_t r = knot_cache_fetch(view, chunk->position + chunk->count,
					     chunk->knots + chunk->count, room - chunk->count);

		if (r < 0) {
			free(chunk);
			return (int)r;
		}
		chunk->count += (size_t)r;
	} while (position - chunk->position >= chunk->count);

	*out = chunk->knots[position - chunk->position];
	free(keep(timeline->source, chunk));
	return 0;
}

void knot_cache_free(struct timeline_source *source)
{
	for (size_t i = 0; source->knot_cache && i < source->knot_cache_slot_count; i++)
		free(source->knot_cache[i]);
	free(source->knot_cache);
}
