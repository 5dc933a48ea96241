#include "check_report.h"

#include <inttypes.h>

#include "cli/trace/clock/describe.h"
#include "cli/trace/io/microseconds.h"
#include "lib/base/text.h"

static void write_json_counts(struct json *json, const struct flow_category *category)
{
	json_uint(json, "flows", category->flows);
	json_uint(json, "backward_flows", category->backward_flows);
	json_int(json, "worst_ns", category->worst_ns);
}

static void write_json_shift(struct json *json, const char *key, int64_t ns)
{
	if (ns == UNKNOWN_EARLY || ns == UNKNOWN_LATE)
		json_null(json, key);
	else
		json_int(json, key, ns);
}

static void write_json_device(struct json *json, const struct device_row *row)
{
	const struct verdict *verdict = &row->verdict;

	json_open_object(json, NULL);
	json_text(json, "pid", row->device->process->pid);
	json_text(json, "name", row->device->process->name);
	json_text(json, "labels", row->device->process->labels);
	json_uint(json, "launches", verdict->launches);
	json_uint(json, "early_launches", verdict->early_launches);
	json_uint(json, "unchecked", row->device->works.count - verdict->launches);
	json_uint(json, "waits", verdict->waits);
	json_uint(json, "late_waits", verdict->late_waits);
	write_json_shift(json, "least_shift_ns", verdict->least_shift_ns);
	write_json_shift(json, "most_shift_ns", verdict->most_shift_ns);
	json_bool(json, "steady", verdict->fits_line);
	json_real(json, "least_drift_ppm", verdict->fits_line ? verdict->least_drift / PPM : NAN,
		  3);
	json_real(json, "most_drift_ppm", verdict->fits_line ? verdict->most_drift / PPM : NAN, 3);
	json_close_object(json);
}

static void write_json_lists(struct json *json, const struct findings *findings)
{
	json_open_array(json, "devices");
	LIST_EACH(row, &findings->devices)
		write_json_device(json, row);
	json_close_array(json);
	json_open_array(json, "categories");
	LIST_EACH(row, &findings->categories) {
		json_open_object(json, NULL);
		json_text(json, "name", row->name);
		write_json_counts(json, row->category);
		if (row->category->backward_flows) {
			json_text(json, "worst_id", row->category->worst_id);
			json_uint(json, "worst_line", row->category->worst_line);
		}
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "shifts");
	LIST_EACH(row, &findings->shifts) {
		json_open_object(json, NULL);
		json_text(json, "pid", row->process->pid);
		json_int(json, "shift_ns", row->process->early_ns);
		json_bool(json, "harmless", row->is_harmless);
		json_close_object(json);
	}
	json_close_array(json);
}

void check_report_json(struct output *output, const struct findings *findings)
{
	static const char *const verdicts[] = {
		[SOUND] = "sound", [FAULTY] = "faulty", [UNCHECKED] = "unchecked"
	};
	const struct evidence *evidence = &findings->evidence;
	struct json json;

	json_start(&json, output, true);
	json_open_object(&json, NULL);
	json_text(&json, "verdict", verdicts[findings->outcome]);
	json_uint(&json, "events", evidence->summary.event_count);
	write_json_counts(&json, &findings->total);
	json_uint(&json, "unmatched_flows", evidence->flows.unmatched);
	json_uint(&json, "zero_length_flows", evidence->flows.lengthless);
	json_uint(&json, "untimed_flows", evidence->flows.untimed);
	json_uint(&json, "untimed_work", evidence->untimed_works);
	json_bool(&json, "retimed", evidence->summary.is_retimed);
	write_json_lists(&json, findings);
	json_close_object(&json);
}

static void write_window(struct output *output, const struct verdict *verdict)
{
	double least_us = (double)verdict->least_shift_ns / NS_PER_US;
	double most_us = (double)verdict->most_shift_ns / NS_PER_US;

	if (!verdict->waits)
		output_printf(output, "  A shift of %+.3f us or more fits; no wait limits it.\n",
			      least_us);
	else if (!verdict->launches)
		output_printf(output, "  A shift of %+.3f us or less fits.\n", most_us);
	else if (least_us <= most_us)
		output_printf(output, "  A shift of %+.3f to %+.3f us fits.\n", least_us, most_us);
	else
		output_printf(
			output,
			"  No single offset fits: launches need %+.3f us, and waits allow %+.3f us.\n",
			least_us, most_us);
	if (!verdict->fits_line)
		output_text(output, "  No steady drift fits either.\n");
	else if (!isinf(verdict->least_drift) && !isinf(verdict->most_drift))
		output_printf(output, "  A shift that grows by %+.1f to %+.1f ppm fits.\n",
			      verdict->least_drift / PPM, verdict->most_drift / PPM);
	else if (!isinf(verdict->least_drift) || !isinf(verdict->most_drift))
		output_printf(
			output, "  A shift that grows by %+.1f ppm or %s fits.\n",
			(isinf(verdict->most_drift) ? verdict->least_drift : verdict->most_drift) /
				PPM,
			isinf(verdict->most_drift) ? "more" : "less");
}

static void end_count(struct output *output, uint64_t faults, int64_t worst_ns)
{
	if (faults)
		output_printf(output, ", by up to %s us", TRACE_TIME(worst_ns));
	output_text(output, ".\n");
}

static void write_device(struct output *output, const struct device_row *row)
{
	const struct verdict *verdict = &row->verdict;
	size_t unchecked = row->device->works.count - verdict->launches;

	output_printf(output, "\n%s\n  %" PRIu64 " of %" PRIu64 " events start before their launch",
		      TEXT_SAFE(describe_device(row->device).text), verdict->early_launches,
		      verdict->launches);
	end_count(output, verdict->early_launches, verdict->worst_early_ns);
	if (verdict->waits) {
		output_printf(output,
			      "  %" PRIu64 " of %" PRIu64 " waits return before their work ends",
			      verdict->late_waits, verdict->waits);
		end_count(output, verdict->late_waits, verdict->worst_late_ns);
	}
	if (unchecked)
		output_printf(output, "  Events whose launch is not in the trace: %zu.\n",
			      unchecked);
	if (verdict->launches || verdict->waits)
		write_window(output, verdict);
}

static void write_flow_table(struct output *output, const struct findings *findings)
{
	int width = (int)strlen("CATEGORY");

	LIST_EACH(row, &findings->categories)
		width = MAX(width, (int)strnlen(TEXT_SAFE(row->name), 40));
	output_printf(output, "\n%" PRIu64 " of %" PRIu64 " flows end before they start.\n",
		      findings->total.backward_flows, findings->total.flows);
	output_printf(output, "%-*s  %9s  %9s  WORST\n", width, "CATEGORY", "FLOWS", "BACKWARD");
	LIST_EACH(row, &findings->categories) {
		const struct flow_category *category = row->category;

		output_printf(output, "%-*s  %9" PRIu64 "  %9" PRIu64, width,
			      *row->name ? TEXT_SAFE(row->name) : "(none)", category->flows,
			      category->backward_flows);
		if (category->backward_flows)
			output_printf(output, "  %s us (id %s, line %" PRIu64 ")",
				      TRACE_TIME(category->worst_ns), TEXT_SAFE(category->worst_id),
				      category->worst_line);
		output_text(output, "\n");
	}
}

static void write_count(struct output *output, uint64_t count, const char *what)
{
	if (count)
		output_printf(output, "%s: %" PRIu64 ".\n", what, count);
}

static void write_notes(struct output *output, const struct findings *findings)
{
	const struct evidence *evidence = &findings->evidence;

	write_count(output, evidence->flows.unmatched, "Flows with one end only");
	write_count(output, evidence->flows.untimed, "Flows that end at no time (ts 0)");
	write_count(output, evidence->untimed_works, "Device events with no time (ts 0)");
	write_count(
		output, evidence->flows.lengthless,
		"Flows of length 0 between pids, which may be backward ones that the profiler cut");
	LIST_EACH(row, &findings->shifts) {
		if (row->process->device)
			continue;
		output_printf(output, "A shift of +%s us would mend those that end in pid %s%s.\n",
			      TRACE_TIME(row->process->early_ns), TEXT_SAFE(row->process->pid),
			      row->is_harmless ?
				      "" :
				      ",\nbut break some that start there: no single offset fits");
	}
}

void check_report_text(struct output *output, const struct findings *findings)
{
	bool has_faulty_device = false;

	LIST_EACH(row, &findings->devices)
		has_faulty_device |= verdict_is_faulty(&row->verdict);
	if (findings->outcome == UNCHECKED)
		output_printf(output,
			      "Nothing to check: no flow or ID orders any of the %" PRIu64
			      " events.\n",
			      findings->evidence.summary.event_count);
	else if (findings->outcome == SOUND)
		output_text(output, "Sound: nothing happens before its cause.\n");
	else
		output_printf(output, "Faulty: some events happen before their cause.%s\n",
			      has_faulty_device ? " Try 'timesync trace repair'." : "");
	LIST_EACH(row, &findings->devices)
		write_device(output, row);
	if (findings->total.flows)
		write_flow_table(output, findings);
	write_notes(output, findings);
}
