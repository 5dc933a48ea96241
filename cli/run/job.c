/*
 * The job stays in our process group, so that terminals and schedulers reach it directly. A signal
 * that was sent to us alone is passed on; one that the job got too must not be, since a second
 * SIGINT or SIGTERM often means "do not clean up". The kernel does not say which it was, so an idle
 * third process of the group, the witness, is asked whether it got the signal as well.
 */
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/io/report.h"

/* Slurm and systemd signal a job's processes one after another. */
#define WITNESS_WAIT_NS (100 * NS_PER_MS)
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

void job_prepare(struct job *job)
{
	int fd;

	/* A standard descriptor that is closed must not become one of ours, and is closed again for
	 * the job. */
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
	/* Were it ignored, no child's status could be had. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &job->callers_sigchld);
}

void job_give_up_input_and_output(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	close(null);
}

/* The child gets SIGKILL when we do, as the one signal that cannot be passed on. */
static pid_t fork_dependent(void)
{
	pid_t parent = getpid(), pid = fork();

	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(EXIT_FAILURE);
	return pid;
}

__attribute__((noreturn)) static void be_witness(int socket, char **argv)
{
	const struct timespec wait = timespec_from_ns(WITNESS_WAIT_NS);
	int number;

	/* A signal for every process named timesync is not one for the group. */
	prctl(PR_SET_NAME, "signal-witness");
	memset(program_invocation_name, 0, strlen(program_invocation_name));
	for (; *argv; argv++)
		memset(*argv, 0, strlen(*argv));
	job_give_up_input_and_output();
	while (recv(socket, &number, sizeof(number), 0) > 0) {
		sigset_t asked;
		bool got_it;

		sigemptyset(&asked);
		sigaddset(&asked, number);
		got_it = sigtimedwait(&asked, NULL, &wait) == number;
		send(socket, &got_it, sizeof(got_it), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* Without a witness, every signal is passed on. */
static void start_witness(struct job *job, char **argv)
{
	int ends[2] = { -1, -1 };

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		job->witness_pid = fork_dependent();
	if (ends[1] >= 0 && job->witness_pid == 0)
		be_witness(ends[1], argv);
	close(ends[1]);
	job->witness = ends[0];
}

static void stop_witness(struct job *job)
{
	if (job->witness_pid > 0 && kill(job->witness_pid, SIGKILL) == 0)
		waitpid(job->witness_pid, NULL, 0);
	close(job->witness);
}

/* Returns 0, or the errno of what failed. */
static int spawn(struct job *job, char **command, const sigset_t *callers_mask)
{
	int ends[2], error = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	job->pid = fork_dependent();
	if (job->pid == 0) {
		sigaction(SIGCHLD, &job->callers_sigchld, NULL);
		sigprocmask(SIG_SETMASK, callers_mask, NULL);
		execvp(command[0], command);
		error = errno;
		_exit(write(ends[1], &error, sizeof(error)) < 0 ? EXIT_FAILURE : EXIT_NOT_FOUND);
	}
	if (job->pid < 0)
		error = errno;
	close(ends[1]);
	if (read(ends[0], &error, sizeof(error)) > 0)
		waitpid(job->pid, NULL, 0);
	close(ends[0]);
	return error;
}

int job_start(struct job *job, char **argv, char **command)
{
	sigset_t all, callers_mask;
	int error;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &callers_mask);
	/* The witness comes second, so that it cannot have seen a signal that the job missed. */
	error = spawn(job, command, &callers_mask);
	if (error) {
		report_error("cannot run %s: %s", command[0], strerror(error));
		return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	start_witness(job, argv);
	job_give_up_input_and_output();
	return 0;
}

static bool job_got_it_too(const struct job *job, int number)
{
	bool got_it = false;

	if (send(job->witness, &number, sizeof(number), MSG_NOSIGNAL) > 0)
		recv(job->witness, &got_it, sizeof(got_it), 0);
	return got_it && getpgid(job->pid) == getpgrp();
}

/* As a container's first process we inherit orphans, so any child is reaped. */
static bool has_ended(struct job *job)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
		if (pid == job->witness_pid && (WIFEXITED(status) || WIFSIGNALED(status)))
			job->witness_pid = 0;
		if (pid != job->pid)
			continue;
		job->is_stopped = WIFSTOPPED(status);
		/* A program that reads the terminal's keys raw sends this to itself alone. */
		job->was_told_to_stop |= job->is_stopped && WSTOPSIG(status) == SIGTSTP;
		job->wait_status = status;
		if (WIFEXITED(status) || WIFSIGNALED(status))
			return true;
	}
	return false;
}

int job_relay_signal(struct job *job)
{
	sigset_t all;

	sigfillset(&all);
	while (!has_ended(job)) {
		int number;

		/* The shell takes the terminal back only when its own child stops. */
		if (job->is_stopped && job->was_told_to_stop) {
			job->was_told_to_stop = false;
			raise(SIGSTOP);
		}
		number = sigwaitinfo(&all, NULL);
		if (number < 0 || number == SIGCHLD)
			continue;
		job->was_told_to_stop |=
			number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
		/* The witness may be stopped too, and then could not answer. */
		if (number == SIGCONT && job->witness_pid > 0)
			kill(job->witness_pid, SIGCONT);
		if (number == SIGCONT || !job_got_it_too(job, number))
			kill(job->pid, number);
		return number;
	}
	stop_witness(job);
	return 0;
}

int job_imitate_end(const struct job *job)
{
	int number = WTERMSIG(job->wait_status);
	sigset_t only;

	if (WIFEXITED(job->wait_status))
		return WEXITSTATUS(job->wait_status);
	/* Our core file would replace the job's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	/* A container's first process does not die of its own signals. */
	return EXIT_SIGNAL_BASE + number;
}
