#include "board_log.h"

#include "lib/base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ROTATE_BYTES (4 << 20)

void board_log_init(struct board_log *log, const struct device_spec *spec, const char *runtime_dir,
		    const char *name)
{
	const char *path = spec_text(spec, "log", NULL);

	*log = (struct board_log){ .fd = -1, .rotates = !path };
	if (path)
		SET_TEXT(log->path, "%s", path);
	else
		SET_TEXT(log->path, "%s/%s.log", runtime_dir, name);
}

int board_log_open(struct board_log *log, struct problem *problem)
{
	/* For reading too, so that a FIFO opens and takes text while nobody listens. */
	int fd = open(log->path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
		      0640);

	if (fd < 0)
		return problem_set(problem, -errno,
				   "cannot write the board's log to %s (%s): choose another log=",
				   log->path, strerror(errno));
	board_log_close(log);
	log->fd = fd;
	return 0;
}

static void rotate(struct board_log *log)
{
	char old_path[PATH_MAX + 2];
	struct problem unused;

	SET_TEXT(old_path, "%s.1", log->path);
	/* If the user has removed the file, a new one is all that is needed. */
	(void)rename(log->path, old_path);
	board_log_open(log, &unused);
}

void board_log_flush(struct board_log *log)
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

void board_log_add(struct board_log *log, uint8_t byte)
{
	log->buffer[log->used++] = (char)byte;
	if (log->used == sizeof(log->buffer))
		board_log_flush(log);
}

void board_log_close(struct board_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
}
