#include "walk.h"

#include "cli/io/parse.h"
#include "cli/io/report.h"

const char *option_correlation_id(const struct option_spec *spec, const char *text)
{
	uint64_t *id = spec->target;

	if (parse_ticks(text, strlen(text), id) || !*id)
		return "give all the digits of an ID other than 0, in decimal or 0x hex";
	return NULL;
}

static int check(struct span_walk *walk, int r)
{
	if (r < 0)
		walk->status = data_source_fail(&walk->selection.data_source, "list the spans", r);
	return walk->status;
}

int span_walk_open(struct span_walk *walk, uint32_t flags)
{
	struct selection *selection = &walk->selection;

	walk->status = selection_open(selection);
	if (walk->status)
		return walk->status;
	walk->filter.flags = flags;
	/* To the library 0 means no limit. */
	walk->filter.from_ns = selection->range.from_ns;
	walk->filter.to_ns = selection->range.to_ns ?: 1;
	if (selection->names.count == 1)
		walk->filter.device = selection->devices[0].info.name;
	return check(walk,
		     timesync_open_spans(selection->data_source.ts, &walk->filter, &walk->reader));
}

static bool is_selected(const struct selection *selection, const char *device)
{
	for (size_t i = 0; selection->names.count > 1 && i < selection->count; i++)
		if (strcmp(selection->devices[i].info.name, device) == 0)
			return true;
	return selection->names.count <= 1;
}

const struct timesync_span *span_walk_next(struct span_walk *walk)
{
	const struct timesync_span *span;

	while (!walk->status && !check(walk, timesync_next_span(walk->reader, &span)) && span)
		if (is_selected(&walk->selection, span->device))
			return span;
	return NULL;
}

void span_walk_close(struct span_walk *walk)
{
	timesync_close_spans(walk->reader);
	selection_close(&walk->selection);
}

int64_t span_bound_ns(const struct timesync_span *span)
{
	const struct timesync_time *begin = &span->begin, *end = &span->end;

	return MAX(MAX(begin->ns - begin->earliest_ns, begin->latest_ns - begin->ns),
		   MAX(end->ns - end->earliest_ns, end->latest_ns - end->ns));
}
