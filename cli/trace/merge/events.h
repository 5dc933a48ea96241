/* Copies one rank's events into the merged trace, with new times, pids, tids and IDs. */
#pragma once

#include "job.h"

/* A rank's processes are numbered from @first_number, and its tracks follow on. */
static inline uint64_t merged_pid(uint64_t first_number, const struct process *process)
{
	return first_number + process->index;
}

static inline uint64_t merged_tid(uint64_t first_number, const struct rank *rank,
				  const struct track *track)
{
	return first_number + rank->evidence.tracks.processes.count + track->index;
}

/* Each event is written after a comma. @index keeps the IDs apart from other ranks'. */
int events_copy(struct rank *rank, size_t index, uint64_t first_number, int64_t base_ns,
		struct output *output);
