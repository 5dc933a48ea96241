/* The traces that are being merged. Times here include each trace's base. */
#pragma once

#include "cli/trace/clock/describe.h"
#include "cli/trace/solver/matching.h"

/* One clock, which the ranks on a host share. */
struct host {
	struct correction correction; /* to the first host's clock */
	LIST(struct rank *) ranks;
	bool is_placed;
	/* How far from the first host's its collectives may lie, and what the errors of the devices
	 * that timed them add for its other events. Infinite if unknown. */
	double error_ns, device_error_ns;
	const struct rank *aligned_with; /* NULL if it keeps its own clock */
	size_t meeting_count;
	enum match best_match;
};

/* A rank's collectives in one group. */
struct membership {
	struct rank *rank;
	uint64_t group; /* UNNAMED_GROUP if the trace does not name it */
	struct series series;
};

#define UNNAMED_GROUP UINT64_MAX

/* One file. */
struct rank {
	struct trace_source source;
	char name[DESCRIPTION_SIZE]; /* as in "rank 3 on node1" */
	size_t position; /* among the files as they were given */
	struct evidence evidence;
	struct device_clock *clocks; /* by the device's index */
	struct host *host;
	LIST(struct part) parts;
	LIST(struct membership) memberships;
	double device_error_ns; /* the largest among the devices that timed its collectives */
	bool contradicts_host; /* its collectives deny that it shares a clock with its host's first
				*/
};

struct job {
	LIST(struct rank) ranks;
	LIST(struct host) hosts;
	int64_t max_shift_ns;
};

/* Adds a file, or the traces in a folder but for @output_path, which may be NULL. */
int job_add_path(struct job *job, const char *path, const char *output_path);
/* Reads every trace, fits its devices' clocks, and puts the ranks in order and on their hosts. */
int job_read(struct job *job);
void job_release(struct job *job);

/* Gives each host its correction. */
void job_align(struct job *job);

/* Takes an event from its trace's time to the first host's. @device may be NULL. */
void rank_correct(const struct rank *rank, const struct device *device, uint32_t track,
		  int64_t *start_ns, int64_t *end_ns);
/* How sure its place is, as in "within 280 us". */
struct description rank_describe_error(const struct job *job, const struct rank *rank);

int job_write(struct job *job, struct output *output);

static inline bool rank_has_times(const struct rank *rank)
{
	return rank->evidence.first_ns <= rank->evidence.last_ns;
}

static inline int64_t rank_first_ns(const struct rank *rank)
{
	return rank->evidence.summary.base_ns + rank->evidence.first_ns;
}

static inline int64_t rank_last_ns(const struct rank *rank)
{
	return rank->evidence.summary.base_ns + rank->evidence.last_ns;
}
