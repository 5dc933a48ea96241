/* Finds the traces of a job, and reads from each what aligning it needs. */
#include "job.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "cli/trace/io/microseconds.h"

static bool is_same_file(const char *path, const char *other_path)
{
	struct stat one, other;

	return other_path && stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* Until its trace gives a rank, it is named by @name without the extensions. */
static void add_file(struct job *job, const char *path, const char *name)
{
	struct rank *rank = LIST_ADD(&job->ranks);
	size_t size = strlen(path) + 1;
	char *extension;

	*rank = (struct rank){ .source.path = memcpy(must_resize(NULL, size, 1), path, size),
			       .evidence.wants_collectives = true };
	SET_TEXT(rank->name, "%.*s", (int)strcspn(name, "/"), name);
	extension = strstr(rank->name, ".json");
	if (extension && extension > rank->name)
		*extension = '\0';
}

static int compare_paths(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int refuse_to_replace(const char *path)
{
	return report_error("%s is being read, and would be lost; give another output", path);
}

static int skip_event(void *context, const struct trace_event *event, struct trace_reader *reader)
{
	return 0;
}

/* An output in the folder may be the last run's, and must not be one of the ranks. */
static int check_was_merged(const char *path)
{
	struct trace_source source = { .path = path };
	struct trace_summary summary;

	if (trace_source_read(&source, &(struct trace_visitor){ .on_event = skip_event },
			      &summary) ||
	    !summary.is_merged)
		return refuse_to_replace(path);
	return 0;
}

static int add_folder(struct job *job, const char *folder, const char *output_path)
{
	/* torch_npu gives each rank a folder. */
	static const char names[] = "/{*.json,*.json.gz,*/ASCEND_PROFILER_OUTPUT/trace_view.json}";
	struct byte_buffer pattern = { 0 };
	size_t count = job->ranks.count;
	glob_t found = { 0 };
	int status = 0;

	for (const char *at = folder; *at; at++) {
		byte_buffer_append(&pattern, "\\", *at != '/');
		byte_buffer_append(&pattern, at, 1);
	}
	byte_buffer_append(&pattern, names, sizeof(names));
	if (glob(pattern.bytes, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
		qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_paths);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = found.gl_pathv[i] + strlen(folder);

		if (!is_same_file(found.gl_pathv[i], output_path))
			add_file(job, found.gl_pathv[i], name + strspn(name, "/"));
		else
			status = check_was_merged(output_path);
	}
	globfree(&found);
	free(pattern.bytes);
	if (status == 0 && job->ranks.count == count)
		return report_error("%s has no file that ends in .json or .json.gz", folder);
	return status;
}

int job_add_path(struct job *job, const char *path, const char *output_path)
{
	const char *name = strrchr(path, '/');
	struct stat status;

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return add_folder(job, path, output_path);
	if (is_same_file(path, output_path))
		return refuse_to_replace(path);
	add_file(job, path, name ? name + 1 : path);
	return 0;
}

void rank_correct(const struct rank *rank, const struct device *device, uint32_t track,
		  int64_t *start_ns, int64_t *end_ns)
{
	if (device)
		device_clock_correct(&rank->clocks[device->index], track, start_ns, end_ns);
	*start_ns += rank->evidence.summary.base_ns;
	*end_ns += rank->evidence.summary.base_ns;
	if (rank->host) {
		*start_ns += correction_shift(&rank->host->correction, *start_ns);
		*end_ns += correction_shift(&rank->host->correction, *end_ns);
	}
}

static int compare_collectives(const void *a, const void *b)
{
	const struct collective *one = a, *other = b;

	return one->group != other->group ? COMPARE(one->group, other->group) :
					    COMPARE(one->start_ns, other->start_ns);
}

static void add_part(struct rank *rank, const struct collective *collective)
{
	const struct device *device =
		track_device(evidence_track(&rank->evidence, collective->track),
			     collective->is_host_timed ? HOST_TIMED : 0);
	struct part part = { collective->start_ns, collective->end_ns, collective->signature,
			     collective->sequence };

	rank_correct(rank, device, collective->track, &part.start_ns, &part.end_ns);
	*LIST_ADD(&rank->parts) = part;
	if (device)
		rank->device_error_ns =
			greater(rank->device_error_ns,
				error_size_ns(rank->clocks[device->index].correction.error));
}

static void find_memberships(struct rank *rank)
{
	__typeof__(rank->evidence.collectives) *collectives = &rank->evidence.collectives;
	size_t first = 0;

	LIST_SORT(collectives, compare_collectives);
	LIST_EACH(collective, collectives) {
		if (collective == collectives->items || collective[-1].group != collective->group)
			*LIST_ADD(&rank->memberships) = (struct membership){
				.group = collective->has_group_name ? collective->group :
								      UNNAMED_GROUP,
				.series.counts_from_profile = collective->counts_from_profile
			};
		/* Ranks that were merged before are mixed up in its groups. */
		if (collective->needs_all && !rank->evidence.summary.is_merged) {
			add_part(rank, collective);
			rank->memberships.items[rank->memberships.count - 1].series.count++;
		}
	}
	LIST_EACH(membership, &rank->memberships) {
		membership->series.parts =
			membership->series.count ? &rank->parts.items[first] : NULL;
		first += membership->series.count;
	}
	free(collectives->items);
	memset(collectives, 0, sizeof(*collectives));
}

static void name_rank(struct rank *rank)
{
	const struct trace_summary *summary = &rank->evidence.summary;
	size_t length;

	if (summary->rank >= 0)
		SET_TEXT(rank->name, "rank %" PRId64, summary->rank);
	length = strlen(rank->name);
	if (*summary->host_name)
		snprintf(rank->name + length, sizeof(rank->name) - length, " on %s",
			 summary->host_name);
}

static int read_rank(struct rank *rank)
{
	struct evidence *evidence = &rank->evidence;

	if (evidence_read(evidence, &rank->source) || evidence->bad_times)
		return EXIT_FAILURE;
	/* That leaves room for every sum and difference with a shift. */
	if (evidence->summary.base_ns > TRACE_MAX_NS - MAX(evidence->last_ns, 0) ||
	    (rank_has_times(rank) && rank_first_ns(rank) < -NS_PER_DAY))
		return report_error(
			"%s has times outside the years 1970 to 2116; check its baseTimeNanoseconds",
			rank->source.name);
	rank->clocks = must_resize(NULL, evidence->devices.count, sizeof(*rank->clocks));
	LIST_EACH(device, &evidence->devices) {
		struct device_clock *clock = &rank->clocks[(*device)->index];

		device_clock_fit(clock, *device);
		if (clock->has_conflict)
			report_conflict(&rank->source, *device, clock, false);
	}
	evidence_shrink(evidence);
	find_memberships(rank);
	name_rank(rank);
	return 0;
}

/* Traces with no rank come last, as they were given. */
static int compare_ranks(const void *a, const void *b)
{
	const struct rank *one = a, *other = b;
	uint64_t number = (uint64_t)one->evidence.summary.rank;
	uint64_t other_number = (uint64_t)other->evidence.summary.rank;

	return number != other_number ? COMPARE(number, other_number) :
					COMPARE(one->position, other->position);
}

static void place_on_hosts(struct job *job)
{
	struct trace_table by_name = { .value_size = sizeof(struct host *) };

	/* Made in full, so that hosts stay at their addresses. */
	job->hosts.items = must_resize(NULL, job->ranks.count, sizeof(struct host));
	LIST_EACH(rank, &job->ranks) {
		const char *name = rank->evidence.summary.host_name;
		struct host **known = trace_table_get(&by_name, name, strlen(name));

		if (!*known || !*name || !strcmp(name, "localhost")) {
			*known = &job->hosts.items[job->hosts.count++];
			**known = (struct host){ 0 };
		}
		rank->host = *known;
		*LIST_ADD(&rank->host->ranks) = rank;
		LIST_EACH(membership, &rank->memberships)
			membership->rank = rank;
	}
	trace_table_clear(&by_name);
}

/* Unnamed groups are taken to be one only if no rank has a second. */
static void mark_doubtful_groups(struct job *job)
{
	bool has_several = false;

	LIST_EACH(rank, &job->ranks)
		has_several |= rank->memberships.count > 1;
	LIST_EACH(rank, &job->ranks) {
		LIST_EACH(membership, &rank->memberships)
			membership->series.may_be_other_group =
				has_several && membership->group == UNNAMED_GROUP;
	}
}

int job_read(struct job *job)
{
	LIST_EACH(rank, &job->ranks) {
		rank->position = (size_t)(rank - job->ranks.items);
		if (read_rank(rank))
			return EXIT_FAILURE;
	}
	LIST_SORT(&job->ranks, compare_ranks);
	place_on_hosts(job);
	mark_doubtful_groups(job);
	return 0;
}

void job_release(struct job *job)
{
	LIST_EACH(rank, &job->ranks) {
		for (size_t i = 0; rank->clocks && i < rank->evidence.devices.count; i++)
			device_clock_clear(&rank->clocks[i]);
		free(rank->clocks);
		free(rank->parts.items);
		free(rank->memberships.items);
		evidence_release(&rank->evidence);
		trace_source_close(&rank->source);
		free((char *)rank->source.path);
	}
	LIST_EACH(host, &job->hosts) {
		correction_clear(&host->correction);
		free(host->ranks.items);
	}
	free(job->ranks.items);
	free(job->hosts.items);
}
