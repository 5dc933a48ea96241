/* Runs the user's command as if nothing stood between it and its caller. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct job {
	struct sigaction callers_sigchld;
	pid_t pid;
	pid_t witness_pid;
	int witness;
	bool is_stopped;
	bool was_told_to_stop;
	int wait_status; /* once it has ended */
};

/* Call it first, before any descriptor is opened or any child is started. */
void job_prepare(struct job *job);

/* From here on, every signal is blocked in the caller. Fails with a shell's 126 or 127 if the
 * command cannot be run. */
int job_start(struct job *job, char **argv, char **command);

/* Passes signals on to the job. Returns the number of the next one, or 0 when the job has ended. */
int job_relay_signal(struct job *job);

/* Returns the job's exit status, or dies of the signal that killed it. */
int job_imitate_end(const struct job *job);

/* So that the other end of a pipe sees it close when the job closes it. */
void job_give_up_input_and_output(void);
