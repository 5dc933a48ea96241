/* `timesync trace check`: reports the flow arrows that end before they start. */
#include <inttypes.h>

#include "flows.h"
#include "cli/trace/io/microseconds.h"
#include "trace.h"
#include "cli/commands.h"
#include "cli/io/json.h"
#include "lib/base/text.h"

struct row {
	const char *name;
	const void *value;
};

struct findings {
	struct trace_summary summary;
	struct trace_flows flows;
	struct flow_category total;
	struct row *categories, *processes; /* as many as the tables have, by name */
};

static int compare_rows(const void *a, const void *b)
{
	return strverscmp(((const struct row *)a)->name, ((const struct row *)b)->name);
}

static struct row *sorted_rows(const struct trace_table *table)
{
	struct row *rows = must_resize(NULL, table->count, sizeof(*rows)), *row = rows;

	for (const void *value = NULL; (value = trace_table_next(table, value));)
		*row++ = (struct row){ trace_table_key(table, value, NULL), value };
	qsort(rows, table->count, sizeof(*rows), compare_rows);
	return rows;
}

static void sum_up(struct findings *findings)
{
	struct flow_category *total = &findings->total;

	findings->categories = sorted_rows(&findings->flows.categories);
	findings->processes = sorted_rows(&findings->flows.processes);
	for (size_t i = 0; i < findings->flows.categories.count; i++) {
		const struct flow_category *category = findings->categories[i].value;

		total->flows += category->flows;
		total->backward_flows += category->backward_flows;
		total->worst_ns = MAX(total->worst_ns, category->worst_ns);
	}
}

/* Whether the flows that leave a process still run forward once it is shifted. */
static bool shift_is_harmless(const struct flow_process *process)
{
	return !process->has_room || process->room_ns >= process->shift_ns;
}

static void write_json_counts(struct json *json, const struct flow_category *category)
{
	json_uint(json, "flows", category->flows);
	json_uint(json, "backward_flows", category->backward_flows);
	json_int(json, "worst_ns", category->worst_ns);
}

static void write_json_lists(struct json *json, const struct findings *findings)
{
	json_open_array(json, "categories");
	for (size_t i = 0; i < findings->flows.categories.count; i++) {
		const struct flow_category *category = findings->categories[i].value;

		json_open_object(json, NULL);
		json_text(json, "name", findings->categories[i].name);
		write_json_counts(json, category);
		if (category->backward_flows) {
			json_text(json, "worst_id", category->worst_id);
			json_uint(json, "worst_line", category->worst_line);
		}
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "shifts");
	for (size_t i = 0; i < findings->flows.processes.count; i++) {
		const struct flow_process *process = findings->processes[i].value;

		if (process->shift_ns == 0)
			continue;
		json_open_object(json, NULL);
		json_text(json, "pid", findings->processes[i].name);
		json_int(json, "shift_ns", process->shift_ns);
		json_bool(json, "harmless", shift_is_harmless(process));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_json(struct output *output, const struct findings *findings)
{
	struct json json;

	json_start(&json, output, true);
	json_open_object(&json, NULL);
	json_uint(&json, "events", findings->summary.event_count);
	write_json_counts(&json, &findings->total);
	json_uint(&json, "unmatched_flows", findings->flows.unmatched);
	json_bool(&json, "retimed", findings->summary.is_retimed);
	write_json_lists(&json, findings);
	json_close_object(&json);
	json_finish(&json);
}

/* Exactly, and in the trace's own unit. */
static const char *microseconds(char text[static TRACE_TIME_SIZE], int64_t ns)
{
	*trace_time_format(text, ns) = '\0';
	return text;
}

static void write_table(struct output *output, const struct findings *findings)
{
	size_t count = findings->flows.categories.count;
	int width = (int)strlen("CATEGORY");
	char worst[TRACE_TIME_SIZE];

	for (size_t i = 0; i < count; i++)
		width = MAX(width, (int)strnlen(TEXT_SAFE(findings->categories[i].name), 40));
	output_printf(output, "\n%-*s  %9s  %9s  WORST\n", width, "CATEGORY", "FLOWS", "BACKWARD");
	for (size_t i = 0; i < count; i++) {
		const struct flow_category *category = findings->categories[i].value;
		const char *name = findings->categories[i].name;

		output_printf(output, "%-*s  %9" PRIu64 "  %9" PRIu64, width,
			      *name ? TEXT_SAFE(name) : "(none)", category->flows,
			      category->backward_flows);
		if (category->backward_flows)
			output_printf(output, "  %s us (id %s, line %" PRIu64 ")",
				      microseconds(worst, category->worst_ns),
				      TEXT_SAFE(category->worst_id), category->worst_line);
		output_text(output, "\n");
	}
}

static void write_shifts(struct output *output, const struct findings *findings)
{
	char shift[TRACE_TIME_SIZE];

	output_text(output, "\n");
	for (size_t i = 0; i < findings->flows.processes.count; i++) {
		const struct flow_process *process = findings->processes[i].value;

		if (process->shift_ns == 0)
			continue;
		output_printf(output, "A shift of +%s us would mend those that end in pid %s%s.\n",
			      microseconds(shift, process->shift_ns),
			      TEXT_SAFE(findings->processes[i].name),
			      shift_is_harmless(process) ?
				      "" :
				      ",\nbut break some that start there: no single offset fits");
	}
}

static void write_text(struct output *output, const struct findings *findings)
{
	const struct flow_category *total = &findings->total;

	if (total->flows)
		output_printf(output, "%" PRIu64 " of %" PRIu64 " flows end before they start.\n",
			      total->backward_flows, total->flows);
	else
		output_printf(output,
			      "Nothing to check: no flow joins any of the %" PRIu64 " events.\n",
			      findings->summary.event_count);
	if (findings->flows.unmatched)
		output_printf(output, "Not checked, for lack of a second end: %" PRIu64 ".\n",
			      findings->flows.unmatched);
	if (total->flows)
		write_table(output, findings);
	if (total->backward_flows)
		write_shifts(output, findings);
}

static int write_findings(struct findings *findings, bool json)
{
	struct output output;

	if (output_open(&output, NULL))
		return EXIT_FAILURE;
	sum_up(findings);
	(json ? write_json : write_text)(&output, findings);
	free(findings->categories);
	free(findings->processes);
	return output_close(&output, findings->total.backward_flows ? EXIT_FAILURE : 0);
}

int trace_check_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace check [--json] FILE",
		"Count the flow arrows of a Chrome trace that end before they start, such as a device\n"
		"task before its launch. The exit status is 1 if there are any. It needs no daemon.",
		1, 1
	};
	bool json = false;
	const struct option_spec specs[] = { JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(argc, argv, &usage, specs);
	struct findings findings = { 0 };
	int status = trace_flows_read(operands[0], &findings.flows, &findings.summary);

	if (status == 0)
		status = write_findings(&findings, json);
	trace_flows_release(&findings.flows);
	return status;
}
