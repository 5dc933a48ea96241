/*
 * The process that finds or starts the daemon and writes the job's file. It has its own session and
 * blocks every signal, so it outlives whatever ends the job, and SIGKILL to the job's group too.
 */
#pragma once

#include <sys/types.h>

#include "job_file.h"

struct recorder {
	/* Set by the options. */
	struct readiness readiness;
	struct data_source data_source;
	struct job_file file;
	bool is_private;

	/* Set by recorder_start(). */
	pid_t pid;
	int socket;
	char runtime_dir[PATH_MAX];
};

/* Returns once the devices convert. Finish it even if this fails. */
int recorder_start(struct recorder *recorder);

/* Nothing is written for a job that has not started. */
void recorder_note_job_start(const struct recorder *recorder, bool has_started);

/* The job was told to end, so SIGKILL may soon reach every process: write often from now on. */
void recorder_note_job_ending(const struct recorder *recorder);

/* Waits until the file is written and the private daemon is gone. */
int recorder_finish(struct recorder *recorder);
