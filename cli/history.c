/* `timesync history`: a device's resyncs, with the event counts that were sampled beside them. */
#include <errno.h>
#include <inttypes.h>

#include "commands.h"
#include "cli/data/knots.h"
#include "cli/io/format.h"
#include "lib/base/text.h"

#define TERMINAL_LIMIT 20

struct history {
	struct data_source data_source;
	struct timesync_device *device;
	struct timesync_device_info info;
	struct time_range range;
	uint64_t limit;
	bool as_json;
	struct output output;
	struct json json;
	struct knot_walk walk;
	/* Event samples, read a block ahead of the knots. */
	bool events_ended;
	size_t next_sample, sample_count;
	struct timesync_event_sample samples[64];
};

/* Positions must rise from call to call. NULL if that knot has no event counts. */
static const struct timesync_event_sample *find_events(struct history *history, uint64_t position)
{
	while (!history->events_ended) {
		uint64_t from = position;
		int r;

		for (; history->next_sample < history->sample_count; history->next_sample++) {
			const struct timesync_event_sample *sample =
				&history->samples[history->next_sample];

			if (sample->position >= position)
				return sample->position == position ? sample : NULL;
		}
		history->next_sample = history->sample_count = 0;
		r = timesync_read_events(history->device, &from, history->samples,
					 ARRAY_SIZE(history->samples), &history->sample_count);
		if (r < 0 && r != -ENOTSUP)
			report_warning("event counts are left out: %s",
				       data_source_strerror(&history->data_source, r));
		history->events_ended = history->sample_count == 0;
	}
	return NULL;
}

static void print_json_knot(struct history *history, const struct timesync_dev_time_info *knot,
			    const struct timesync_event_sample *sample)
{
	struct json *json = &history->json;

	json_open_object(json, NULL);
	knot_to_json(json, knot, &history->info);
	if (sample) {
		json_open_object(json, "events");
		for (size_t i = 0; i < MIN(sample->count, TIMESYNC_MAX_EVENTS); i++)
			json_uint(json, sample->events[i].name, sample->events[i].value);
		json_close_object(json);
	}
	json_close_object(json);
}

static void print_text_knot(struct history *history, const struct timesync_dev_time_info *knot,
			    const struct timesync_event_sample *sample)
{
	struct output *output = &history->output;
	struct formatted time = formatted_iso(knot->start_realtime_ns);

	/* A log on another clock has no dates. */
	if (history->info.missing_clocks >> CLOCK_REALTIME & 1)
		SET_TEXT(time.text, "%" PRId64 ".%09" PRId64 " s",
			 knot->start_realtime_ns / NS_PER_S, knot->start_realtime_ns % NS_PER_S);
	output_printf(output, "%-30s %5" PRIu32 " %20" PRIu64 " %16.3f %+10.3f %9s %9s%s%s%s",
		      time.text, knot->epoch, knot_counter(knot, &history->info),
		      knot->frequency_hz, knot_drift_ppm(knot, &history->info),
		      DURATION(knot_bound_ns(knot)), DURATION(knot->bracket_ns),
		      knot->flags & TIMESYNC_KNOT_WARMING_UP ? " warming-up" : "",
		      knot->flags & TIMESYNC_KNOT_VOID ? " void" : "",
		      knot->flags & TIMESYNC_KNOT_AFTER_LOSS ? " after-loss" : "");
	if (knot->host_step_ns)
		output_printf(output, " host-step=%+.9fs", (double)knot->host_step_ns / 1e9);
	for (size_t i = 0; sample && i < MIN(sample->count, TIMESYNC_MAX_EVENTS); i++)
		output_printf(output, " %s=%" PRIu64, TEXT_SAFE(sample->events[i].name),
			      sample->events[i].value);
	output_text(output, "\n");
}

/* Rate and width belong to the epoch. */
static void follow_epoch(struct history *history, uint32_t epoch)
{
	struct timesync_epoch_info info;

	if (epoch == history->info.epoch ||
	    timesync_describe_epoch(history->device, epoch, &info) < 0)
		return;
	history->info.epoch = epoch;
	history->info.nominal_hz = info.nominal_hz;
	history->info.bits = info.bits;
}

/* Returns how many it printed. */
static uint64_t print_knots(struct history *history)
{
	const struct timesync_dev_time_info *knot;
	uint64_t printed = 0;

	/* Only agents count events, and asking a daemon that is down takes seconds. */
	history->events_ended = strcmp(history->info.driver, "agent") != 0;

	history->info.epoch = 0;
	knots_start(&history->walk, &history->data_source, history->device, history->range,
		    history->range.from_ns == INT64_MIN ? history->limit : 0);
	while (!history->output.failed && (knot = knots_next(&history->walk))) {
		const struct timesync_event_sample *sample = find_events(history, knot->position);

		follow_epoch(history, knot->epoch);
		if (history->as_json)
			print_json_knot(history, knot, sample);
		else
			print_text_knot(history, knot, sample);
		if (++printed == history->limit)
			break;
	}
	return printed;
}

static void print_json(struct history *history)
{
	struct json *json = &history->json;

	json_start(json, &history->output, true);
	json_open_object(json, NULL);
	json_text(json, "device", history->info.name);
	json_real(json, "nominal_hz", history->info.nominal_hz, 3);
	json_open_array(json, "knots");
	print_knots(history);
	json_close_array(json);
	json_close_object(json);
}

static void print_text(struct history *history)
{
	struct output *output = &history->output;
	bool shorten =
		output->is_terminal && !history->limit && history->range.from_ns == INT64_MIN;

	if (shorten)
		history->limit = TERMINAL_LIMIT;
	output_printf(output, "%-30s %5s %20s %16s %10s %9s %9s %s\n", "TIME", "EPOCH", "COUNTER",
		      "RATE_HZ", "DRIFT_PPM", "BOUND", "BRACKET", "NOTES");
	if (print_knots(history) == TERMINAL_LIMIT && shorten)
		output_text(
			output,
			"These are the newest; for more, give --from or --limit, or use a pipe.\n");
}

int history_main(int argc, char **argv)
{
	static const struct usage usage = {
		"history [OPTION]... [DEVICE]",
		"List a device's resyncs, oldest first: time, counter, measured rate, drift from the\n"
		"nominal rate, bound, narrowest read bracket, and any hardware event counts.",
		0, 1
	};
	struct history history = { .range = ALL_TIME };
	const char *name = NULL, *path = NULL;
	const struct option_spec specs[] = {
		DEVICE_OPTION(&name),
		DATA_SOURCE_OPTIONS(&history.data_source),
		RANGE_OPTIONS(&history.range),
		{ "limit", "N", "Only the newest N; with --from, the first N", option_count,
		  &history.limit },
		JSON_OPTION(&history.as_json),
		OUTPUT_OPTION(&path),
		{ 0 },
	};
	const char *operand = options_parse(argc, argv, &usage, specs)[0];
	int status;

	if (name && operand)
		return report_usage("name one device, not '%s' and '%s'", name, operand);
	name = operand ? operand : name;
	status = range_check(&history.range);
	if (status == 0)
		status = data_source_open(&history.data_source);
	if (status == 0)
		status = data_source_get_device(&history.data_source, name, &history.device,
						&history.info);
	if (status == 0)
		status = output_open(&history.output, path);
	if (status == 0) {
		if (history.as_json)
			print_json(&history);
		else
			print_text(&history);
		status = output_close(&history.output, history.walk.status);
	}
	data_source_close(&history.data_source);
	return status;
}
