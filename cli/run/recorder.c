#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/io/report.h"
#include "lib/format/runtime_dir.h"
#include "job.h"
#include "private_daemon.h"

/* The file is rewritten while the job runs, in case the node dies or every process is killed, as
 * Slurm does when a script's shell dies. The period grows with the file, which keeps the bytes
 * written each second level. */
#define LEAST_WRITE_PERIOD_NS NS_PER_S
#define JOB_TIME_PER_WRITE_PERIOD 50
/* The period stays short for longer than schedulers wait between SIGTERM and SIGKILL. */
#define ENDING_NS (600 * NS_PER_S)
/* So that writing a long job's file takes a small share of one core. */
#define PAUSE_PER_WRITE_TIME 20
/* Each failure puts a message among the job's own. */
#define PERIOD_AFTER_FAILURE_NS (60 * NS_PER_S)
#define RESTART_WAIT_NS (5 * NS_PER_S)
#define DAEMON_CHECK_PERIOD_MS 250

enum note { NOTE_JOB_STARTED = 's', NOTE_NO_JOB = 'n', NOTE_JOB_ENDING = 'e' };

/* What lives in the recorder's own process. */
struct recording {
	struct recorder *recorder;
	struct private_daemon daemon;
};

static bool has_service(struct data_source *data_source)
{
	struct timesync_host_info host;
	int r = data_source_try_open(data_source);

	if (r == 0)
		r = timesync_describe_host(data_source->ts, &host);
	if (r == 0)
		return true;
	if (r != -ECONNREFUSED)
		report_warning("starting a private daemon, as the service cannot be used: %s",
			       data_source_strerror(data_source, r));
	data_source_close(data_source);
	return false;
}

static bool has_news(const struct recorder *recorder, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = recorder->socket, .events = POLLIN }, 1, timeout_ms) >
	       0;
}

/* Before the job starts, the only news can be that `timesync run` has died. */
static int check_while_waiting(void *context)
{
	struct recording *recording = context;

	return has_news(recording->recorder, 0) ? EXIT_FAILURE :
						  private_daemon_check(&recording->daemon);
}

static bool needs_private_daemon(struct recorder *recorder)
{
	if (recorder->data_source.runtime_dir)
		return false;
	return recorder->is_private || readiness_has_unnamed_spec(&recorder->readiness) ||
	       !has_service(&recorder->data_source);
}

static int await_devices(struct recording *recording)
{
	struct recorder *recorder = recording->recorder;
	struct data_source *data_source = &recorder->data_source;

	if (needs_private_daemon(recorder)) {
		if (private_daemon_start(&recording->daemon, &recorder->readiness.devices))
			return EXIT_FAILURE;
		data_source->runtime_dir = recording->daemon.folder;
	}
	recorder->readiness.check = check_while_waiting;
	recorder->readiness.context = recording;
	if (readiness_wait(&recorder->readiness, data_source) == 0)
		return 0;
	if (has_news(recorder, 0))
		return EXIT_FAILURE;
	private_daemon_show_log(&recording->daemon);
	if (!data_source->runtime_dir)
		report_error("that is the running service; --private starts a daemon for the job");
	return EXIT_FAILURE;
}

/* The job may change its folder, so it is told the full path. */
static int announce_ready(struct recorder *recorder)
{
	const char *given = recorder->data_source.runtime_dir;
	char usual[PATH_MAX], path[PATH_MAX];

	runtime_dir_for_client(usual);
	if (!realpath(given ? given : usual, path))
		return report_error("the daemon's folder is gone: %s", strerror(errno));
	return send(recorder->socket, path, strlen(path) + 1, MSG_NOSIGNAL) < 0 ? EXIT_FAILURE : 0;
}

/* Returns the next note, or 0 once `timesync run` has no more to say. */
static int read_note(const struct recorder *recorder)
{
	unsigned char note;

	return recv(recorder->socket, &note, 1, 0) == 1 ? note : 0;
}

static void keep_daemon_alive(struct recording *recording)
{
	const struct readiness any_device = { .timeout_ns = RESTART_WAIT_NS };

	if (private_daemon_revive(&recording->daemon))
		readiness_wait(&any_device, &recording->recorder->data_source);
}

/* Returns how long to wait before the next time. */
static int64_t write_so_far(struct recorder *recorder, int64_t job_ns, bool is_ending)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), period_ns = LEAST_WRITE_PERIOD_NS;

	if (job_file_write(&recorder->file, &recorder->data_source, &recorder->readiness, false))
		period_ns = PERIOD_AFTER_FAILURE_NS;
	if (!is_ending)
		period_ns = MAX(period_ns, job_ns / JOB_TIME_PER_WRITE_PERIOD);
	return MAX(period_ns, PAUSE_PER_WRITE_TIME * (clock_ns(CLOCK_MONOTONIC) - start_ns));
}

static void write_until_job_ends(struct recording *recording)
{
	struct recorder *recorder = recording->recorder;
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), due_ns = 0, ending_until_ns = 0;

	for (;;) {
		int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (has_news(recorder, now_ns < due_ns ? DAEMON_CHECK_PERIOD_MS : 0)) {
			if (read_note(recorder) != NOTE_JOB_ENDING)
				return;
			ending_until_ns = now_ns + ENDING_NS;
			due_ns = 0;
			continue;
		}
		keep_daemon_alive(recording);
		if (now_ns >= due_ns)
			due_ns = now_ns + write_so_far(recorder, now_ns - start_ns,
						       now_ns < ending_until_ns);
	}
}

static int record(struct recorder *recorder)
{
	struct recording recording = { .recorder = recorder };
	int status = job_file_check(&recorder->file);

	if (status == 0)
		status = await_devices(&recording);
	job_file_begin(&recorder->file);
	if (status == 0)
		status = announce_ready(recorder);
	/* `timesync run` may be killed between starting the job and saying so. */
	if (status == 0 && read_note(recorder) != NOTE_NO_JOB) {
		write_until_job_ends(&recording);
		keep_daemon_alive(&recording);
		status = job_file_write(&recorder->file, &recorder->data_source,
					&recorder->readiness, true);
	}
	data_source_close(&recorder->data_source);
	private_daemon_stop(&recording.daemon);
	return status;
}

int recorder_start(struct recorder *recorder)
{
	sigset_t all, before;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return report_error("cannot make a socket: %s", strerror(errno));
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	recorder->pid = fork();
	if (recorder->pid == 0) {
		recorder->socket = ends[1];
		close(ends[0]);
		setsid();
		job_give_up_input_and_output();
		exit(record(recorder));
	}
	if (recorder->pid < 0)
		report_error("cannot start a process: %s", strerror(errno));
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(recorder->file.replaceable);
	close(ends[1]);
	recorder->socket = ends[0];
	return recv(ends[0], recorder->runtime_dir, sizeof(recorder->runtime_dir), 0) > 0 ?
		       0 :
		       EXIT_FAILURE;
}

static void send_note(const struct recorder *recorder, char note)
{
	send(recorder->socket, &note, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void recorder_note_job_start(const struct recorder *recorder, bool has_started)
{
	if (recorder->pid > 0)
		send_note(recorder, has_started ? NOTE_JOB_STARTED : NOTE_NO_JOB);
}

void recorder_note_job_ending(const struct recorder *recorder)
{
	send_note(recorder, NOTE_JOB_ENDING);
}

int recorder_finish(struct recorder *recorder)
{
	int status;

	if (recorder->pid <= 0)
		return EXIT_FAILURE;
	shutdown(recorder->socket, SHUT_WR);
	if (waitpid(recorder->pid, &status, 0) < 0 || !WIFEXITED(status))
		return report_error("the process that writes %s was killed", recorder->file.path);
	return WEXITSTATUS(status);
}
