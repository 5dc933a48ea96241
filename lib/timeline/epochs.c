#include "epochs.h"

#include <errno.h>
#include <stdlib.h>

#define FETCH_COUNT 256
#define CACHE_COUNT 4096

/* An epoch with no record is kept as one with no width. */
static bool get_kept(struct view *view, uint32_t epoch, struct epoch_record *out)
{
	struct timeline *timeline = view->timeline;

	out->epoch = 0;
	pthread_mutex_lock(&timeline->source->knot_cache_lock);
	if (timeline->epoch_cache && timeline->epoch_cache_tag == view->history_tag)
		*out = timeline->epoch_cache[epoch % CACHE_COUNT];
	pthread_mutex_unlock(&timeline->source->knot_cache_lock);
	return epoch && out->epoch == epoch;
}

static void keep(struct view *view, const struct epoch_record *records, size_t count)
{
	struct timeline *timeline = view->timeline;

	pthread_mutex_lock(&timeline->source->knot_cache_lock);
	if (!timeline->epoch_cache || timeline->epoch_cache_tag != view->history_tag) {
		free(timeline->epoch_cache);
		timeline->epoch_cache = calloc(CACHE_COUNT, sizeof(*records));
		timeline->epoch_cache_tag = view->history_tag;
	}
	for (size_t i = 0; timeline->epoch_cache && i < count; i++)
		timeline->epoch_cache[records[i].epoch % CACHE_COUNT] = records[i];
	pthread_mutex_unlock(&timeline->source->knot_cache_lock);
}

static int fetch(struct view *view, uint32_t epoch, struct epoch_record *out)
{
	struct epoch_record *records = malloc(FETCH_COUNT * sizeof(*records));
	struct wire_range range = { .position = epoch - epoch % FETCH_COUNT, .count = FETCH_COUNT };
	struct wire_call call = {
		WIRE_EPOCHS, &range, sizeof(range), records, FETCH_COUNT * sizeof(*records), 0
	};
	int r;

	if (!records)
		return -ENOMEM;
	memcpy(range.device, view->timeline->name, sizeof(range.device));
	r = view_fetch(view, &call);
	*out = (struct epoch_record){ .epoch = epoch };
	for (size_t i = 0; r == 0 && i < call.reply_size / sizeof(*records); i++)
		if (records[i].epoch == epoch)
			*out = records[i];
	if (r == 0)
		keep(view, records, call.reply_size / sizeof(*records));
	/* A daemon from before this request has no records either. */
	if (r == -ENOSYS)
		r = 0;
	if (r == 0)
		keep(view, out, 1);
	free(records);
	return r;
}

int epochs_get_for_knot(struct view *view, const struct knot *knot, struct epoch_record *out)
{
	struct timesync_device_info info;
	int r = 0;

	if (!page_read_epoch(view->page, knot->epoch, out) && !get_kept(view, knot->epoch, out))
		r = fetch(view, knot->epoch, out);
	if (r == 0 && !out->bits) {
		r = page_read_info(view->page, &info);
		if (r == 0)
			*out = (struct epoch_record){ .epoch = knot->epoch,
						      .flags = EPOCH_PARTIAL,
						      .nominal_hz = info.nominal_hz,
						      .step_ticks = info.step_ticks,
						      .first_ns = INT64_MIN };
	}
	out->bits = (uint16_t)knot_bits(knot);
	return r;
}

/* The first position whose epoch is not before @epoch. */
static int find_start(struct view *view, uint32_t epoch, uint64_t *position)
{
	return view_search(view, view->oldest, view->end - 1, KEY_TICKS, epoch, 0, position);
}

int epochs_find_beyond(struct view *view, uint32_t epoch, uint64_t *position)
{
	int r = 0;

	*position = view->end;
	if (epoch < view->newest.epoch)
		r = find_start(view, epoch + 1, position);
	*position = MIN(*position + 1, view->end);
	return r;
}

static int find_last(struct view *view, uint32_t epoch, struct knot *out)
{
	struct stretch stretch = { 0 };
	uint64_t end = view->end;
	int r = 0;

	if (!epoch || epoch > view->newest.epoch || view->end == view->oldest)
		return -ERANGE;
	if (epoch < view->newest.epoch)
		r = find_start(view, epoch + 1, &end);
	if (r == 0)
		r = view_stretch_before(view, end, &stretch);
	if (r < 0)
		return r;
	if (r == 0 || stretch.last.epoch != epoch)
		return -ENODATA;
	*out = stretch.last;
	return 0;
}

int epochs_find_ends(struct view *view, uint32_t epoch, struct knot *first, struct knot *last)
{
	uint64_t position;
	int r = find_last(view, epoch, last);

	if (r == 0)
		r = find_start(view, epoch, &position);
	return r != 0 ? r : view_get(view, position, first);
}

int epochs_get(struct view *view, uint32_t epoch, struct epoch_record *out)
{
	struct knot last;
	int r;

	if (page_read_epoch(view->page, epoch, out))
		return 0;
	r = find_last(view, epoch, &last);
	return r != 0 ? r : epochs_get_for_knot(view, &last, out);
}
