#include "source_spans.h"

#include <inttypes.h>

#include "daemon/base/log.h"

void source_add_lost_spans(struct source *source, uint64_t count, const char *cause)
{
	source->info.lost_spans += count;
	publisher_describe(source->page, &source->info);
	log_message(LOG_WARNING, source->name,
		    "spans were lost %s: %" PRIu64 ", and %" PRIu64 " in all", cause, count,
		    source->info.lost_spans);
}

/* A span is sent as it ends, so its end lies within half a wrap of the newest knot. */
static uint64_t extend(uint64_t ticks, uint64_t newest_ticks, uint64_t mask)
{
	uint64_t base = newest_ticks - MIN(mask / 2, newest_ticks);

	return base + ((ticks - base) & mask);
}

void source_add_span(struct source *source, const struct counter_span *span)
{
	const struct knot *newest = publisher_newest(source->page);
	struct span_record record = {
		.run = { .epoch = source->info.epoch,
			 .uid = TIMESYNC_UID_FIRMWARE,
			 .kind = TIMESYNC_MARK_SPAN,
			 .event_count = (uint8_t)span->event_count },
		.device = source->name,
		.id = span->id,
		.begin_ticks = span->begin_ticks,
		.length_ticks = span->length_ticks,
		.name = span->name,
		.track = span->track,
	};

	memcpy(record.event_names, span->event_names, sizeof(record.event_names));
	memcpy(record.event_counts, span->event_counts, sizeof(record.event_counts));
	/* Before the first knot since a restart, the span belongs to the epoch that it will begin.
	 */
	if (!newest || newest->boot_tag != source->page->boot_tag || source->has_restarted ||
	    source->awaits_new_epoch)
		record.run.epoch++;
	else
		record.begin_ticks = extend(span->begin_ticks + span->length_ticks, newest->ticks,
					    counter_mask(source->info.bits)) -
				     span->length_ticks;
	if (!store_thread_add_span(source->context->store_thread, &record))
		source_add_lost_spans(source, 1, "while they waited for the store");
}
