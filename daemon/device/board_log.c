#include "board_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#define ROTATE_BYTES (4 << 20)
#define LONGEST_NOTE_NS (2 * NS_PER_S)
#define SHORTEST_NOTE_NS (20 * NS_PER_MS)
/* A note lasts no longer than its boot has, so that the next boot cannot reach the same stamps in
 * it. But a line must have the time to end. */
#define FIRST_NOTE_NS (200 * NS_PER_MS)
/* A line that stands still for so long is a prompt, or was cut off by a reset. */
#define PAUSE_NS (30 * NS_PER_MS)

void board_log_init(struct board_log *log, const struct device_spec *spec, const char *runtime_dir,
		    const char *name)
{
	*log = (struct board_log){ .fd = -1,
				   .given_path = spec_text(spec, "log", NULL),
				   .longest_note_ns = LONGEST_NOTE_NS };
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
	log->longest_note_ns = (int64_t)CLAMP(wrap_ns / 4, SHORTEST_NOTE_NS, LONGEST_NOTE_NS);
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

static void add_note(struct board_log *log, int64_t now_ns, bool is_boot)
{
	struct problem unused;

	if (log->needs_note || is_boot)
		log->began_ns = now_ns;
	if (log->is_in_line)
		log->buffer[log->used++] = '\n';
	board_log_flush(log);
	if (log->size >= ROTATE_BYTES) {
		move_aside(log);
		log->size = 0;
		board_log_open(log, &unused);
	}
	log->note.from_ns = now_ns;
	log->note.length_ns = MIN(MAX(now_ns - log->began_ns, FIRST_NOTE_NS), log->longest_note_ns);
	log->note.is_boot = is_boot;
	log->needs_note = log->is_in_line = false;
	log->used = log_note_format(&log->note, log->buffer);
}

void board_log_note_boot(struct board_log *log)
{
	add_note(log, clock_ns(CLOCK_REALTIME), true);
}

/* A line gets a new note once half of the last one's time is over, or half of the boot's. One that
 * is open is broken only if it has to be. */
static bool is_note_due(const struct board_log *log, int64_t now_ns)
{
	int64_t boot_ns = MAX(log->note.from_ns - log->began_ns, SHORTEST_NOTE_NS);
	/* Unsigned, so that a step back of the clock counts as a long time. */
	uint64_t age_ns = (uint64_t)(now_ns - log->note.from_ns);

	if (!log->is_in_line)
		return log->needs_note ||
		       age_ns > (uint64_t)MIN(log->note.length_ns, boot_ns) / 2 ||
		       log->size >= ROTATE_BYTES;
	if (now_ns - log->byte_ns > PAUSE_NS &&
	    (log->needs_note || age_ns > (uint64_t)log->note.length_ns))
		return true;
	return age_ns > (uint64_t)log->longest_note_ns || log->size >= 2 * ROTATE_BYTES;
}

void board_log_add(struct board_log *log, uint8_t byte)
{
	bool ends_line = byte == '\n' || byte == '\r';
	int64_t now_ns = clock_ns(CLOCK_REALTIME);

	if (!ends_line && is_note_due(log, now_ns))
		add_note(log, now_ns, false);
	log->byte_ns = now_ns;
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
