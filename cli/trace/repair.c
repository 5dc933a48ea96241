/* `timesync trace repair`: moves each device's events to where the trace's causality puts them. */
#include <inttypes.h>

#include "trace.h"
#include "cli/commands.h"
#include "cli/trace/clock/describe.h"
#include "cli/trace/clock/time_edits.h"
#include "lib/base/text.h"

/* An error whose sides differ by this factor is given as two. */
#define LOPSIDED 10

struct repair {
	struct trace_source source;
	struct evidence evidence;
	struct device_clock *clocks; /* by the device's index, as are the counts */
	uint64_t *moved_events;
	size_t moved_devices;
};

static int correct_event(void *context, const struct time_place *place, int64_t *start_ns,
			 int64_t *end_ns)
{
	struct repair *repair = context;
	const struct device *device = evidence_place_device(&repair->evidence, place);

	if (device && place->ns && repair->clocks[device->index].correction.pieces) {
		device_clock_correct(&repair->clocks[device->index], place->track, start_ns,
				     end_ns);
		repair->moved_events[device->index]++;
	}
	return 0;
}

static bool was_checked(const struct device_clock *clock)
{
	return clock->verdict.launches || clock->verdict.waits;
}

static void write_record(void *context, struct json *json)
{
	const struct repair *repair = context;

	json_open_array(json, "devices");
	LIST_EACH(device, &repair->evidence.devices) {
		if (!was_checked(&repair->clocks[(*device)->index]))
			continue;
		json_open_object(json, NULL);
		describe_device_json(json, *device, &repair->clocks[(*device)->index]);
		json_close_object(json);
	}
	json_close_array(json);
}

static void print_side(const char *side, double steady_ns, double worst_ns)
{
	if (isinf(worst_ns))
		fprintf(stderr, "  Nothing in the trace shows how %s they may still be.\n", side);
	else
		fprintf(stderr, "  If they are still %s it is %s, or %s if the clock jumped.\n",
			side, describe_error((struct window){ 0, steady_ns }).text,
			describe_error((struct window){ 0, worst_ns }).text);
}

static void print_error(const struct correction *correction)
{
	struct window steady = correction->steady_error, worst = correction->worst_error;

	if (lesser(-steady.least_ns, steady.most_ns) > error_size_ns(steady) / LOPSIDED) {
		fprintf(stderr, "  They are %s of the truth, or %s %s.\n",
			describe_error(steady).text, describe_error(worst).text,
			correction->jumps ? "beside a jump" : "if the clock jumped unseen");
	} else {
		print_side("late", -steady.least_ns, -worst.least_ns);
		print_side("early", steady.most_ns, worst.most_ns);
	}
}

/* On standard error, since the trace may be on standard output. */
static void print_outcome(const struct repair *repair)
{
	bool any_checked = false;

	LIST_EACH(item, &repair->evidence.devices) {
		const struct device_clock *clock = &repair->clocks[(*item)->index];
		struct description name = describe_device(*item);

		any_checked |= was_checked(clock);
		if (clock->correction.pieces) {
			fprintf(stderr, "%s: moved %" PRIu64 " events %s.\n", TEXT_SAFE(name.text),
				repair->moved_events[(*item)->index],
				describe_move(&clock->correction).text);
			print_error(&clock->correction);
		} else if (was_checked(clock)) {
			fprintf(stderr, "%s: sound, and left as it is.\n", TEXT_SAFE(name.text));
		}
	}
	if (!any_checked)
		report_warning("%s ties no device's work to its host, so it was copied as it is",
			       repair->source.name);
}

static int fit_devices(struct repair *repair)
{
	const struct evidence *evidence = &repair->evidence;
	uint64_t unmendable = evidence->flows.beyond_repair + evidence->flows.clamped;
	int status = 0;

	repair->clocks = must_resize(NULL, evidence->devices.count, sizeof(*repair->clocks));
	repair->moved_events = must_resize(NULL, evidence->devices.count, sizeof(uint64_t));
	LIST_EACH(device, &evidence->devices) {
		struct device_clock *clock = &repair->clocks[(*device)->index];

		device_clock_fit(clock, *device);
		repair->moved_events[(*device)->index] = 0;
		repair->moved_devices += clock->correction.pieces > 0;
		if (clock->has_conflict) {
			report_conflict(&repair->source, *device, clock, true);
			status = EXIT_FAILURE;
		}
	}
	if (status || unmendable == 0)
		return status;
	if (repair->moved_devices == 0)
		return report_error(
			"%s has %" PRIu64
			" faulty flows that no shift of a device would mend; see 'timesync trace check'",
			repair->source.name, unmendable);
	report_warning("%" PRIu64 " faulty flows show no device's shift, and may remain",
		       unmendable);
	return 0;
}

static int run(struct repair *repair, struct output *output)
{
	struct time_edits edits = { correct_event, NULL, write_record, repair };

	if (evidence_read(&repair->evidence, &repair->source) || repair->evidence.bad_times ||
	    fit_devices(repair))
		return EXIT_FAILURE;
	edits.mark = repair->moved_devices ? TRACE_REPAIR_MARK : NULL;
	return time_edits_write(&edits, &repair->evidence, &repair->source, output);
}

int trace_repair_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace repair [--output FILE] TRACE",
		"Move each device's events in a profiler's trace so that work starts after its launch and\n"
		"ends before the wait for it returns. Every other byte is copied. It needs no daemon.",
		1, 1
	};
	const char *output_path = NULL;
	const struct option_spec specs[] = { OUTPUT_OPTION(&output_path), { 0 } };
	struct repair repair = { .source.path = options_parse(argc, argv, &usage, specs)[0],
				 .evidence.places_kept = PLACES_NOT_OF_HOST };
	struct output output;
	int status = output_open(&output, output_path);

	if (status == 0)
		status = output_close(&output, run(&repair, &output));
	if (status == 0)
		print_outcome(&repair);
	for (size_t i = 0; repair.clocks && i < repair.evidence.devices.count; i++)
		device_clock_clear(&repair.clocks[i]);
	free(repair.clocks);
	free(repair.moved_events);
	evidence_release(&repair.evidence);
	trace_source_close(&repair.source);
	return status;
}
