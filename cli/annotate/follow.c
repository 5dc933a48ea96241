#include "follow.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/report.h"
#include "lib/format/runtime_dir.h"

/* tail(1) knows how to follow a file that is rotated or cut back. */
static void become_tail(const char *path, int output, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
	    dup2(output, STDOUT_FILENO) >= 0)
		execlp("tail", "tail", "-n", "0", "-F", "--", path, NULL);
	_exit(report_error("cannot run tail: %s", strerror(errno)));
}

int annotate_follow(const struct converter *converter, const char *path, struct input **out)
{
	char folder[PATH_MAX], own_log[PATH_MAX];
	pid_t parent = getpid(), child;
	struct stat file;
	int ends[2];

	runtime_dir_for_client(folder);
	SET_TEXT(own_log, "%s/%s.log",
		 converter->data_source.runtime_dir ? converter->data_source.runtime_dir : folder,
		 converter->info.name);
	if (access(path ?: own_log, R_OK) < 0)
		return report_error("cannot follow %s: %s%s", path ? path : own_log,
				    strerror(errno),
				    path ? "" : "; name the log, if it is not an agent's");
	path = path ?: own_log;
	/* tail would wait for the end of a FIFO or a port. */
	if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
		return input_open(path, out);
	if (pipe2(ends, O_CLOEXEC) < 0 || (child = fork()) < 0)
		return report_error("cannot run tail: %s", strerror(errno));
	if (child == 0)
		become_tail(path, ends[1], parent);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	close(ends[1]);
	return input_open(NULL, out);
}
