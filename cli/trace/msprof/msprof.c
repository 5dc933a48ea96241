#include "msprof.h"

#include <inttypes.h>

#include "counter.h"
#include "cli/trace/clock/time_edits.h"
#include "cli/trace/io/microseconds.h"
#include "lib/base/text.h"

#define NO_COUNTER SIZE_MAX

struct retiming {
	const struct msprof_options *options;
	struct data_source *data_source;
	struct trace_source source;
	struct evidence evidence;
	LIST(struct counter) counters;
	size_t *counter_of; /* by a process's index */
	enum exporter exporter;
};

static int get_counter(struct retiming *retiming, int number, size_t *index)
{
	struct counter *counter;

	for (*index = 0; *index < retiming->counters.count; ++*index) {
		if (retiming->counters.items[*index].number == number)
			return 0;
	}
	counter = LIST_ADD(&retiming->counters);
	*counter = (struct counter){ .number = number };
	return anchor_read(&counter->anchor, retiming->options->folder, number);
}

/* Older exports leave the number out of the label, and the oldest out of the pid too. */
static int device_number(const struct retiming *retiming, const struct process *process)
{
	const char *digits = process->labels ? strpbrk(process->labels, "0123456789") : NULL;
	int only;

	if (digits)
		return (int)MIN(strtoul(digits, NULL, 10), INT32_MAX);
	only = anchor_only_device(retiming->options->folder);
	return only >= 0 ? only : (int)process_pid_number(process);
}

static int assign_counters(struct retiming *retiming)
{
	struct evidence *evidence = &retiming->evidence;

	retiming->counter_of = must_resize(NULL, evidence->tracks.processes.count, sizeof(size_t));
	LIST_EACH(item, &evidence->tracks.processes) {
		const struct process *process = *item;
		uint32_t meaning = process_meaning(&evidence->meanings, process);
		size_t *index = &retiming->counter_of[process->index];

		*index = NO_COUNTER;
		if (process->device && meaning & LABELS_DEVICE) {
			if (get_counter(retiming, device_number(retiming, process->device->process),
					index))
				return EXIT_FAILURE;
		} else if (meaning & LABELS_HOST && !(meaning & SAMPLED)) {
			if (get_counter(retiming, ANCHOR_OF_HOST, index))
				return EXIT_FAILURE;
		}
	}
	if (retiming->counters.count == 0)
		return report_error(
			"%s has no lane labelled NPU or CPU; give msprof's or torch_npu's own export",
			retiming->source.name);
	return 0;
}

static struct counter *counter_at(const struct retiming *retiming, const struct time_place *place)
{
	size_t index = retiming->counter_of[evidence_track(&retiming->evidence, place->track)
						    ->process->index];

	return index == NO_COUNTER || place->ns == 0 ? NULL : &retiming->counters.items[index];
}

/* Exported times lie on whole ticks. That tells the exporter, and that the folder is the right one.
 */
static int find_exporter(struct retiming *retiming)
{
	double misses_ns[EXPORTER_COUNT] = { 0 };

	for (size_t i = 0; i < retiming->evidence.places.count; i++) {
		const struct time_place *place = spool_get(&retiming->evidence.places, i);
		struct counter *counter = counter_at(retiming, place);
		double miss_ns;

		if (!counter)
			continue;
		counter->events++;
		for (enum exporter exporter = 0; exporter < EXPORTER_COUNT; exporter++) {
			anchor_ticks(&counter->anchor, exporter, place->ns, &miss_ns);
			counter->exact_events[exporter] +=
				miss_ns <= anchor_rounding_ns(&counter->anchor);
			misses_ns[exporter] += miss_ns;
		}
	}
	retiming->exporter = misses_ns[EXPORTER_PYTHON] < misses_ns[EXPORTER_CPP] ?
				     EXPORTER_PYTHON :
				     EXPORTER_CPP;
	LIST_EACH(counter, &retiming->counters) {
		/* The framework's events may have been stamped in nanoseconds. */
		if (counter->number != ANCHOR_OF_HOST &&
		    2 * counter->exact_events[retiming->exporter] < counter->events)
			return report_error(
				"the times of %s in %s were not made from %s; give the folder that it was exported from, and the trace as it was exported",
				counter_name(counter), retiming->source.name,
				retiming->options->folder);
	}
	return 0;
}

static const char *named_device(const struct retiming *retiming, const struct counter *counter)
{
	const struct option_list *items = &retiming->options->counters;
	char start[16] = "host=";

	if (counter->number != ANCHOR_OF_HOST)
		SET_TEXT(start, "%d=", counter->number);
	for (size_t i = 0; i < items->count; i++) {
		if (!strncmp(items->items[i], start, strlen(start)))
			return items->items[i] + strlen(start);
	}
	return NULL;
}

/* The host comes last, since it may borrow an NPU's history. */
static int find_devices(struct retiming *retiming)
{
	const struct counter *spare = NULL;

	for (int is_host = 0; is_host < 2; is_host++) {
		LIST_EACH(counter, &retiming->counters) {
			if (counter->events == 0 || (counter->number == ANCHOR_OF_HOST) != is_host)
				continue;
			if (counter_find_device(counter, retiming->data_source,
						named_device(retiming, counter), spare))
				return EXIT_FAILURE;
			spare = counter;
		}
	}
	return 0;
}

static int convert_event(void *context, const struct time_place *place, int64_t *start_ns,
			 int64_t *end_ns)
{
	struct retiming *retiming = context;
	struct counter *counter = counter_at(retiming, place);
	int r;

	if (!counter)
		return 0;
	r = counter_convert(counter, retiming->exporter, start_ns);
	if (r == 0 && place->dur_ns)
		r = counter_convert(counter, retiming->exporter, end_ns);
	if (r < 0)
		return report_error(
			"%s: the history of %s gives no time for the event at ts %s: %s",
			retiming->source.name, counter->device_name, TRACE_TIME(place->ns),
			data_source_strerror(retiming->data_source, r));
	/* The wall clock may have been stepped back during a span, which took as long as it did. */
	if (place->dur_ns == 0 || *end_ns < *start_ns)
		*end_ns = *start_ns + place->dur_ns;
	counter->furthest_ns = MAX(counter->furthest_ns, llabs(*start_ns - place->ns));
	return 0;
}

static void write_record(void *context, struct json *json)
{
	const struct retiming *retiming = context;

	json_open_object(json, "devices");
	LIST_EACH(counter, &retiming->counters)
		json_optional_text(json, counter_name(counter), counter->device_name);
	json_close_object(json);
}

static void print_outcome(const struct retiming *retiming)
{
	const struct process *last = NULL;

	LIST_EACH(counter, &retiming->counters) {
		if (counter->events)
			fprintf(stderr,
				"Moved %" PRIu64
				" events of %s by up to %s, from the history of %s.\n",
				counter->events, counter_name(counter),
				DURATION(counter->furthest_ns), TEXT_SAFE(counter->device_name));
	}
	LIST_EACH(item, &retiming->evidence.tracks.processes) {
		const struct process *process = *item;

		if (retiming->counter_of[process->index] != NO_COUNTER)
			continue;
		fprintf(stderr, "%s%s", last ? ", " : "Left alone, as they hold no ticks: ",
			TEXT_SAFE(process->name ? process->name : process->pid));
		last = process;
	}
	fputs(last ? ".\n" : "", stderr);
}

static int run(struct retiming *retiming, struct output *output)
{
	const struct time_edits edits = { convert_event, TRACE_MARK, write_record, retiming };
	const struct trace_summary *summary = &retiming->evidence.summary;

	if (evidence_read(&retiming->evidence, &retiming->source) || retiming->evidence.bad_times)
		return EXIT_FAILURE;
	if (summary->is_retimed || summary->is_repaired || summary->is_merged)
		return report_error("%s has been %s already; start from the original trace",
				    retiming->source.name,
				    summary->is_merged	? "merged" :
				    summary->is_retimed ? "retimed" :
							  "repaired");
	if (assign_counters(retiming) || find_exporter(retiming) || find_devices(retiming))
		return EXIT_FAILURE;
	return time_edits_write(&edits, &retiming->evidence, &retiming->source, output);
}

static int check_options(const struct msprof_options *options, const struct converter *converter,
			 bool has_selection)
{
	const struct stamp_options *stamp = &converter->stamp;

	if (!options->folder)
		return report_usage("--counter goes with --msprof");
	for (size_t i = 0; i < options->counters.count; i++) {
		const char *item = options->counters.items[i];
		size_t digits = strspn(item, "0123456789");

		if (digits ? item[digits] != '=' : strncmp(item, "host=", strlen("host=")) != 0)
			return report_usage("give --counter as N=DEVICE or host=DEVICE, not '%s'",
					    item);
	}
	if (has_selection || converter->device_name || converter->epoch || converter->predicted ||
	    converter->query.flags || converter->clock_choice != OPTION_UNSAID ||
	    converter->order != OPTION_UNSAID || stamp->unit != OPTION_UNSAID || stamp->bits ||
	    stamp->is_hex || stamp->offset.number.digits || stamp->wrap.number.digits ||
	    stamp->step.number.digits)
		return report_usage(
			"--msprof finds the devices and their ticks itself; it takes only --file, --runtime-dir, --counter and --output");
	return 0;
}

int msprof_retime(const struct msprof_options *options, struct converter *converter,
		  bool has_selection, const char *path, const char *output_path)
{
	struct data_source *data_source = &converter->data_source;
	struct retiming retiming = { .options = options,
				     .data_source = data_source,
				     .source.path = path,
				     .evidence.places_kept = PLACES_ALL };
	struct output output;
	int status = check_options(options, converter, has_selection);

	if (status == 0)
		status = data_source_open(data_source);
	if (status == 0)
		status = output_open(&output, output_path);
	if (status == 0)
		status = output_close(&output, run(&retiming, &output));
	if (status == 0)
		print_outcome(&retiming);
	free(retiming.counters.items);
	free(retiming.counter_of);
	evidence_release(&retiming.evidence);
	trace_source_close(&retiming.source);
	data_source_close(data_source);
	return status;
}
