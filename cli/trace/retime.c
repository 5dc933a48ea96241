/*
 * `timesync trace retime`. What an event needs may come after it: baseTimeNanoseconds, or the span
 * that a flow belongs to. So a first pass parses and notes the places to change in a scratch file,
 * and a second copies the trace around them.
 */
#include "event_selection.h"
#include "cli/trace/io/microseconds.h"
#include "cli/trace/io/rewriter.h"
#include "cli/trace/io/source.h"
#include "cli/trace/io/spool.h"
#include "cli/trace/msprof/msprof.h"
#include "trace.h"
#include "cli/commands.h"

#define MAX_NUMBER_BYTES UINT8_MAX
#define DECADE_US (3650 * 86400e6)
#define NO_BASE INT64_MIN

struct edit {
	struct trace_choice choice;
	uint64_t ts_offset, dur_offset;
	struct decimal ts, dur;
	uint64_t position; /* on its track */
	uint32_t line;
	uint8_t ts_length;
	uint8_t dur_length; /* 0 if there is no dur to convert */
	bool is_stamp; /* else @ts is not set */
	bool begins_track;
};

struct retime {
	struct trace_source source;
	struct trace_selection selection;
	struct trace_summary summary;
	const struct stamp_options *stamp;
	int64_t base_ns; /* from which the host's events count */
	struct spool edits;
	struct trace_table seen_tracks;
	struct byte_buffer key;
	bool saw_bad_value;
};

static const char host_time_hint[] =
	"ticks are whole numbers; for a time give its --unit, and if this event already holds host time, do not select it";

static const char *read_stamp(const struct retime *retime, const struct byte_buffer *field,
			      uint64_t offset, struct decimal *out)
{
	const char *problem;

	if (offset == 0 || field->length > MAX_NUMBER_BYTES)
		return "write a stamp as plain digits";
	problem = stamp_parse(retime->stamp, field->bytes, field->length, '.', out);
	return problem && retime->stamp->unit <= TIMESYNC_UNIT_TICKS ? host_time_hint : problem;
}

/* A trace may be grouped by thread, so a new one need not follow the event before it. */
static bool begins_track(struct retime *retime, const struct trace_event *event)
{
	const size_t count = retime->seen_tracks.count;

	retime->key.length = 0;
	trace_key_add(&retime->key, event, TRACE_PID);
	trace_key_add(&retime->key, event, TRACE_TID);
	trace_table_get(&retime->seen_tracks, retime->key.bytes, retime->key.length);
	return retime->seen_tracks.count > count;
}

static int note_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	const struct byte_buffer *ts = &event->fields[TRACE_TS], *dur = &event->fields[TRACE_DUR];
	const struct byte_buffer *bad = ts;
	struct retime *retime = context;
	struct edit edit = { .choice = trace_selection_choose(&retime->selection, event) };
	const char *problem;

	if (!edit.choice.device && !edit.choice.track)
		return 0;
	edit.line = (uint32_t)trace_reader_line(reader);
	edit.ts_offset = event->ts_offset;
	edit.ts_length = (uint8_t)ts->length;
	problem = read_stamp(retime, ts, edit.ts_offset, &edit.ts);
	edit.is_stamp = !problem;
	edit.begins_track = edit.choice.device &&
			    edit.choice.device->converter.stamps.method == STAMPS_AS_ROWS &&
			    begins_track(retime, event);
	if (edit.choice.track) {
		edit.position = trace_selection_position(ts);
	} else if (!problem && dur->length && !byte_buffer_is(dur, "-1")) {
		/* Tracers write -1 for a span that never ended. */
		edit.dur_offset = event->dur_offset;
		edit.dur_length = (uint8_t)dur->length;
		problem = read_stamp(retime, bad = dur, edit.dur_offset, &edit.dur);
	}
	if (!problem || edit.choice.track) {
		*(struct edit *)spool_add(&retime->edits) = edit;
		return 0;
	}
	report_bad_value(retime->source.name, edit.line, bad->bytes, bad->length, problem);
	retime->saw_bad_value = true;
	return 0;
}

static int first_pass(struct retime *retime)
{
	struct trace_visitor visitor = { .on_event = note_event,
					 .context = retime,
					 .stops_at_mark = true };

	if (trace_source_read(&retime->source, &visitor, &retime->summary))
		return EXIT_FAILURE;
	if (retime->summary.is_retimed)
		return report_error("%s has been retimed already; start from the original trace",
				    retime->source.name);
	if (retime->base_ns == NO_BASE)
		retime->base_ns = retime->summary.base_ns;
	return trace_selection_check_used(&retime->selection, retime->source.name);
}

/* Host events that count from the start of a capture lie as far from ours as that does from 1970.
 */
static const char *check_against_host_events(const struct retime *retime, int64_t ns)
{
	const struct trace_range *host = &retime->selection.host_range;
	double us = (double)ns / NS_PER_US;

	if (host->seen &&
	    (us < (double)host->first - DECADE_US || us > (double)host->last + DECADE_US))
		return "it would lie over ten years from the trace's other events; give --base TIME if those count from the start of the capture, or check --clock and what is selected";
	return NULL;
}

/* Returns NULL, or why there is no time. @edit is left with no device if it is in host time. */
static const char *convert_edit(struct retime *retime, struct edit *edit, int64_t *start_ns,
				int64_t *length_ns)
{
	struct converter *converter;
	struct timesync_time start;
	int r;

	if (edit->choice.track && !trace_selection_resolve(&edit->choice, edit->position))
		return "it lies among both host and device spans on its track; select by --pid, or give the device its own tid";
	if (!edit->choice.device)
		return NULL;
	if (!edit->is_stamp)
		return host_time_hint;
	converter = &edit->choice.device->converter;
	converter->stamps.begins_track = edit->begins_track;
	r = converter_convert(converter, edit->ts, NULL, &start);
	if (r < 0)
		return converter_strerror(converter, edit->ts, r);
	*start_ns = start.ns - retime->base_ns;
	r = edit->dur.digits ? stamps_convert_length(&converter->stamps, edit->dur, length_ns) : 0;
	if (r < 0)
		return "its dur ends where no history of that epoch covers it; see 'timesync history'";
	return check_against_host_events(retime, *start_ns);
}

/* As it was written, but for a base other than ten. */
static void report_stamp(const struct retime *retime, const struct edit *edit, const char *problem)
{
	char digits[FORMAT_SIZE], text[2 * FORMAT_SIZE];
	int length = (int)(format_uint(digits, edit->ts.digits) - digits),
	    whole = length + edit->ts.exponent;
	const char *sign = edit->ts.is_negative ? "-" : "";

	if (!edit->ts.exponent)
		SET_TEXT(text, "%s%.*s", sign, length, digits);
	else if (whole > 0 && whole < length)
		SET_TEXT(text, "%s%.*s.%.*s", sign, whole, digits, length - whole, digits + whole);
	else
		SET_TEXT(text, "%s%.*se%d", sign, length, digits, edit->ts.exponent);
	report_bad_value(retime->source.name, edit->line, text, strlen(text), problem);
}

static int replace_number(struct rewriter *rewriter, uint64_t offset, size_t length, int64_t ns)
{
	if (rewriter_to(rewriter, offset, length))
		return EXIT_FAILURE;
	output_advance(rewriter->output,
		       trace_time_format(output_reserve(rewriter->output, TRACE_TIME_SIZE), ns));
	return 0;
}

/* After a bad value it writes nothing, and only looks for more. */
static int apply_edit(struct retime *retime, struct rewriter *rewriter, struct edit *edit)
{
	int64_t start_ns = 0, length_ns = 0;
	const char *problem = convert_edit(retime, edit, &start_ns, &length_ns);
	bool dur_first = edit->dur_length && edit->dur_offset < edit->ts_offset;

	if (problem) {
		report_stamp(retime, edit, problem);
		retime->saw_bad_value = true;
	}
	if (retime->saw_bad_value || !edit->choice.device)
		return 0;
	if (dur_first && replace_number(rewriter, edit->dur_offset, edit->dur_length, length_ns))
		return EXIT_FAILURE;
	if (replace_number(rewriter, edit->ts_offset, edit->ts_length, start_ns))
		return EXIT_FAILURE;
	if (edit->dur_length && !dur_first)
		return replace_number(rewriter, edit->dur_offset, edit->dur_length, length_ns);
	return 0;
}

static int insert(struct rewriter *rewriter, uint64_t offset, const char *text)
{
	if (rewriter_to(rewriter, offset, 0))
		return EXIT_FAILURE;
	output_text(rewriter->output, text);
	return 0;
}

static int second_pass(struct retime *retime, struct rewriter *rewriter)
{
	static const char mark_key[] = "\"" TRACE_MARK "\": true,";
	static const char mark_event[] = ",\n{\"ph\": \"M\", \"name\": \"" TRACE_MARK
					 "\", \"pid\": 0, \"tid\": 0, \"args\": {}}";
	const struct trace_summary *summary = &retime->summary;

	if (!summary->is_array && !retime->saw_bad_value &&
	    insert(rewriter, summary->body_offset, mark_key))
		return EXIT_FAILURE;
	for (size_t i = 0; i < retime->edits.count; i++) {
		struct edit edit = *(const struct edit *)spool_get(&retime->edits, i);

		if (apply_edit(retime, rewriter, &edit))
			return EXIT_FAILURE;
	}
	if (retime->saw_bad_value)
		return report_error("%s is not retimed, since ticks would pass for times in it",
				    retime->source.name);
	if (summary->is_array && insert(rewriter, summary->events_end_offset, mark_event))
		return EXIT_FAILURE;
	return rewriter_to(rewriter, summary->size, 0);
}

static int run(struct retime *retime, struct output *output)
{
	struct rewriter rewriter = { .output = output };
	int status = first_pass(retime);

	if (status == 0)
		status = trace_source_reopen(&retime->source, &rewriter.input);
	/* A pipe may have brought ticks from after the settle. */
	for (size_t i = 0; status == 0 && retime->source.copy && i < retime->selection.device_count;
	     i++)
		converter_settle(&retime->selection.devices[i].converter);
	if (status == 0)
		status = second_pass(retime, &rewriter);
	input_close(rewriter.input);
	spool_clear(&retime->edits);
	trace_source_close(&retime->source);
	return status;
}

int trace_retime_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace retime --pid PID|--category NAME|--msprof PROF_DIR [OPTION]... TRACE",
		"Convert the events of a Chrome trace whose ts and dur are device ticks to microseconds\n"
		"of host time, and copy everything else exactly. Repeat --pid and --category as needed.",
		1, 1
	};
	static struct option_list pids, categories;
	static struct msprof_options msprof;
	struct converter options = CONVERTER_DEFAULTS;
	struct retime retime = { .stamp = &options.stamp,
				 .base_ns = NO_BASE,
				 .edits.item_size = sizeof(struct edit) };
	const char *output_path = NULL;
	const struct option_spec specs[] = {
		{ "pid", "PID[=DEVICE]", "The events of this pid are in ticks", option_list,
		  &pids },
		{ "category", "NAME[=DEVICE]",
		  "The events of this category are, and their flow ends", option_list,
		  &categories },
		{ "base", "TIME", "The other events count from TIME, so the result does too",
		  option_time, &retime.base_ns },
		MSPROF_OPTIONS(&msprof),
		OUTPUT_OPTION(&output_path),
		CONVERTER_OPTIONS(&options),
		{ 0 },
	};
	char **operands = options_parse(argc, argv, &usage, specs);
	struct output output;
	int status;

	retime.source.path = operands[0];
	if (msprof.folder || msprof.counters.count)
		return msprof_retime(&msprof, &options,
				     pids.count || categories.count || retime.base_ns != NO_BASE,
				     operands[0], output_path);
	if (pids.count + categories.count == 0)
		return report_usage(
			"say which events are in ticks, with --pid or --category; most profilers' traces already hold host time");
	status = trace_selection_open(&retime.selection, &options, &pids, &categories);
	if (status == 0)
		status = output_open(&output, output_path);
	if (status == 0)
		status = output_close(&output, run(&retime, &output));
	trace_selection_close(&retime.selection);
	trace_table_clear(&retime.seen_tracks);
	free(retime.key.bytes);
	return status;
}
