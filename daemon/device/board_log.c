#include "board_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#define ROTATE_BYTES (4 << 20)
/* A line gets a new note once half of the last one's time is over, and a line that is still open at
 * the end of it, as a shell's prompt is, is broken for one. */
#define LONGEST_NOTE_NS (2 * NS_PER_S)
#define SHORTEST_NOTE_NS (20 * NS_PER_MS)

void board_log_init(struct board_log *log, const struct device_spec *spec, const char *runtime_dir,
		    const char *name)
{
	*log = (struct board_log){ .fd = -1,
				   .given_path = spec_text(spec, "log", NULL),
				   .note.length_ns = LONGEST_NOTE_NS };
	SET_TEXT(log->own_path, "%s/%s.log", runtime_dir, name);
	SET_TEXT(log->note.device, "%s", name);
}

static void move_aside(const struct board_log *log)
{
	char old_path[PATH_MAX + 2];

	SET_TEXT(old_path, "%s.1", log->own_path);
	/* If the user has removed the file, a new one is all that is needed. */
	(void)rename(log->own_path, old_path);
}

/* So that `annotate --follow` finds it. */
static void link_to_given_path(const struct board_log *log, const struct stat *given)
{
	char target[PATH_MAX];
	struct stat own;

	if (stat(log->own_path, &own) == 0 && own.st_dev == given->st_dev &&
	    own.st_ino == given->st_ino)
		return;
	move_aside(log);
	if (realpath(log->given_path, target))
		(void)!symlink(target, log->own_path);
}

int board_log_open(struct board_log *log, struct problem *problem)
{
	const char *path = log->given_path ?: log->own_path;
	struct stat file;
	char last = '\n';
	int fd;

	/* It may lead to the log= of an earlier run. */
	if (lstat(log->own_path, &file) == 0 && S_ISLNK(file.st_mode) &&
	    (!log->given_path || strcmp(path, log->own_path) != 0))
		unlink(log->own_path);
	/* For reading too, so that a FIFO opens and takes text while nobody listens. */
	fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0640);
	if (fd < 0)
		return problem_set(problem, -errno,
				   "cannot write the board's log to %s (%s): choose another log=",
				   path, strerror(errno));
	board_log_close(log);
	log->fd = fd;
	log->size = 0;
	log->needs_note = true;
	if (fstat(fd, &file) < 0)
		return 0;
	if (log->given_path)
		link_to_given_path(log, &file);
	if (S_ISREG(file.st_mode))
		log->is_in_line = pread(fd, &last, 1, file.st_size - 1) == 1 && last != '\n';
	return 0;
}

void board_log_describe(struct board_log *log, const struct counter_traits *traits)
{
	unsigned int bits = MIN(traits->bits, traits->hardware_bits ?: 64);
	double wrap_ns = (double)counter_mask(bits) / traits->nominal_hz * 1e9;

	log->note.bits = traits->hardware_bits;
	log->note.length_ns = (int64_t)CLAMP(wrap_ns / 4, SHORTEST_NOTE_NS, LONGEST_NOTE_NS);
	log->needs_note = true;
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
	log->needs_note |= log->torn;
	if (!log->given_path)
		log->size = lseek(log->fd, 0, SEEK_CUR);
}

static void add_note(struct board_log *log, int64_t now_ns)
{
	struct problem unused;

	if (log->is_in_line)
		log->buffer[log->used++] = '\n';
	board_log_flush(log);
	if (log->size >= ROTATE_BYTES) {
		move_aside(log);
		log->size = 0;
		board_log_open(log, &unused);
	}
	log->note.from_ns = now_ns;
	log->needs_note = false;
	log->used = log_note_format(&log->note, log->buffer);
}

void board_log_add(struct board_log *log, uint8_t byte)
{
	bool ends_line = byte == '\n' || byte == '\r';
	int64_t now_ns = clock_ns(CLOCK_REALTIME);
	/* Unsigned, so that a step back of the clock counts as a long time. */
	uint64_t age_ns = (uint64_t)(now_ns - log->note.from_ns);
	bool is_due = log->is_in_line ? age_ns > (uint64_t)log->note.length_ns ||
						log->size >= 2 * ROTATE_BYTES :
					age_ns > (uint64_t)log->note.length_ns / 2 ||
						log->size >= ROTATE_BYTES || log->needs_note;

	if (is_due && !ends_line)
		add_note(log, now_ns);
	log->is_in_line = !ends_line;
	log->buffer[log->used++] = (char)byte;
	if (log->used == sizeof(log->buffer))
		board_log_flush(log);
}

void board_log_close(struct board_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
}
