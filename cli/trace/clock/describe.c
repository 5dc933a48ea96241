#include "describe.h"

#include <inttypes.h>

#include "cli/trace/io/microseconds.h"

#define NAME_BYTES_SHOWN 48

struct description describe_device(const struct device *device)
{
	const struct process *process = device->process;
	/* Kineto names every process after the program, and tells them apart by their labels. */
	const char *name = process->labels ? process->labels : process->name;
	struct description out;

	if (name)
		SET_TEXT(out.text, "%.100s (pid %.40s)", name, process->pid);
	else
		SET_TEXT(out.text, "pid %.40s", process->pid);
	return out;
}

struct description describe_move(const struct correction *correction)
{
	struct window range = correction_range(correction);
	double least_us = range.least_ns / NS_PER_US, most_us = range.most_ns / NS_PER_US;
	struct description out;

	if (window_width(range) == 0)
		SET_TEXT(out.text, "by %+.3f us", least_us);
	else if (correction->pieces == 1)
		SET_TEXT(out.text, "by %+.3f to %+.3f us along one line", least_us, most_us);
	else
		SET_TEXT(out.text, "by %+.3f to %+.3f us in %zu pieces with %zu jump%s", least_us,
			 most_us, correction->pieces, correction->jumps,
			 correction->jumps == 1 ? "" : "s");
	return out;
}

struct description describe_error(struct window error)
{
	/* Three digits are shown, and rounding must not flatter. */
	double size_ns = error_size_ns(error);
	double unit_ns = pow(10, greater(floor(log10(greater(size_ns, 1))) - 2, 0));
	struct description out = { "unknown" };

	if (!isinf(size_ns))
		SET_TEXT(out.text, "within %s", DURATION(ceil(size_ns / unit_ns) * unit_ns));
	return out;
}

void describe_corners_json(struct json *json, const struct correction *correction)
{
	json_open_array(json, "corners");
	LIST_EACH(corner, &correction->corners) {
		json_open_array(json, NULL);
		json_int(json, NULL, correction->origin_ns + llround(corner->at_ns));
		json_real(json, NULL, corner->shift_ns, 0);
		json_close_array(json);
	}
	json_close_array(json);
}

void describe_device_json(struct json *json, const struct device *device,
			  const struct device_clock *clock)
{
	const struct correction *correction = &clock->correction;
	struct window error = correction->worst_error;

	json_text(json, "pid", device->process->pid);
	json_real(json, "uncertainty_ns", ceil(error_size_ns(error)), 0);
	json_real(json, "steady_uncertainty_ns", ceil(error_size_ns(correction->steady_error)), 0);
	json_real(json, "late_by_at_most_ns", ceil(-error.least_ns), 0);
	json_real(json, "early_by_at_most_ns", ceil(error.most_ns), 0);
	json_uint(json, "pieces", correction->pieces);
	json_uint(json, "jumps", correction->jumps);
	describe_corners_json(json, correction);
}

/* An event that is sought by one of its ends. */
struct sought {
	int64_t ns;
	bool by_end, on_device;
	char text[DESCRIPTION_SIZE];
};

struct search {
	const char *pid;
	struct sought events[4];
};

static int match_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	const struct byte_buffer *fields = event->fields, *name = &fields[TRACE_NAME];
	struct search *search = context;
	bool on_device = byte_buffer_is(&fields[TRACE_PID], search->pid);
	int64_t start_ns, end_ns;
	bool has_dur;

	if (trace_event_phase(event) != 'X' || name->length == 0 ||
	    trace_event_times(event, &start_ns, &end_ns, &has_dur))
		return 0;
	for (struct sought *sought = search->events; sought < search->events + 4; sought++) {
		if (sought->on_device == on_device &&
		    sought->ns == (sought->by_end ? end_ns : start_ns))
			SET_TEXT(sought->text, " '%.*s' (line %" PRIu64 ")",
				 (int)MIN(name->length, NAME_BYTES_SHOWN), name->bytes,
				 trace_reader_line(reader));
	}
	return 0;
}

void report_conflict(struct trace_source *source, const struct device *device,
		     const struct device_clock *clock, bool is_error)
{
	const struct work *early = &clock->early;
	const struct deadline *late = &clock->late;
	struct search search = { device->process->pid,
				 { { .ns = early->start_ns, .on_device = true },
				   { .ns = early->caused_ns },
				   { .ns = late->work_end_ns, .by_end = true, .on_device = true },
				   { .ns = late->returned_ns, .by_end = true } } };
	const struct trace_visitor visitor = { .on_event = match_event, .context = &search };
	struct trace_summary summary;
	char text[8 * DESCRIPTION_SIZE];

	trace_source_read(source, &visitor, &summary);
	SET_TEXT(
		text,
		"%s: no correction fits %s: the work%s starts at ts %s and its launch%s at %s, "
		"which needs a shift of at least %+.3f us; but the work%s ends at %s and the wait%s "
		"for it at %s, which allows at most %+.3f us",
		source->name, describe_device(device).text, search.events[0].text,
		TRACE_TIME(early->start_ns), search.events[1].text, TRACE_TIME(early->caused_ns),
		(double)(early->caused_ns - early->start_ns) / NS_PER_US, search.events[2].text,
		TRACE_TIME(late->work_end_ns), search.events[3].text, TRACE_TIME(late->returned_ns),
		(double)(late->returned_ns - late->work_end_ns) / NS_PER_US);
	if (is_error)
		report_error("%s", text);
	else
		report_warning("%s", text);
}
