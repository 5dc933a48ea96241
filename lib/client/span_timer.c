#include "span_timer.h"

#include <errno.h>

struct span_times span_times_unknown(uint32_t epoch)
{
	const struct timesync_time none = { INT64_MIN, INT64_MIN, INT64_MIN, .epoch = epoch };

	return (struct span_times){ none, none, -1 };
}

static bool is_refusal(int error)
{
	return error == -EAGAIN || error == -ESTALE || error == -ERANGE || error == -ENODATA;
}

static int convert(struct span_timer *timer, uint64_t ticks, struct timesync_time *time,
		   int64_t *steady_ns)
{
	struct placement *placement = &timer->placement;

	if (placement->segment.epoch != time->epoch ||
	    !line_covers(&placement->segment.line, ticks)) {
		int r = segment_find(timer->view, time->epoch, ticks, CLOCK_REALTIME, false,
				     placement);

		if (r < 0) {
			placement->segment.line.tick_count = 0;
			return is_refusal(r) ? 0 : r;
		}
	}
	segment_convert(&placement->segment, ticks, time);
	*steady_ns = time->ns - placement->steady_offset_ns;
	return 0;
}

int span_timer_convert(struct span_timer *timer, uint32_t epoch, uint64_t begin_ticks,
		       uint64_t length_ticks, struct span_times *out)
{
	int64_t begin_ns = 0, end_ns = 0;
	int r;

	*out = span_times_unknown(epoch);
	r = convert(timer, begin_ticks, &out->begin, &begin_ns);
	if (r == 0)
		r = convert(timer, begin_ticks + length_ticks, &out->end, &end_ns);
	if (out->begin.ns != INT64_MIN && out->end.ns != INT64_MIN)
		out->duration_ns = MAX(end_ns - begin_ns, 0);
	return r;
}
