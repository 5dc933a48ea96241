#include "tracks.h"

/* msprof keeps a device's number in the low bits of each of its pids. */
#define PID_DEVICE_MASK 31

static struct process *get_process(struct tracks *tracks, const struct byte_buffer *pid)
{
	struct process *process;

	tracks->by_pid.value_size = sizeof(*process);
	process = trace_table_get(&tracks->by_pid, pid->bytes, pid->length);
	if (!process->pid) {
		process->pid = trace_table_key(&tracks->by_pid, process, NULL);
		process->index = (uint32_t)tracks->processes.count;
		process->room_ns = INT64_MAX;
		*LIST_ADD(&tracks->processes) = process;
	}
	return process;
}

struct track *tracks_get(struct tracks *tracks, const struct trace_event *event)
{
	const struct byte_buffer *pid = &event->fields[TRACE_PID];
	struct track *track;

	tracks->key.length = 0;
	trace_key_add(&tracks->key, event, TRACE_PID);
	byte_buffer_append(&tracks->key, event->fields[TRACE_TID].bytes,
			   event->fields[TRACE_TID].length);
	tracks->by_pid_and_tid.value_size = sizeof(*track);
	track = trace_table_get(&tracks->by_pid_and_tid, tracks->key.bytes, tracks->key.length);
	if (UNLIKELY(!track->process)) {
		track->process = get_process(tracks, pid);
		track->tid =
			trace_table_key(&tracks->by_pid_and_tid, track, NULL) + pid->length + 1;
		track->index = (uint32_t)tracks->tracks.count;
		*LIST_ADD(&tracks->tracks) = track;
	}
	return track;
}

static void keep_text(char **text, const struct byte_buffer *field)
{
	if (field->length == 0)
		return;
	*text = must_resize(*text, field->length + 1, 1);
	*(char *)mempcpy(*text, field->bytes, field->length) = '\0';
}

void track_describe(struct track *track, const struct trace_event *event)
{
	const struct byte_buffer *name = &event->fields[TRACE_NAME];

	if (byte_buffer_is(name, "process_name"))
		keep_text(&track->process->name, &event->fields[TRACE_PROCESS_NAME]);
	else if (byte_buffer_is(name, "process_labels"))
		keep_text(&track->process->labels, &event->fields[TRACE_PROCESS_LABELS]);
	else if (byte_buffer_is(name, "thread_name"))
		track->has_name = true;
}

void tracks_clear(struct tracks *tracks)
{
	LIST_EACH(process, &tracks->processes) {
		free((*process)->name);
		free((*process)->labels);
	}
	free(tracks->processes.items);
	free(tracks->tracks.items);
	free(tracks->key.bytes);
	trace_table_clear(&tracks->by_pid);
	trace_table_clear(&tracks->by_pid_and_tid);
}

/* The length of what `trace merge` has put before the name. */
static size_t prefix_length(const char *name)
{
	size_t length = 0;

	for (const char *at = name; (at = strstr(at, PROCESS_NAME_JOINT)); at++)
		length = (size_t)(at - name) + strlen(PROCESS_NAME_JOINT);
	return length;
}

uint32_t process_meaning(struct meanings *meanings, const struct process *process)
{
	const char *name = process->name ? process->name + prefix_length(process->name) : "";
	const char *labels = process->labels ? process->labels : "";

	return meaning_of(meanings, OF_PROCESS, name, strlen(name)) |
	       meaning_of(meanings, OF_LABEL, labels, strlen(labels));
}

size_t process_pid_number(const struct process *process)
{
	return strtoull(process->pid, NULL, 10) & PID_DEVICE_MASK;
}

struct labelled {
	struct device *device, *by_number[PID_DEVICE_MASK + 1];
	size_t count;
};

static struct labelled *get_labelled(struct trace_table *table, const struct process *process)
{
	uint64_t key = trace_hash(trace_hash(0, process->name, prefix_length(process->name)),
				  process->labels, strlen(process->labels));

	return trace_table_get(table, (const char *)&key, sizeof(key));
}

/* Older exports label every device just "NPU", and then the pid tells them apart. */
static void share_devices(struct tracks *tracks, struct meanings *meanings)
{
	struct trace_table table = { .value_size = sizeof(struct labelled) };

	for (int sharing = 0; sharing < 2; sharing++) {
		LIST_EACH(item, &tracks->processes) {
			struct process *process = *item;
			uint32_t meaning = process_meaning(meanings, process);
			size_t number = process_pid_number(process);
			struct labelled *labelled;

			if (!(meaning & LABELS_DEVICE) ||
			    !(meaning & (sharing ? SHARES_DEVICE : DEVICE_TIMED)))
				continue;
			labelled = get_labelled(&table, process);
			if (sharing) {
				process->device = labelled->count == 1 ?
							  labelled->device :
							  labelled->by_number[number];
				process->is_all_device = process->device;
			} else {
				labelled->device = labelled->by_number[number] = process->device;
				labelled->count++;
			}
		}
	}
	trace_table_clear(&table);
}

void tracks_find_devices(struct tracks *tracks, struct meanings *meanings,
			 struct device *(*add)(void *context, struct process *process),
			 void *context)
{
	bool knows_producer = false;

	LIST_EACH(track, &tracks->tracks) {
		struct process *process = (*track)->process;

		if (process->device)
			continue;
		process->is_all_device = process_meaning(meanings, process) & DEVICE_TIMED;
		if (process->is_all_device || (*track)->is_device)
			process->device = add(context, process);
		knows_producer |= process->device != NULL;
	}
	share_devices(tracks, meanings);
	if (knows_producer)
		return;
	/* Failing all else, a device is where more flows end than start. */
	LIST_EACH(process, &tracks->processes) {
		(*process)->is_all_device = (*process)->flow_ends > (*process)->flow_starts;
		if ((*process)->is_all_device)
			(*process)->device = add(context, *process);
	}
}
