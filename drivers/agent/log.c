#include "log.h"

#include "lib/base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ROTATE_BYTES (4 << 20)

/* For reading too, so that a FIFO opens and takes text while nobody listens. */
static int open_file(const char *path)
{
	return open(path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0640);
}

int agent_log_open(struct agent_log *log, const char *path, bool rotates, struct problem *problem)
{
	*log = (struct agent_log){ .fd = -1, .rotates = rotates };
	if (!path)
		return 0;
	SET_TEXT(log->path, "%s", path);
	log->fd = open_file(path);
	if (log->fd < 0)
		return problem_set(problem, -errno,
				   "cannot write the board's log to %s (%s): choose another log=",
				   path, strerror(errno));
	return 0;
}

static void rotate(struct agent_log *log)
{
	char old_path[PATH_MAX + 2];
	int fd;

	SET_TEXT(old_path, "%s.1", log->path);
	/* If the user has removed the file, a new one is all that is needed. */
	(void)rename(log->path, old_path);
	fd = open_file(log->path);
	if (fd < 0)
		return;
	close(log->fd);
	log->fd = fd;
}

void agent_log_flush(struct agent_log *log)
{
	size_t length = log->used;

	log->used = 0;
	if (!length || log->fd < 0)
		return;
	/* A full pipe or disk loses text. The halves of two lines must not pass for one. */
	if (log->torn && write(log->fd, "\n", 1) != 1)
		return;
	log->torn = write(log->fd, log->buffer, length) != (ssize_t)length;
	if (log->rotates && lseek(log->fd, 0, SEEK_CUR) >= ROTATE_BYTES)
		rotate(log);
}

void agent_log_add(struct agent_log *log, uint8_t byte)
{
	log->buffer[log->used++] = (char)byte;
	if (log->used == sizeof(log->buffer))
		agent_log_flush(log);
}

void agent_log_close(struct agent_log *log)
{
	agent_log_flush(log);
	if (log->fd >= 0)
		close(log->fd);
}
