/* Aligns hosts breadth first: each one that is placed then places those that share a group with it.
 */
#include "job.h"

#include "cli/trace/solver/meetings.h"

typedef LIST(const struct membership *) member_list;

/* What the host that is being worked from has shown of another. */
struct candidate {
	meeting_list meetings;
	const struct rank *other;
	double device_error_ns;
};

struct alignment {
	struct job *job;
	struct trace_table groups; /* of member_list */
	struct candidate *candidates; /* by host */
	LIST(struct host *) queue, touched;
};

static member_list *members_of(struct alignment *alignment, const struct membership *membership)
{
	return trace_table_get(&alignment->groups, (const char *)&membership->group,
			       sizeof(membership->group));
}

/* Two files of one rank are from different times. */
static bool may_meet(const struct rank *one, const struct rank *other)
{
	return one != other && (one->evidence.summary.rank < 0 ||
				one->evidence.summary.rank != other->evidence.summary.rank);
}

static void meet(struct alignment *alignment, const struct membership *own,
		 const struct membership *placed)
{
	struct host *host = own->rank->host;
	struct candidate *candidate = &alignment->candidates[host - alignment->job->hosts.items];
	size_t first = candidate->meetings.count;
	enum match match = matching_find(&own->series, &placed->series,
					 alignment->job->max_shift_ns, &candidate->meetings);

	if (match != MATCH_FOUND) {
		host->best_match = MAX(host->best_match, match);
		return;
	}
	if (first == 0) {
		*LIST_ADD(&alignment->touched) = host;
		candidate->other = placed->rank;
	}
	candidate->device_error_ns =
		greater(candidate->device_error_ns,
			own->rank->device_error_ns + placed->rank->device_error_ns);
}

/* Containers on different hosts may have one name, so a shared clock is put to the test. */
static void test_shared_clock(struct alignment *alignment, const struct membership *own,
			      const struct membership *first)
{
	meeting_list meetings = { 0 };

	matching_find(&own->series, &first->series, alignment->job->max_shift_ns, &meetings);
	LIST_EACH(meeting, &meetings) {
		struct window window = window_widen(meeting_window(meeting), NARROW_WINDOW_NS);

		own->rank->contradicts_host |= window_clamp(window, 0) != 0;
	}
	free(meetings.items);
}

static void place(struct alignment *alignment, struct host *host, const struct host *from)
{
	struct candidate *candidate = &alignment->candidates[host - alignment->job->hosts.items];
	int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

	LIST_EACH(meeting, &candidate->meetings) {
		meeting->other_start_ns +=
			correction_shift(&from->correction, meeting->other_start_ns);
		meeting->other_end_ns += correction_shift(&from->correction, meeting->other_end_ns);
	}
	LIST_EACH(rank, &host->ranks) {
		if (rank_has_times(*rank)) {
			first_ns = MIN(first_ns, rank_first_ns(*rank));
			last_ns = MAX(last_ns, rank_last_ns(*rank));
		}
	}
	if (meetings_fit(&host->correction, &candidate->meetings, first_ns, last_ns)) {
		host->is_placed = true;
		host->error_ns = from->error_ns + error_size_ns(host->correction.error);
		host->device_error_ns = from->device_error_ns + candidate->device_error_ns;
		host->aligned_with = candidate->other;
		host->meeting_count = candidate->meetings.count;
		*LIST_ADD(&alignment->queue) = host;
	} else {
		host->best_match = MAX(host->best_match, MATCH_NONE);
	}
	free(candidate->meetings.items);
	*candidate = (struct candidate){ 0 };
}

static void work_from(struct alignment *alignment, const struct host *host)
{
	LIST_EACH(rank, &host->ranks) {
		LIST_EACH(membership, &(*rank)->memberships) {
			member_list *members = members_of(alignment, membership);

			LIST_EACH(member, members) {
				const struct rank *other = (*member)->rank;

				if (!may_meet(*rank, other))
					continue;
				if (!other->host->is_placed)
					meet(alignment, *member, membership);
				else if (other->host == host && rank == host->ranks.items)
					test_shared_clock(alignment, *member, membership);
			}
		}
	}
	LIST_EACH(touched, &alignment->touched)
		place(alignment, *touched, host);
	alignment->touched.count = 0;
}

void job_align(struct job *job)
{
	struct alignment alignment = { .job = job, .groups.value_size = sizeof(member_list) };
	size_t size = job->hosts.count * sizeof(struct candidate), next = 0;

	alignment.candidates = memset(must_resize(NULL, size, 1), 0, size);
	LIST_EACH(rank, &job->ranks) {
		LIST_EACH(membership, &rank->memberships) {
			member_list *members = members_of(&alignment, membership);

			*LIST_ADD(members) = membership;
		}
	}
	/* Hosts that the first does not reach are still aligned among themselves. */
	LIST_EACH(host, &job->hosts) {
		if (host->is_placed)
			continue;
		host->is_placed = true;
		host->error_ns = host == job->hosts.items ? 0 : INFINITY;
		for (*LIST_ADD(&alignment.queue) = host; next < alignment.queue.count; next++)
			work_from(&alignment, alignment.queue.items[next]);
	}
	for (member_list *members = NULL; (members = trace_table_next(&alignment.groups, members));)
		free(members->items);
	for (size_t i = 0; i < job->hosts.count; i++)
		free(alignment.candidates[i].meetings.items);
	trace_table_clear(&alignment.groups);
	free(alignment.candidates);
	free(alignment.queue.items);
	free(alignment.touched.items);
}

struct description rank_describe_error(const struct job *job, const struct rank *rank)
{
	const struct host *host = rank->host;
	double total_ns = host->error_ns + host->device_error_ns;
	struct description out = { "offset unknown" };

	if (rank->contradicts_host || isinf(host->error_ns))
		return out;
	if (host == job->hosts.items)
		SET_TEXT(out.text, "reference");
	else if (isinf(total_ns))
		SET_TEXT(out.text, "collectives %s, host's offset unknown",
			 describe_error((struct window){ 0, host->error_ns }).text);
	else
		out = describe_error((struct window){ 0, total_ns });
	return out;
}
