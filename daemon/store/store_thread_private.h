/* What the store thread shares with the jobs that it runs. */
#pragma once

#include "reader.h"
#include "store_thread.h"

/* Ticks scattered over a week must not make one request long. */
#define MOST_FETCHES_PER_JOB 64

struct store_thread {
	struct writer writer; /* this and the next four belong to the store thread */
	struct entry_list entries_in_hand;
	int64_t committed_ns;
	int64_t prune_due_ns;
	struct reader reader; /* but any thread may use its handle */
	struct mailbox *mailbox;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct watched_device *new_devices;
	struct entry_list entries;
	size_t entry_count; /* with those in hand */
	uint64_t lost_entries;
	TAILQ_HEAD(, store_job) jobs;
	size_t uncollected_jobs;
	uint32_t last_served_uid;
	bool commit_wanted;
	bool has_spans; /* a board's wait in the writer's queue */
	bool prune_wanted;
	bool stopping;
	int64_t max_age_ns;
	uint64_t max_bytes;
	int64_t progress_ns;
	struct timesync_host_info status;
};

/* @extra is written too, but is not kept for another try. */
int store_thread_commit(struct store_thread *store_thread, struct entry *extra, bool is_last);
