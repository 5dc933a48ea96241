/* `timesync trace export`: marks, spans and event counts as a Chrome trace. */
#include "export.h"

#include <inttypes.h>

#include "export_content.h"
#include "cli/commands.h"
#include "cli/trace/io/microseconds.h"

/* Above every pid that Linux gives. A viewer takes the pid 0 for the idle task. */
#define UNKNOWN_HOST_PID (INT64_C(1) << 22)
#define LABEL_SIZE (TIMESYNC_NAME_SIZE + 64)

struct trace_writer {
	struct json json;
	const struct export_content *content;
	int64_t base_ns;
	int64_t *first_tids; /* by track */
	const char **devices; /* those that have been given a pid */
	size_t device_count;
	uint64_t arrow_count;
};

static void write_time(struct trace_writer *writer, const char *key, int64_t ns)
{
	char text[TRACE_TIME_SIZE];

	json_number(&writer->json, key, text, (size_t)(trace_time_format(text, ns) - text));
}

static void open_event(struct trace_writer *writer, const char *phase, const char *name,
		       int64_t pid)
{
	json_open_object(&writer->json, NULL);
	json_text(&writer->json, "ph", phase);
	json_text(&writer->json, "name", name);
	json_int(&writer->json, "pid", pid);
}

static void write_label(struct trace_writer *writer, const char *kind, int64_t pid, int64_t tid,
			const char *label)
{
	open_event(writer, "M", kind, pid);
	json_int(&writer->json, "tid", tid);
	json_open_object(&writer->json, "args");
	json_text(&writer->json, "name", label);
	json_close_object(&writer->json);
	json_close_object(&writer->json);
}

/* Call it between events, as it names a device that is new. */
static int64_t device_pid(struct trace_writer *writer, const char *device)
{
	char label[LABEL_SIZE];
	size_t index = 0;
	int64_t pid;

	while (index < writer->device_count && writer->devices[index] != device)
		index++;
	pid = UNKNOWN_HOST_PID + 1 + (int64_t)index;
	if (index < writer->device_count)
		return pid;
	writer->devices =
		must_resize((void *)writer->devices, ++writer->device_count, sizeof(device));
	writer->devices[index] = device;
	SET_TEXT(label, "timesync device %s", device);
	write_label(writer, "process_name", pid, 0, label);
	return pid;
}

static int64_t track_pid(struct trace_writer *writer, const struct export_track *track)
{
	return track->device ? device_pid(writer, track->device) : track->pid ?: UNKNOWN_HOST_PID;
}

static void name_lane(struct trace_writer *writer, const struct export_slice *slice, int64_t tid)
{
	const struct export_track *track = slice->track;
	char label[LABEL_SIZE], owner[32] = "", lane[16] = "";

	if (track->device && track->pid)
		SET_TEXT(owner, " of process %" PRId32, track->pid);
	if (slice->lane)
		SET_TEXT(lane, " (%" PRIu32 ")", slice->lane + 1);
	if (!track->device && !slice->lane) {
		SET_TEXT(label, "host program of user %" PRIu32, slice->uid);
		write_label(writer, "process_name", track_pid(writer, track), 0, label);
	}
	SET_TEXT(label, "%s%s%s", track->name, owner, lane);
	write_label(writer, "thread_name", track_pid(writer, track), tid, label);
}

static void open_event_at(struct trace_writer *writer, const char *phase, const char *name,
			  const struct export_slice *slice, int64_t ns)
{
	open_event(writer, phase, name, track_pid(writer, slice->track));
	json_int(&writer->json, "tid", writer->first_tids[slice->track->number] + slice->lane);
	json_text(&writer->json, "cat", "timesync");
	write_time(writer, "ts", ns - writer->base_ns);
}

/* As text, since a viewer would round 64 bits. */
static void write_id(struct json *json, const char *key, uint64_t id)
{
	char text[FORMAT_SIZE];

	json_bytes(json, key, text, (size_t)(format_uint(text, id) - text));
}

static void write_slice(struct trace_writer *writer, const struct export_slice *slice)
{
	bool is_span = slice->kind == TIMESYNC_MARK_SPAN;
	struct json *json = &writer->json;

	open_event_at(writer, is_span ? "X" : "i", slice->name, slice, slice->begin_ns);
	if (is_span)
		write_time(writer, "dur", slice->end_ns - slice->begin_ns);
	else
		json_text(json, "s", "t");
	json_open_object(json, "args");
	if (slice->id)
		write_id(json, "timesync_id", slice->id);
	json_int(json, "bound_ns", slice->bound_ns);
	if (is_span)
		json_uint(json, "ticks", slice->length_ticks);
	if (slice->uid != TIMESYNC_UID_FIRMWARE)
		json_uint(json, "uid", slice->uid);
	for (size_t i = 0; i < slice->count_count; i++)
		(is_span ? json_uint : write_id)(json, slice->counts[i].name,
						 slice->counts[i].value);
	json_close_object(json);
	json_close_object(json);
}

static void write_slices(struct trace_writer *writer)
{
	const struct export_slice *slices = writer->content->slices;
	int64_t next_tid = 1;

	for (size_t i = 0; i < writer->content->slice_count; i++) {
		int64_t *first_tid = &writer->first_tids[slices[i].track->number];

		if (i == 0 || slices[i].track != slices[i - 1].track)
			*first_tid = next_tid;
		if (*first_tid + slices[i].lane == next_tid)
			name_lane(writer, &slices[i], next_tid++);
		write_slice(writer, &slices[i]);
	}
}

static void write_arrow(void *context, const struct export_slice *from,
			const struct export_slice *to)
{
	struct trace_writer *writer = context;
	struct json *json = &writer->json;
	int64_t arrival_ns = MAX(to->begin_ns, from->begin_ns + 1);

	/* A viewer drops an arrow that runs backwards, and the span keeps the time that every other
	 * interface gives it. So the arrow ends where, within the bound, the work can have begun.
	 */
	if (to->begin_ns < arrival_ns) {
		open_event_at(writer, "X", "earliest start", to, arrival_ns);
		write_time(writer, "dur", 0);
		json_close_object(json);
	}
	open_event_at(writer, "s", "request", from, from->begin_ns);
	json_uint(json, "id", ++writer->arrow_count);
	json_close_object(json);
	open_event_at(writer, "f", "request", to, arrival_ns);
	json_uint(json, "id", writer->arrow_count);
	json_text(json, "bp", "e");
	json_close_object(json);
}

static void write_sample(struct trace_writer *writer, const struct export_sample *sample)
{
	open_event(writer, "C", sample->name, device_pid(writer, sample->device));
	write_time(writer, "ts", sample->ns - writer->base_ns);
	json_open_object(&writer->json, "args");
	json_uint(&writer->json, "total", sample->value);
	json_close_object(&writer->json);
	json_close_object(&writer->json);
}

static void write_trace(const struct export_content *content, const char *host_name,
			struct output *output)
{
	/* A whole second, and before the first event, as a ts of 0 means no time. */
	struct trace_writer writer = {
		.content = content,
		.base_ns = (content->extent.from_ns / NS_PER_S - 1) * NS_PER_S,
		.first_tids = must_resize(NULL, content->track_count + 1, sizeof(int64_t)),
	};
	size_t too_early;

	json_start(&writer.json, output, false);
	json_open_object(&writer.json, NULL);
	json_text(&writer.json, "displayTimeUnit", "ns");
	json_text(&writer.json, "host_name", host_name);
	json_int(&writer.json, "baseTimeNanoseconds", writer.base_ns);
	json_open_array(&writer.json, "traceEvents");
	write_slices(&writer);
	too_early = export_find_arrows(content->slices, content->slice_count, write_arrow, &writer);
	for (size_t i = 0; i < content->sample_count; i++)
		write_sample(&writer, &content->samples[i]);
	json_close_array(&writer.json);
	json_close_object(&writer.json);
	free(writer.first_tids);
	free((void *)writer.devices);
	if (too_early)
		report_warning(
			"spans with no arrow, as they began before the host's span of their ID: %zu",
			too_early);
}

static int export_trace(struct span_walk *walk, struct output *output)
{
	struct export_content content = { 0 };
	struct timesync_host_info host = { 0 };
	int status = export_content_read(&content, walk);

	if (status == 0 && content.untimed_count)
		report_warning("spans and marks left out, as their ticks do not convert: %zu; "
			       "'timesync spans --marks' lists them",
			       content.untimed_count);
	if (status == 0 && !content.slice_count && !content.sample_count)
		status = report_error("there are no such spans, marks or event counts; "
				      "they may be another user's, or have aged out");
	if (status == 0) {
		timesync_describe_host(walk->selection.data_source.ts, &host);
		export_assign_lanes(content.slices, content.slice_count);
		write_trace(&content, host.host_name, output);
	}
	export_content_free(&content);
	return status;
}

int trace_export_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace export [OPTION]... --output FILE",
		"Settle, then write the marks and spans that you may see as a Chrome trace, with an\n"
		"arrow from the host's span to each device's under the same correlation ID, and event\n"
		"counts as counter tracks. 'trace merge' joins it to a profiler's trace.",
		0, 0
	};
	struct span_walk walk = SPAN_WALK_START;
	const char *path = NULL;
	const struct option_spec specs[] = { SPAN_WALK_OPTIONS(&walk),
					     OUTPUT_OPTION(&path),
					     { 0 } };
	struct output output;
	int status;

	options_parse(argc, argv, &usage, specs);
	if (!path)
		return report_usage("name the trace to write with --output FILE");
	status = span_walk_open(&walk, TIMESYNC_LIST_MARKS | TIMESYNC_LIST_SPANS);
	if (status == 0)
		status = output_open(&output, path);
	if (status == 0)
		status = output_close(&output, export_trace(&walk, &output));
	span_walk_close(&walk);
	return status;
}
