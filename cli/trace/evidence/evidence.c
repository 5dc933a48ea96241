#include "evidence.h"

#include "lib/base/decimal.h"

uint64_t evidence_id(const struct byte_buffer *text)
{
	const char *end = text->length ? text->bytes + text->length : NULL;
	uint64_t id;

	if (end && text->length < sizeof("9223372036854775807") &&
	    (text->length == 1 || *text->bytes != '0') &&
	    digits_read(text->bytes, end, 10, &id) == end && id < EVIDENCE_HASHED_ID)
		return id;
	return trace_hash(0, text->bytes, text->length) | EVIDENCE_HASHED_ID;
}

struct device *evidence_flow_device(const struct evidence *evidence, const struct track *track,
				    uint64_t id)
{
	const __typeof__(evidence->host_timed_ids) *ids = &evidence->host_timed_ids;
	struct device *device = track_device(track, 0);
	size_t i;

	if (!device)
		return NULL;
	LIST_SEARCH(i, ids, ids->items[i] < id);
	return i < ids->count && ids->items[i] == id ? NULL : device;
}

void evidence_shrink(struct evidence *evidence)
{
	LIST_EACH(device, &evidence->devices) {
		free((*device)->works.items);
		free((*device)->deadlines.items);
		**device =
			(struct device){ .process = (*device)->process, .index = (*device)->index };
	}
	spool_clear(&evidence->places);
	meanings_clear(&evidence->meanings);
}

void evidence_release(struct evidence *evidence)
{
	evidence_shrink(evidence);
	LIST_EACH(device, &evidence->devices)
		free(*device);
	free(evidence->devices.items);
	free(evidence->host_timed_ids.items);
	free(evidence->collectives.items);
	trace_table_clear(&evidence->categories);
	tracks_clear(&evidence->tracks);
}
