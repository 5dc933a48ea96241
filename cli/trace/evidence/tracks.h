/* A trace's processes and threads, and which clock each is on. */
#pragma once

#include "producers.h"
#include "cli/trace/io/list.h"

/* What `trace merge` puts between its own words and a process's name. */
#define PROCESS_NAME_JOINT " | "

struct device;

struct process {
	const char *pid;
	uint32_t index;
	char *name, *labels; /* NULL if the trace gives none */
	struct device *device; /* whose clock some or all of its tracks are on */
	bool is_all_device;
	/* The device that it launches work on, unless there are several. */
	struct device *target;
	bool has_several_targets;
	uint64_t calls, whole_us_calls, flow_starts, flow_ends;
	/* The least shift that would mend what is early in it, and the shortest flow that leaves.
	 */
	int64_t early_ns, room_ns;
};

struct track {
	struct process *process;
	const char *tid;
	uint32_t index;
	bool is_device, has_name, has_events;
	uint64_t stream; /* from track_stream(), or 0 */
	/* The last call, if it was a copy. */
	struct {
		uint64_t id, operator_id;
		int64_t end_ns;
	} copy;
};

/* Start it as all zero. */
struct tracks {
	LIST(struct process *) processes;
	LIST(struct track *) tracks;
	struct trace_table by_pid, by_pid_and_tid;
	struct byte_buffer key;
};

/* The event's track, which is added if it is new. */
struct track *tracks_get(struct tracks *tracks, const struct trace_event *event);
/* Takes a name or labels from a metadata event. */
void track_describe(struct track *track, const struct trace_event *event);
void tracks_clear(struct tracks *tracks);

/* What its name and labels mean. */
uint32_t process_meaning(struct meanings *meanings, const struct process *process);
/* The number of the device that an Ascend pid stands for. */
size_t process_pid_number(const struct process *process);

/* Once all events are seen: sets each process's device, with one from @add for each clock. */
void tracks_find_devices(struct tracks *tracks, struct meanings *meanings,
			 struct device *(*add)(void *context, struct process *process),
			 void *context);

/* The device whose clock an event of this meaning is on, or NULL for the host. */
static inline struct device *track_device(const struct track *track, uint32_t meaning)
{
	bool on_device = track->is_device || track->process->is_all_device;

	return on_device && !(meaning & HOST_TIMED) ? track->process->device : NULL;
}

/* Stands for one stream of the device that has this track. */
static inline uint64_t track_stream(const struct track *track, const struct byte_buffer *stream)
{
	return trace_hash(track->process->index, stream->bytes, stream->length);
}

static inline void process_note_target(struct process *process, struct device *device)
{
	process->has_several_targets |= process->target && process->target != device;
	process->target = device;
}

/* Whether its calls are timed in whole microseconds. */
static inline bool process_is_coarse(const struct process *process)
{
	return 2 * process->whole_us_calls > process->calls;
}
