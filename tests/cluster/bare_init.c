/* Process 1 of a guest that holds only glibc and the archive. It wraps a job as an ordinary user,
 * and converts the stamps that the job printed. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define CLI "/any where/bin/timesync"
#define NOBODY 65534

static void run_as_user(const char *output, char *const *command)
{
	pid_t pid = fork();
	int status = -1;

	if (pid == 0) {
		if (setuid(NOBODY) == 0 && freopen("/dev/null", "r", stdin) &&
		    (!output || freopen(output, "w", stdout)))
			execve(command[0], command, (char *[]){ NULL });
		_exit(EXIT_FAILURE);
	}
	waitpid(pid, &status, 0);
	printf("status %d\n", status);
}

int main(void)
{
	char line[256], ticks[32];
	FILE *printed;

	if (getpid() != 1 || !getenv("TIMESYNC_GUEST"))
		return EXIT_FAILURE;
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (mount("proc", "/proc", "proc", 0, NULL) < 0 ||
	    mount("dev", "/dev", "devtmpfs", 0, NULL) < 0 || chmod("/tmp", 01777) < 0 ||
	    chdir("/tmp") < 0)
		return EXIT_FAILURE;

	run_as_user("job.out",
		    (char *[]){ CLI, "run", "--device", "sim:name=npu,hz=1e9", "--output",
				"job.cal", "--", "/stamping-job", "npu", NULL });
	printed = fopen("job.out", "r");
	while (printed && fgets(line, sizeof(line), printed)) {
		fputs(line, stdout);
		if (sscanf(line, "stamp %*s %31s", ticks) == 1)
			run_as_user(NULL, (char *[]){ CLI, "convert", "--file", "job.cal", "--json",
						      ticks, NULL });
	}
	tcdrain(STDOUT_FILENO);
	return reboot(RB_POWER_OFF);
}
