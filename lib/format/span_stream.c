#include "span_stream.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/base/util.h"

/* Each item begins with one of these. Padding may end a piece. */
enum { TAG_PADDING, TAG_RUN, TAG_RECORD };

/* The size goes on counting past the capacity, so that one test at the end will do. */
static void put(struct span_encoder *encoder, const void *bytes, size_t size)
{
	if (encoder->size + size <= encoder->capacity)
		memcpy(encoder->bytes + encoder->size, bytes, size);
	encoder->size += size;
}

static void put_text(struct span_encoder *encoder, const char *text)
{
	put(encoder, text, strlen(text) + 1);
}

static bool continues_run(const struct span_encoder *encoder, const struct span_record *record)
{
	const char *run = encoder->bytes + encoder->run_offset;
	const char *text = run + sizeof(record->run);

	if (!encoder->size || memcmp(run, &record->run, sizeof(record->run)) != 0 ||
	    strcmp(text, record->device) != 0)
		return false;
	for (size_t i = 0; i < record->run.event_count; i++) {
		text += strlen(text) + 1;
		if (strcmp(text, record->event_names[i]) != 0)
			return false;
	}
	return true;
}

bool span_encode(struct span_encoder *encoder, const struct span_record *record)
{
	const uint64_t numbers[] = { record->id, record->begin_ticks, record->length_ticks };
	struct span_encoder next = *encoder;

	if (!continues_run(encoder, record)) {
		put(&next, &(char){ TAG_RUN }, 1);
		next.run_offset = next.size;
		put(&next, &record->run, sizeof(record->run));
		put_text(&next, record->device);
		for (size_t i = 0; i < record->run.event_count; i++)
			put_text(&next, record->event_names[i]);
	}
	put(&next, &(char){ TAG_RECORD }, 1);
	put(&next, numbers, sizeof(numbers));
	put(&next, record->event_counts, record->run.event_count * sizeof(uint64_t));
	for (size_t kind = 0; record->run.external_kinds >> kind; kind++)
		if (record->run.external_kinds >> kind & 1)
			put(&next, &record->external_ids[kind], sizeof(uint64_t));
	put_text(&next, record->name);
	put_text(&next, record->track);
	if (next.size > next.capacity)
		return false;
	*encoder = next;
	return true;
}

static bool take(struct span_decoder *decoder, void *out, size_t size)
{
	if ((size_t)(decoder->end - decoder->next) < size)
		return false;
	memcpy(out, decoder->next, size);
	decoder->next += size;
	return true;
}

static bool take_text(struct span_decoder *decoder, const char **out, size_t most_size)
{
	const char *end =
		memchr(decoder->next, '\0', MIN((size_t)(decoder->end - decoder->next), most_size));

	if (!end)
		return false;
	*out = decoder->next;
	decoder->next = end + 1;
	return true;
}

static bool take_run(struct span_decoder *decoder)
{
	struct span_record *record = &decoder->record;
	bool is_sound;

	*record = (struct span_record){ 0 };
	is_sound = take(decoder, &record->run, sizeof(record->run)) &&
		   record->run.kind <= TIMESYNC_MARK_SPAN &&
		   record->run.event_count <= TIMESYNC_MAX_EVENTS &&
		   take_text(decoder, &record->device, TIMESYNC_NAME_SIZE);
	for (size_t i = 0; is_sound && i < record->run.event_count; i++)
		is_sound = take_text(decoder, &record->event_names[i], TIMESYNC_NAME_SIZE);
	return is_sound;
}

static bool take_record(struct span_decoder *decoder)
{
	struct span_record *record = &decoder->record;
	bool is_sound =
		record->device && take(decoder, &record->id, sizeof(uint64_t)) &&
		take(decoder, &record->begin_ticks, sizeof(uint64_t)) &&
		take(decoder, &record->length_ticks, sizeof(uint64_t)) &&
		take(decoder, record->event_counts, record->run.event_count * sizeof(uint64_t));

	for (size_t kind = 0; is_sound && record->run.external_kinds >> kind; kind++)
		if (record->run.external_kinds >> kind & 1)
			is_sound = take(decoder, &record->external_ids[kind], sizeof(uint64_t));
	return is_sound && take_text(decoder, &record->name, TIMESYNC_TEXT_SIZE) &&
	       take_text(decoder, &record->track, TIMESYNC_NAME_SIZE);
}

int span_decode(struct span_decoder *decoder)
{
	char tag = TAG_PADDING;

	if (!take(decoder, &tag, 1) || tag == TAG_PADDING)
		return 0;
	decoder->starts_run = tag == TAG_RUN;
	if ((!decoder->starts_run || (take_run(decoder) && take(decoder, &tag, 1))) &&
	    tag == TAG_RECORD && take_record(decoder))
		return 1;
	decoder->next = decoder->end;
	return -EBADMSG;
}

static bool has_external_id(const struct span_record *record, uint32_t kinds, uint64_t id)
{
	for (size_t kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++)
		if ((kinds & record->run.external_kinds) >> kind & 1 &&
		    record->external_ids[kind] == id)
			return true;
	return false;
}

bool span_is_wanted(const struct wire_list_spans *request, const struct span_record *record)
{
	bool is_span = record->run.kind == TIMESYNC_MARK_SPAN;

	return request->flags & (is_span ? TIMESYNC_LIST_SPANS : TIMESYNC_LIST_MARKS) &&
	       (!request->id || request->id == record->id) &&
	       (!request->external_kinds ||
		has_external_id(record, request->external_kinds, request->external_id)) &&
	       (!request->device[0] || strcmp(request->device, record->device) == 0) &&
	       (!request->name[0] || strcmp(request->name, record->name) == 0);
}

int64_t span_new_token(void)
{
	static _Atomic int64_t last_token;
	int64_t now_ns = clock_ns(CLOCK_REALTIME), last = last_token, token;

	do
		token = MAX(last + 1, now_ns);
	while (!atomic_compare_exchange_weak(&last_token, &last, token));
	return token;
}
