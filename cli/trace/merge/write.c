/* The merged trace: its base, the record of what was moved, and the names of its tracks. */
#include <inttypes.h>

#include "events.h"

/* A whole second, before every event, so that no ts is 0 or below. */
static int64_t choose_base_ns(const struct job *job)
{
	int64_t first_ns = INT64_MAX;

	LIST_EACH(rank, &job->ranks) {
		double least_ns = 0;

		if (!rank_has_times(rank))
			continue;
		for (size_t i = 0; i < rank->evidence.devices.count; i++)
			least_ns = lesser(least_ns,
					  correction_range(&rank->clocks[i].correction).least_ns);
		least_ns += correction_range(&rank->host->correction).least_ns;
		first_ns =
			MIN(first_ns, (int64_t)greater((double)rank_first_ns(rank) + least_ns, 0));
	}
	return first_ns == INT64_MAX ? 0 : (first_ns - NS_PER_MS) / NS_PER_S * NS_PER_S;
}

static void write_rank_record(struct json *json, const struct rank *rank)
{
	const struct host *host = rank->host;
	double error_ns = rank->contradicts_host ? INFINITY : host->error_ns;

	json_open_object(json, NULL);
	json_text(json, "name", rank->name);
	json_text(json, "file", rank->source.name);
	json_text(json, "aligned_with", host->aligned_with ? host->aligned_with->name : NULL);
	json_real(json, "uncertainty_ns", ceil(error_ns + host->device_error_ns), 0);
	json_real(json, "collectives_uncertainty_ns", ceil(error_ns), 0);
	describe_corners_json(json, &host->correction);
	json_open_array(json, "devices");
	LIST_EACH(device, &rank->evidence.devices) {
		json_open_object(json, NULL);
		describe_device_json(json, *device, &rank->clocks[(*device)->index]);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void write_record(const struct job *job, struct output *output)
{
	struct json json;

	output_text(output, "\"" TRACE_MERGE_MARK "\": ");
	json_start(&json, output, false);
	json_open_object(&json, NULL);
	json_open_array(&json, "ranks");
	LIST_EACH(rank, &job->ranks)
		write_rank_record(&json, rank);
	json_close_array(&json);
	json_close_object(&json);
}

/* With no @text, the pid is the index to sort by. */
static void write_metadata(struct output *output, const char *name, uint64_t pid, uint64_t tid,
			   const char *text)
{
	struct json json;

	output_text(output, ",\n");
	json_start(&json, output, false);
	json_open_object(&json, NULL);
	json_text(&json, "ph", "M");
	json_text(&json, "name", name);
	json_uint(&json, "pid", pid);
	if (tid)
		json_uint(&json, "tid", tid);
	json_open_object(&json, "args");
	if (text)
		json_text(&json, "name", text);
	else
		json_uint(&json, "sort_index", pid);
	json_close_object(&json);
	json_close_object(&json);
}

/* Perfetto shows a process's name but not its labels, so the name says it all. */
static void write_names(const struct job *job, const struct rank *rank, uint64_t first_number,
			struct output *output)
{
	char text[4 * DESCRIPTION_SIZE];

	LIST_EACH(item, &rank->evidence.tracks.processes) {
		const struct process *process = *item;
		uint64_t pid = merged_pid(first_number, process);

		SET_TEXT(text, "%s (%s)" PROCESS_NAME_JOINT "%s%s%s", rank->name,
			 rank_describe_error(job, rank).text,
			 process->name ? process->name : process->pid, process->labels ? ", " : "",
			 process->labels ? process->labels : "");
		write_metadata(output, "process_name", pid, 0, text);
		write_metadata(output, "process_sort_index", pid, 0, NULL);
	}
	LIST_EACH(track, &rank->evidence.tracks.tracks) {
		if (!(*track)->has_name && (*track)->has_events && *(*track)->tid)
			write_metadata(output, "thread_name",
				       merged_pid(first_number, (*track)->process),
				       merged_tid(first_number, rank, *track), (*track)->tid);
	}
}

int job_write(struct job *job, struct output *output)
{
	int64_t base_ns = choose_base_ns(job);
	uint64_t first_number = 1;

	output_printf(output,
		      "{\"displayTimeUnit\": \"ns\", \"baseTimeNanoseconds\": %" PRId64 ",\n",
		      base_ns);
	write_record(job, output);
	output_text(output, ",\"traceEvents\": [\n{\"ph\": \"M\", \"name\": \"" TRACE_MERGE_MARK
			    "\", \"pid\": 1, \"args\": {}}");
	LIST_EACH(rank, &job->ranks) {
		const struct tracks *tracks = &rank->evidence.tracks;

		write_names(job, rank, first_number, output);
		if (events_copy(rank, (size_t)(rank - job->ranks.items), first_number, base_ns,
				output))
			return EXIT_FAILURE;
		first_number += tracks->processes.count + tracks->tracks.count;
	}
	output_text(output, "\n]}\n");
	return 0;
}
