/* `timesync trace merge`: puts the traces of a job's ranks and hosts on one timeline. */
#include "trace.h"
#include "cli/commands.h"
#include "cli/io/format.h"
#include "cli/trace/merge/job.h"
#include "lib/base/text.h"

/* Beyond this, two traces cannot be of one run on hosts that keep the time of day. */
#define FAR_APART_NS NS_PER_DAY

static void print_place(const struct job *job, const struct rank *rank)
{
	static const char *const reasons[] = {
		[MATCH_TOO_FEW] = "it shares too few collectives with the others",
		[MATCH_NONE] =
			"its collectives fit no other rank's; if its clock is far off, raise --max-shift",
		[MATCH_MAYBE_OTHER_STEP] =
			"its collectives may be from other steps than the other ranks'; profile the same steps on each",
		[MATCH_AMBIGUOUS] =
			"its collectives match another rank's in no single sure way; a smaller --max-shift may settle it",
	};
	const struct host *host = rank->host;

	fprintf(stderr, "%s (%s): ", TEXT_SAFE(rank->name), rank_describe_error(job, rank).text);
	if (rank->contradicts_host)
		fputs("it names the host of another rank, but their collectives show two clocks.\n",
		      stderr);
	else if (rank != host->ranks.items[0])
		fprintf(stderr, "on the clock of %s.\n", TEXT_SAFE(host->ranks.items[0]->name));
	else if (host->aligned_with)
		fprintf(stderr, "moved %s, on %zu collectives with %s.\n",
			describe_move(&host->correction).text, host->meeting_count,
			TEXT_SAFE(host->aligned_with->name));
	else if (host == job->hosts.items)
		fputs("the others are moved to its clock.\n", stderr);
	else
		fprintf(stderr, "left on its own clock, as %s.\n", reasons[host->best_match]);
}

/* On standard error, since the trace may be on standard output. */
static void print_outcome(const struct job *job)
{
	const struct rank *first = job->ranks.items;

	LIST_EACH(rank, &job->ranks) {
		print_place(job, rank);
		LIST_EACH(device, &rank->evidence.devices) {
			const struct correction *correction =
				&rank->clocks[(*device)->index].correction;

			if (correction->pieces)
				fprintf(stderr, "  %s (%s): moved %s against its host.\n",
					TEXT_SAFE(describe_device(*device).text),
					describe_error(correction->error).text,
					describe_move(correction).text);
		}
		if (!rank->host->aligned_with && rank_has_times(rank) && rank_has_times(first) &&
		    llabs(rank_first_ns(rank) - rank_first_ns(first)) > FAR_APART_NS)
			report_warning(
				"%s starts at %s and %s at %s; give each a baseTimeNanoseconds",
				rank->source.name, ISO(rank_first_ns(rank)), first->source.name,
				ISO(rank_first_ns(first)));
	}
}

static int run(struct job *job, char **paths, const char *output_path)
{
	struct output output;
	int status;

	for (; *paths; paths++) {
		if (job_add_path(job, *paths, output_path))
			return EXIT_FAILURE;
	}
	if (output_open(&output, output_path))
		return EXIT_FAILURE;
	status = job_read(job);
	if (status == 0) {
		job_align(job);
		status = job_write(job, &output);
	}
	return output_close(&output, status);
}

int trace_merge_main(int argc, char **argv)
{
	static const struct usage usage = {
		"trace merge [OPTION]... TRACE|FOLDER...",
		"Put the traces of a job's ranks, and those of 'trace export', on one timeline. Each device\n"
		"is repaired, and hosts are aligned by their collectives. It needs no daemon.",
		1, ANY_OPERANDS
	};
	struct job job = { .max_shift_ns = NS_PER_S };
	const char *output_path = NULL;
	const struct option_spec specs[] = {
		OUTPUT_OPTION(&output_path),
		{ "max-shift", "DURATION", "How far hosts' clocks may differ (default: 1s)",
		  option_duration, &job.max_shift_ns },
		{ 0 },
	};
	char **paths = options_parse(argc, argv, &usage, specs);
	int status = run(&job, paths, output_path);

	if (status == 0)
		print_outcome(&job);
	job_release(&job);
	return status;
}
