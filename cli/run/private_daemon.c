#include "private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/io/report.h"
#include "lib/base/host_identity.h"
#include "lib/format/runtime_dir.h"
#include "readiness.h"

#define DAEMON_NAME "accel-timesyncd"
#define SETTINGS_NAME "settings"
#define LOG_NAME "log"
#define SOCKET_PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)
#define MAX_LOG_LINES_SHOWN 20
/* A process that hangs in a driver cannot be killed, and must not keep the job from ending. */
#define STOP_WAIT_NS (5 * NS_PER_S)

/* A job may outlast the week that the service keeps. */
static const char settings[] = "[daemon]\nhistory_max_age = 3650d\nhistory_max_size = 64G\n";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	remove(path);
	return 0;
}

static void remove_folder(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Returns a descriptor that holds the lock, or -1. The lock also keeps systemd-tmpfiles away. */
static int lock_own_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
		       flock(fd, LOCK_EX | LOCK_NB) == 0))
		return fd;
	close(fd);
	return -1;
}

/* Removes the folders of runs that were killed outright. A run writes its settings only once it
 * holds its folder's lock. */
static void remove_abandoned_folders(const char *prefix)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };

	SET_TEXT(pattern, "%s*/" SETTINGS_NAME, prefix);
	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *folder = found.gl_pathv[i];
		int lock;

		*strrchr(folder, '/') = '\0';
		lock = lock_own_folder(folder);
		if (lock >= 0) {
			remove_folder(folder);
			close(lock);
		}
	}
	globfree(&found);
}

static bool write_settings(int folder)
{
	int fd = openat(folder, SETTINGS_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	bool is_written = fd >= 0 && write(fd, settings, strlen(settings)) > 0;

	return fd >= 0 && close(fd) == 0 && is_written;
}

static bool make_folder_in(struct private_daemon *daemon, const char *parent)
{
	char real_parent[PATH_MAX], prefix[PATH_MAX], folder[PATH_MAX], boot_id[BOOT_ID_SIZE] = "";

	if (!parent || !realpath(parent, real_parent))
		return false;
	/* Hosts may share the parent, and one cannot see another's locks. */
	host_boot_id(boot_id);
	SET_TEXT(prefix, "%s/timesync-run-%.8s-", real_parent, boot_id);
	SET_TEXT(folder, "%sXXXXXX", prefix);
	if (strlen(folder) + sizeof("/" RUNTIME_SOCKET_NAME) > SOCKET_PATH_SIZE)
		return false;
	remove_abandoned_folders(prefix);
	if (!mkdtemp(folder))
		return false;
	daemon->folder_lock = lock_own_folder(folder);
	if (daemon->folder_lock >= 0 && write_settings(daemon->folder_lock)) {
		SET_TEXT(daemon->folder, "%s", folder);
		return true;
	}
	remove_folder(folder);
	close(daemon->folder_lock);
	return false;
}

/* The daemon of the same installation or build folder, else the one on $PATH. */
static void find_program(char path[PATH_MAX])
{
	static const char *const places[] = { ".", "../daemon" };
	char self[PATH_MAX];

	if (realpath("/proc/self/exe", self)) {
		*strrchr(self, '/') = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			snprintf(path, PATH_MAX, "%s/%s/" DAEMON_NAME, self, places[i]);
			if (access(path, X_OK) == 0)
				return;
		}
	}
	snprintf(path, PATH_MAX, DAEMON_NAME);
}

/* A device given by name may be any driver's, so those that no spec covers are added. */
static const char **add_devices(const char **argument, const struct option_list *devices)
{
	bool has_name = false;

	for (size_t i = 0; i < devices->count; i++) {
		if (readiness_driver_of(devices->items[i])) {
			*argument++ = "--device";
			*argument++ = devices->items[i];
		} else {
			has_name = true;
		}
	}
	for (const struct counter_driver *const *driver = counter_drivers; *driver; driver++) {
		bool is_wanted = has_name && (*driver)->automatic;

		for (size_t i = 0; i < devices->count; i++)
			is_wanted &= readiness_driver_of(devices->items[i]) != *driver;
		if (is_wanted) {
			*argument++ = "--device";
			*argument++ = (*driver)->name;
		}
	}
	return argument;
}

__attribute__((noreturn)) static void become_daemon(const struct private_daemon *daemon,
						    pid_t parent)
{
	/* A service manager set these for the job. */
	static const char *const not_ours[] = { "NOTIFY_SOCKET", "LISTEN_FDS", "WATCHDOG_USEC",
						"JOURNAL_STREAM" };
	char program[PATH_MAX], config[PATH_MAX], store[PATH_MAX];
	const char *arguments[4 * OPTION_LIST_SIZE] = { program,    "--runtime-dir", daemon->folder,
							"--config", config,	     "--store",
							store };
	int log = openat(daemon->folder_lock, LOG_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			 0600);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    dup2(log, STDERR_FILENO) < 0)
		_exit(EXIT_FAILURE);
	for (size_t i = 0; i < ARRAY_SIZE(not_ours); i++)
		unsetenv(not_ours[i]);
	find_program(program);
	SET_TEXT(config, "%s/" SETTINGS_NAME, daemon->folder);
	SET_TEXT(store, "%s/store.db", daemon->folder);
	*add_devices(&arguments[7], daemon->devices) = NULL;
	execvp(program, (char *const *)arguments);
	dprintf(STDERR_FILENO, "cannot run " DAEMON_NAME ": %s; install it beside timesync\n",
		strerror(errno));
	_exit(EXIT_FAILURE);
}

static int spawn(struct private_daemon *daemon)
{
	pid_t parent = getpid();

	daemon->pid = fork();
	if (daemon->pid == 0)
		become_daemon(daemon, parent);
	return daemon->pid < 0 ? report_error("cannot start a daemon: %s", strerror(errno)) : 0;
}

int private_daemon_start(struct private_daemon *daemon, const struct option_list *devices)
{
	const char *const parents[] = { getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp" };

	daemon->devices = devices;
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		if (make_folder_in(daemon, parents[i]))
			return spawn(daemon);
	return report_error(
		"there is no folder for a private daemon; set TMPDIR to a short path that you can write in");
}

void private_daemon_show_log(const struct private_daemon *daemon)
{
	char path[PATH_MAX], line[1024];
	FILE *log;

	SET_TEXT(path, "%s/" LOG_NAME, daemon->folder);
	log = daemon->folder[0] ? fopen(path, "re") : NULL;
	if (!log)
		return;
	for (int i = 0; i < MAX_LOG_LINES_SHOWN && fgets(line, sizeof(line), log); i++)
		report_error("%.*s", (int)strcspn(line, "\n"), line);
	fclose(log);
}

static bool has_ended(struct private_daemon *daemon)
{
	if (daemon->pid > 0 && waitpid(daemon->pid, NULL, WNOHANG) != 0)
		daemon->pid = 0;
	return daemon->pid <= 0;
}

int private_daemon_check(struct private_daemon *daemon)
{
	return daemon->folder[0] && has_ended(daemon) ?
		       report_error("the private daemon could not start") :
		       0;
}

bool private_daemon_revive(struct private_daemon *daemon)
{
	if (!daemon->folder[0] || !has_ended(daemon))
		return false;
	report_warning("the private daemon ended, and is started again; its log follows");
	private_daemon_show_log(daemon);
	return spawn(daemon) == 0;
}

void private_daemon_stop(struct private_daemon *daemon)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_WAIT_NS;

	if (!daemon->folder[0])
		return;
	/* It hears no other signal, and nothing that it keeps is needed any more. */
	if (daemon->pid > 0)
		kill(daemon->pid, SIGKILL);
	while (!has_ended(daemon) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		nanosleep(&pause, NULL);
	remove_folder(daemon->folder);
	close(daemon->folder_lock);
	daemon->folder[0] = '\0';
}
