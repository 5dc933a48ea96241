/* The public calls that read a device's knots and event counts. */
#include <errno.h>
#include <stdlib.h>

#include "handle.h"
#include "lib/timeline/history.h"
#include "lib/timeline/knot_cache.h"

int timesync_get_dev_time_info(struct timesync_device *device, struct timesync_dev_time_info *out)
{
	struct view view;
	int r = timeline_open_view(device->timeline, &view);

	return r < 0 ? r : history_describe_newest(&view, view.oldest, out);
}

int timesync_seek_history(struct timesync_device *device, int64_t realtime_ns, uint64_t *position)
{
	uint64_t first_at, end_at;
	struct view view;
	int r = timeline_open_view(device->timeline, &view);

	if (r == 0)
		r = history_find_time(&view, realtime_ns, &first_at, &end_at);
	if (r == 0)
		*position = first_at;
	return r;
}

/* Each read starts one knot early, which tells whether the clock was stepped. */
static int read_history(struct view *view, struct knot *knots, uint64_t *position,
			struct timesync_dev_time_info *out, size_t capacity, size_t *count)
{
	bool has_previous = false;
	uint64_t at = *position - (*position > view->oldest);
	struct knot previous;

	while (at < view->end && *count < capacity) {
		size_t wanted =
			MIN(capacity - *count, KNOT_CACHE_CHUNK_KNOTS - 1) + (at < *position);
		ssize_t got = history_read_knots(view, at, knots, wanted);

		if (got < 0)
			return (int)got;
		for (ssize_t i = 0; i < got; i++, at++) {
			if (at >= *position && !(knots[i].flags & KNOT_FILLER))
				history_describe_knot(view, at, has_previous ? &previous : NULL,
						      &knots[i], &out[(*count)++]);
			previous = knots[i];
			has_previous = true;
		}
	}
	*position = MAX(at, *position);
	return 0;
}

int timesync_read_history(struct timesync_device *device, uint64_t *position,
			  struct timesync_dev_time_info *out, size_t capacity, size_t *count)
{
	struct knot *knots = malloc(KNOT_CACHE_CHUNK_KNOTS * sizeof(*knots));
	struct view view;
	size_t found = 0;
	uint64_t next;
	int r = knots ? timeline_open_view(device->timeline, &view) : -ENOMEM;

	if (r == 0) {
		next = MAX(*position, view.oldest);
		r = read_history(&view, knots, &next, out, capacity, &found);
	}
	if (r == 0) {
		*position = next;
		*count = found;
	}
	free(knots);
	return r;
}

int timesync_read_events(struct timesync_device *device, uint64_t *position,
			 struct timesync_event_sample *out, size_t capacity, size_t *count)
{
	struct wire_range range = { .position = *position,
				    .count = MIN(capacity, WIRE_MAX_REPLY_SIZE / sizeof(*out)) };
	struct wire_call call = {
		WIRE_EVENTS, &range, sizeof(range), out, range.count * sizeof(*out), 0
	};
	int r;

	memcpy(range.device, device->timeline->name, sizeof(range.device));
	r = handle_call(device->timeline->ts, &call);
	if (r < 0)
		return r;
	*count = call.reply_size / sizeof(*out);
	for (size_t i = 0; i < *count; i++) {
		out[i].count = MIN(out[i].count, TIMESYNC_MAX_EVENTS);
		for (size_t event = 0; event < TIMESYNC_MAX_EVENTS; event++)
			END_TEXT(out[i].events[event].name);
		*position = out[i].position + 1;
	}
	return 0;
}
