/*
 * Records the two legs of each reading on this machine, for `score --delays`. Each line has a burst
 * of system calls and then a burst of socket echoes, as pairs of nanoseconds.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/util.h"

#define BURSTS 3000
#define READINGS 16
/* Long enough for the processor to go idle, as it does between resyncs. */
#define PAUSE_US 40000

static int64_t read_by_syscall(int unused)
{
	struct timespec now;

	syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int64_t read_by_socket(int fd)
{
	int64_t ns;

	if (write(fd, "?", 1) != 1 || read(fd, &ns, sizeof(ns)) != sizeof(ns))
		exit(EXIT_FAILURE);
	return ns;
}

static void answer(int fd)
{
	char request;

	while (read(fd, &request, 1) == 1) {
		int64_t ns = clock_ns(CLOCK_REALTIME);

		if (write(fd, &ns, sizeof(ns)) != sizeof(ns))
			return;
	}
}

static void record_burst(int64_t (*read_clock)(int fd), int fd)
{
	long long legs_ns[READINGS][2];

	usleep(PAUSE_US);
	for (int i = 0; i < READINGS; i++) {
		int64_t before_ns = clock_ns(CLOCK_REALTIME), ns = read_clock(fd);

		legs_ns[i][1] = clock_ns(CLOCK_REALTIME) - ns;
		legs_ns[i][0] = ns - before_ns;
	}
	for (int i = 0; i < READINGS; i++)
		printf("%lld %lld ", legs_ns[i][0], legs_ns[i][1]);
}

int main(void)
{
	int fds[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0)
		return EXIT_FAILURE;
	child = fork();
	if (child < 0)
		return EXIT_FAILURE;
	close(fds[child > 0]);
	if (child == 0) {
		answer(fds[1]);
		return EXIT_SUCCESS;
	}
	for (int burst = 0; burst < BURSTS; burst++) {
		record_burst(read_by_syscall, fds[0]);
		record_burst(read_by_socket, fds[0]);
		putchar('\n');
	}
	return EXIT_SUCCESS;
}
