#include "print.h"

#include "walk.h"
#include "cli/io/format.h"
#include "lib/base/text.h"

static const char *const kind_names[] = { "point", "begin", "end", "span" };

static bool has_external(const struct timesync_span *span, unsigned int kind)
{
	return span->external.kinds >> kind & 1;
}

static void print_number(struct output *output, const char *before, uint64_t value)
{
	output_text(output, before);
	output_advance(output, format_uint(output_reserve(output, FORMAT_SIZE), value));
}

static void print_safe(struct output *output, const char *before, const char *text)
{
	char *out;

	output_text(output, before);
	out = text_escape_string(output_reserve(output, TEXT_ESCAPED_SIZE(TIMESYNC_TEXT_SIZE)),
				 text);
	output_advance(output, out + strlen(out));
}

static void print_times(struct output *output, const struct timesync_span *span)
{
	if (span->duration_ns < 0) {
		output_text(output, "no time (its ticks do not convert)");
		return;
	}
	output_advance(output, format_iso(output_reserve(output, FORMAT_SIZE), span->begin.ns));
	output_text(output, " +-");
	output_text(output, DURATION(span_bound_ns(span)));
	if (span->kind == TIMESYNC_MARK_SPAN)
		print_number(output, " duration_ns=", (uint64_t)span->duration_ns);
}

void span_print_text(struct output *output, const struct timesync_span *span)
{
	print_times(output, span);
	print_number(output, " id=", span->id);
	print_safe(output, " device=", span->device);
	print_number(output, " ticks=", span->begin_ticks);
	if (span->kind == TIMESYNC_MARK_SPAN)
		print_number(output, "..", span->end_ticks);
	for (size_t i = 0; i < span->event_count; i++) {
		print_safe(output, " ", span->event_names[i]);
		print_number(output, "=", span->event_counts[i]);
	}
	for (unsigned int kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		if (!has_external(span, kind))
			continue;
		print_number(output, " external=", kind);
		print_number(output, ":", span->external.ids[kind]);
	}
	if (span->uid == TIMESYNC_UID_FIRMWARE) {
		output_text(output, " user=firmware");
	} else {
		print_number(output, " user=", span->uid);
		print_number(output, " pid=", (uint64_t)span->pid);
	}
	if (span->track[0])
		print_safe(output, " track=", span->track);
	output_text(output, " ");
	output_text(output, kind_names[span->kind]);
	print_safe(output, ": ", span->name);
	output_text(output, "\n");
}

static void json_start_record(struct json *json, const struct timesync_span *span, uint32_t kind)
{
	json_open_object(json, NULL);
	json_uint(json, "id", span->id);
	json_text(json, kind == TIMESYNC_MARK_SPAN ? "name" : "label", span->name);
	json_text(json, "kind", kind_names[kind]);
	json_int(json, "pid", span->pid);
	if (span->uid == TIMESYNC_UID_FIRMWARE)
		json_null(json, "uid");
	else
		json_uint(json, "uid", span->uid);
	json_text(json, "device", span->device);
}

static void json_edge(struct json *json, const struct timesync_span *span, bool is_end)
{
	const struct timesync_time *time = is_end ? &span->end : &span->begin;

	json_uint(json, "ticks", is_end ? span->end_ticks : span->begin_ticks);
	if (time->ns == INT64_MIN)
		json_null(json, "ns");
	else
		json_time(json, time, true);
}

static void json_mark(struct json *json, const struct timesync_span *span, uint32_t mark_kind)
{
	json_start_record(json, span, mark_kind);
	json_edge(json, span, mark_kind == TIMESYNC_MARK_END);
	json_open_object(json, "external_ids");
	for (unsigned int kind = 0; kind < TIMESYNC_EXTERNAL_KINDS; kind++) {
		if (has_external(span, kind))
			json_uint(json, (char[]){ (char)('0' + kind), '\0' },
				  span->external.ids[kind]);
	}
	json_close_object(json);
	json_close_object(json);
}

void span_print_json(struct json *json, const struct timesync_span *span)
{
	if (span->kind != TIMESYNC_MARK_SPAN) {
		json_mark(json, span, span->kind);
		return;
	}
	json_start_record(json, span, span->kind);
	json_text(json, "track", span->track);
	for (int is_end = 0; is_end <= 1; is_end++) {
		json_open_object(json, is_end ? "end" : "begin");
		json_edge(json, span, is_end);
		json_close_object(json);
	}
	if (span->duration_ns < 0)
		json_null(json, "duration_ns");
	else
		json_int(json, "duration_ns", span->duration_ns);
	json_uint(json, "length_ticks", span->length_ticks);
	json_open_object(json, "events");
	for (size_t i = 0; i < span->event_count; i++)
		json_uint(json, span->event_names[i], span->event_counts[i]);
	json_close_object(json);
	json_close_object(json);
}

void span_print_json_marks(struct json *json, const struct timesync_span *span)
{
	bool is_span = span->kind == TIMESYNC_MARK_SPAN;

	json_mark(json, span, is_span ? TIMESYNC_MARK_BEGIN : span->kind);
	if (is_span)
		json_mark(json, span, TIMESYNC_MARK_END);
}
