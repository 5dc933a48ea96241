#include "history.h"

#include <errno.h>
#include <stdlib.h>

#include "knot_cache.h"

ssize_t history_read_knots(struct view *view, uint64_t position, struct knot *out, size_t count)
{
	count = MIN(count, view->end - position);
	if (position < view->ring_first)
		return knot_cache_fetch(view->timeline, position, out, count);
	for (size_t i = 0; i < count; i++) {
		int r = view_get(view, position + i, &out[i]);

		if (r < 0)
			return r;
	}
	return (ssize_t)count;
}

int history_find_time(struct view *view, int64_t ns, uint64_t *first_at, uint64_t *end_at)
{
	struct stretch stretch = { .first_position = view->end };
	int r;

	*first_at = view->end;
	*end_at = view->oldest;
	while ((r = view_stretch_before(view, stretch.first_position, &stretch)) > 0) {
		uint64_t position;

		r = view_search(view, stretch.first_position, stretch.last_position, CLOCK_REALTIME,
				stretch.last.epoch, (uint64_t)ns, &position);
		if (r < 0)
			return r;
		if (position <= stretch.last_position)
			*first_at = position;
		if (position > stretch.first_position)
			*end_at = MAX(*end_at, position);
	}
	return r;
}

/* @previous is NULL if there is none. */
static void describe_knot(const struct view *view, uint64_t position, const struct knot *previous,
			  const struct knot *knot, struct timesync_dev_time_info *out)
{
	bool follows_on = previous && previous->boot_tag == knot->boot_tag &&
			  !(previous->flags & KNOT_FILLER);
	const struct time_offsets *offsets = &view->timeline->ts->time_offsets;

	*out = (struct timesync_dev_time_info){
		.position = position,
		.frequency_hz = knot->raw_slope ? 1e9 / slope_to_double(knot->raw_slope) : 0,
		.start_ticks = knot->ticks,
		.start_realtime_ns = knot->realtime_ns,
		.start_raw_ns = knot->raw_ns + offsets->monotonic_ns,
		.start_monotonic_ns = knot->monotonic_ns + offsets->monotonic_ns,
		.start_boottime_ns = knot->boottime_ns + offsets->boottime_ns,
		.earliest_ns = knot->realtime_ns - knot->early_ns,
		.latest_ns = knot->realtime_ns + knot->late_ns,
		.host_step_ns = follows_on ? knot_step_ns(previous, knot) : 0,
		.bracket_ns = knot->bracket_ns,
		.epoch = knot->epoch,
		.flags = knot->flags & ~KNOT_AFTER_PAUSE,
	};
	if (previous && (previous->flags & KNOT_FILLER))
		out->flags |= TIMESYNC_KNOT_AFTER_LOSS;
}

int history_dev_time_info(struct view *view, struct timesync_dev_time_info *out)
{
	bool has_previous = view->end - view->oldest > 1;
	struct knot previous;
	int r = has_previous ? view_get(view, view->end - 2, &previous) : 0;

	if (view->end == view->oldest)
		return -EAGAIN;
	if (r == 0)
		describe_knot(view, view->end - 1, has_previous ? &previous : NULL, &view->newest,
			      out);
	return r;
}

int timesync_get_dev_time_info(struct timesync_device *device, struct timesync_dev_time_info *out)
{
	struct view view;
	int r = view_open(device->timeline, &view);

	return r < 0 ? r : history_dev_time_info(&view, out);
}

int timesync_seek_history(struct timesync_device *device, int64_t realtime_ns, uint64_t *position)
{
	uint64_t first_at, end_at;
	struct view view;
	int r = view_open(device->timeline, &view);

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
				describe_knot(view, at, has_previous ? &previous : NULL, &knots[i],
					      &out[(*count)++]);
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
	int r = knots ? view_open(device->timeline, &view) : -ENOMEM;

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
