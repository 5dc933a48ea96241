#include "excerpt.h"

#include <errno.h>
#include <stdlib.h>

#include "history.h"
#include "knot_cache.h"
#include "regions.h"
#include "segment.h"

static int write_knots(struct file_writer *writer, struct view *view, uint64_t position,
		       uint64_t end)
{
	struct knot *knots = malloc(KNOT_CACHE_CHUNK_KNOTS * sizeof(*knots));
	int r = knots ? 0 : -ENOMEM;

	while (r == 0 && position < end) {
		ssize_t count = history_read_knots(view, position, knots,
						   MIN(end - position, KNOT_CACHE_CHUNK_KNOTS));

		r = count < 0 ? (int)count : file_writer_add_knots(writer, knots, (size_t)count);
		position += (uint64_t)count;
	}
	free(knots);
	return r;
}

static int write_epochs(struct file_writer *writer, struct view *view, uint64_t position,
			uint64_t end)
{
	int r = 0;

	while (r == 0 && position < end) {
		struct epoch_record record;
		struct knot knot;
		uint64_t next = end;

		r = view_get(view, position, &knot);
		if (r == 0)
			r = epochs_get_for_knot(view, &knot, &record);
		if (r == 0)
			r = file_writer_add(writer, FILE_SECTION_EPOCHS, view->timeline->name,
					    &record, sizeof(record));
		if (r == 0 && knot.epoch < UINT32_MAX)
			r = view_search(view, position, end - 1, KEY_TICKS, knot.epoch + 1, 0,
					&next);
		position = MAX(next, position + 1);
	}
	return r;
}

/* Sums up all that follows the epoch of the knot at @last, and how far that epoch itself went. */
static int sum_up_later(struct view *view, uint64_t last, struct later_history *out)
{
	const struct later_history *beyond = &view->timeline->later;
	struct region_walk walk;
	struct epoch_record cut_epoch;
	struct knot cut;
	int r = view_get(view, last, &cut);

	if (r == 0)
		r = epochs_get_for_knot(view, &cut, &cut_epoch);
	*out = (struct later_history){ .limit = beyond->limit };
	if (r != 0)
		return r;
	if (cut.epoch == view->newest.epoch && beyond->epoch_ticks) {
		*out = *beyond;
		return 0;
	}
	regions_begin(&walk, view, view->end, true);
	while ((r = regions_next(&walk)) > 0 && !walk.is_oldest) {
		for (size_t i = 0; i < walk.count; i++) {
			const struct region *region = &walk.regions[i];
			uint64_t most = region->most_ticks;

			if (walk.is_newest && region->kind == REGION_WATCHED)
				most = MAX(most + segment_forecast_ticks(region->to),
					   beyond->epoch_ticks);
			if (region->kind != REGION_RESTART && region->epoch->epoch == cut.epoch)
				out->epoch_ticks = MAX(out->epoch_ticks, most);
			else
				count_limit_raise(&out->limit, most, region->epoch->nominal_hz);
			count_limit_take_wrap(&out->limit, region->epoch->bits,
					      region->epoch->nominal_hz, cut.bits,
					      cut_epoch.nominal_hz);
		}
		out->epoch_end_ns = walk.piece.stretch.last.realtime_ns;
		if (walk.piece.epoch.epoch <= cut.epoch &&
		    !(walk.piece.stretch.last.flags & TIMESYNC_KNOT_VOID))
			break;
	}
	return MIN(r, 0);
}

int excerpt_write(struct file_writer *writer, struct view *view, uint64_t first, uint64_t end,
		  bool is_one_job)
{
	const struct timeline *timeline = view->timeline;
	struct timesync_device_info info;
	struct later_history later;
	int r = page_read_info(view->page, &info);

	if (r == 0)
		r = write_knots(writer, view, first, end);
	/* The daemon will settle later ticks, and the file must not give them another time. */
	if (r == 0)
		r = file_writer_end_device(writer, &info, first,
					   end < view->end || view->withheld || view_is_live(view));
	if (r == 0)
		r = write_epochs(writer, view, first, end);
	if (r != 0)
		return r;
	if (is_one_job || (timeline->is_one_job && first == view->oldest && end == view->end))
		return file_writer_add(writer, FILE_SECTION_JOB, timeline->name, NULL, 0);
	if (end == view->end && !timeline->later.epoch_ticks)
		return 0;
	r = sum_up_later(view, end - 1, &later);
	return r != 0 ? r :
			file_writer_add(writer, FILE_SECTION_LATER, timeline->name, &later,
					sizeof(later));
}
