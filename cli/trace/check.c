/* `timesync trace check`: reports what in a trace happens before its cause. */
#include "check_report.h"
#include "trace.h"
#include "cli/commands.h"

#define EXIT_NOTHING_CHECKED 3

static int compare_categories(const void *a, const void *b)
{
	return strverscmp(((const struct category_row *)a)->name,
			  ((const struct category_row *)b)->name);
}

static void sum_up_flows(struct findings *findings)
{
	const struct trace_table *table = &findings->evidence.categories;
	struct flow_category *total = &findings->total;

	for (const struct flow_category *category = NULL;
	     (category = trace_table_next(table, category));) {
		if (category->flows == 0)
			continue;
		*LIST_ADD(&findings->categories) =
			(struct category_row){ trace_table_key(table, category, NULL), category };
		total->flows += category->flows;
		total->backward_flows += category->backward_flows;
		total->worst_ns = MAX(total->worst_ns, category->worst_ns);
	}
	LIST_SORT(&findings->categories, compare_categories);
}

static int compare_shifts(const void *a, const void *b)
{
	return strverscmp(((const struct shift_row *)a)->process->pid,
			  ((const struct shift_row *)b)->process->pid);
}

static void sum_up_processes(struct findings *findings)
{
	const struct evidence *evidence = &findings->evidence;
	struct verdict *verdicts = must_resize(NULL, evidence->devices.count, sizeof(*verdicts));

	LIST_EACH(device, &evidence->devices) {
		struct verdict verdict = verdicts[(*device)->index] = device_verdict(*device);

		if (verdict.launches || verdict.waits || (*device)->works.count)
			*LIST_ADD(&findings->devices) = (struct device_row){ *device, verdict };
	}
	LIST_EACH(item, &evidence->tracks.processes) {
		const struct process *process = *item;
		int64_t room_ns = process->room_ns;

		if (process->device)
			room_ns = MIN(room_ns, verdicts[process->device->index].most_shift_ns);
		if (process->early_ns)
			*LIST_ADD(&findings->shifts) =
				(struct shift_row){ process, room_ns >= process->early_ns };
	}
	LIST_SORT(&findings->shifts, compare_shifts);
	free(verdicts);
}

static enum outcome judge(const struct findings *findings)
{
	const struct flow_counts *flows = &findings->evidence.flows;
	/* An arrow of no length may be one that its producer has bent. */
	bool checked = findings->total.flows > flows->lengthless;
	bool faulty =
		findings->total.backward_flows || flows->clamped || findings->evidence.bad_times;

	LIST_EACH(row, &findings->devices) {
		checked |= row->verdict.launches + row->verdict.waits > flows->lengthless;
		faulty |= verdict_is_faulty(&row->verdict);
	}
	return faulty ? FAULTY : checked ? SOUND : UNCHECKED;
}

static int write_findings(struct findings *findings, bool json)
{
	static const int statuses[] = {
		[SOUND] = 0, [FAULTY] = EXIT_FAILURE, [UNCHECKED] = EXIT_NOTHING_CHECKED
	};
	struct output output;

	if (output_open(&output, NULL))
		return EXIT_FAILURE;
	sum_up_flows(findings);
	sum_up_processes(findings);
	findings->outcome = judge(findings);
	(json ? check_report_json : check_report_text)(&output, findings);
	free(findings->categories.items);
	free(findings->devices.items);
	free(findings->shifts.items);
	return output_close(&output, 0) ? EXIT_FAILURE : statuses[findings->outcome];
}

int trace_check_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace check [--json] FILE",
		"Find the work in a profiler's trace that starts before its launch or ends after the wait\n"
		"for it, and flow arrows that run backward. The exit status is 0 for a sound trace, 1 for\n"
		"a faulty or unreadable one, and 3 if nothing could be checked. It needs no daemon.",
		1, 1
	};
	bool json = false;
	const struct option_spec specs[] = { JSON_OPTION(&json), { 0 } };
	struct trace_source source = { .path = options_parse(argc, argv, &usage, specs)[0],
				       .is_read_once = true };
	struct findings findings = { 0 };
	int status = evidence_read(&findings.evidence, &source);

	if (status == 0)
		status = write_findings(&findings, json);
	evidence_release(&findings.evidence);
	return status;
}
