#include "stream.h"

#include <errno.h>
#include <math.h>

#include "lib/base/util.h"

/* Whether a time lies over half a wrap from the last. Such a jump may as well be a small step the
 * other way; nothing in the values tells which, for this one or any after it. */
static bool jumps(const struct stream *stream, const struct converter *converter,
		  const struct timesync_time *time)
{
	double half_wrap_ns = ldexp(0.5e9, (int)converter->info.bits) / converter->info.nominal_hz;

	return time->epoch == stream->last.epoch &&
	       fabs((double)(time->ns - stream->last.ns)) > half_wrap_ns;
}

/* The library takes a value to lie at most an eighth of a wrap before the last. */
static bool may_step_far_back(const struct stream *stream, const struct converter *converter,
			      uint64_t ticks)
{
	uint64_t mask = counter_mask(converter->info.bits);
	uint64_t back_ticks = (stream->last_ticks - ticks) & mask;

	return stream->last.epoch && ticks <= mask && back_ticks >= mask / 8 &&
	       back_ticks < mask / 2;
}

int stream_convert(struct stream *stream, struct converter *converter, uint64_t ticks,
		   struct timesync_time *out)
{
	struct timesync_cursor cursor;
	int r;

	if (!stream_follows_wraps(converter))
		return converter_convert(converter, ticks, out);
	if (stream->in_doubt)
		return -EILSEQ;
	cursor = stream->cursor;
	r = converter_convert_next(converter, &cursor, ticks, out);
	if (converter->order == ORDER_UNSAID && may_step_far_back(stream, converter, ticks) &&
	    (r < 0 || out->epoch == stream->last.epoch)) {
		/* In a table or a trace, it is a step back if --near puts it there too. */
		cursor = (struct timesync_cursor){ 0 };
		r = converter_convert_next(converter, &cursor, ticks, out);
		stream->in_doubt = stream->is_log || r < 0 || jumps(stream, converter, out);
		if (stream->in_doubt)
			return -EILSEQ;
	}
	if (r < 0)
		return r;
	stream->cursor = cursor;
	stream->last_ticks = ticks;
	stream->last = *out;
	return 0;
}

int stream_convert_listed(struct stream *stream, struct converter *converter, uint64_t ticks,
			  struct timesync_time *out)
{
	int r;

	if (converter->order != ORDER_UNSAID || !stream_follows_wraps(converter))
		return stream_convert(stream, converter, ticks, out);
	r = converter_convert(converter, ticks, out);
	if (r < 0)
		return r;
	stream->in_doubt |= jumps(stream, converter, out);
	stream->last = *out;
	return stream->in_doubt ? -EILSEQ : 0;
}
