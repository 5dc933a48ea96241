#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

/* Global, so that a signal handler can remove it. */
static char temporary_path[PATH_MAX];
static struct file_identity {
	dev_t device;
	ino_t inode;
} * protected_files;
static size_t protected_count;

static void remove_temporary(void)
{
	if (temporary_path[0])
		unlink(temporary_path);
	temporary_path[0] = '\0';
}

static void die_cleanly(int number)
{
	remove_temporary();
	raise(number);
}

static void remove_temporary_at_death(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };
	const struct sigaction action = { .sa_handler = die_cleanly,
					  .sa_flags = (int)SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction old;

		/* Under nohup, a hang-up must stay ignored. */
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
	}
	/* A limit on file size then gives a write error. */
	signal(SIGXFSZ, SIG_IGN);
	atexit(remove_temporary);
}

static int fail(struct output *output)
{
	bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	if (!output->failed)
		report_error("cannot write %s: %s%s", output->name, strerror(errno),
			     full ? "; free some space, or write somewhere else" : "");
	output->failed = true;
	return EXIT_FAILURE;
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* A file with no name yet, of which even SIGKILL leaves nothing. Network file systems have none. */
static int open_unnamed(const char *folder)
{
	return access("/proc/self/fd", X_OK) == 0 ?
		       open(*folder ? folder : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) :
		       -1;
}

/* link() cannot replace a file, so an unnamed one gets a temporary name first. */
static int name_temporary(const struct output *output)
{
	const char *slash = strrchr(output->final_path, '/');
	char source[32];

	if (temporary_path[0])
		return 0;
	SET_TEXT(source, "/proc/self/fd/%d", output->fd);
	SET_TEXT(temporary_path, "%.*s.timesync-%d-%" PRId64,
		 slash ? (int)(slash + 1 - output->final_path) : 0, output->final_path, getpid(),
		 clock_ns(CLOCK_REALTIME));
	return linkat(AT_FDCWD, source, AT_FDCWD, temporary_path, AT_SYMLINK_FOLLOW);
}

/* Beside the final file, since rename() cannot cross file systems. @old is NULL for a new file. */
static int open_temporary(struct output *output, const struct stat *old)
{
	char folder[PATH_MAX];
	const char *slash;

	if (old && access(output->name, W_OK) < 0)
		return -1;
	output->final_path = old ? realpath(output->name, NULL) : strdup(output->name);
	if (!output->final_path)
		return -1;
	slash = strrchr(output->final_path, '/');
	remove_temporary_at_death();
	SET_TEXT(folder, "%.*s", slash ? (int)(slash + 1 - output->final_path) : 0,
		 output->final_path);
	output->fd = open_unnamed(folder);
	if (output->fd < 0) {
		SET_TEXT(temporary_path, "%s.timesync-XXXXXX", folder);
		output->fd = mkostemp(temporary_path, O_CLOEXEC);
	}
	/* Some file systems have no modes, and the file is good without. */
	if (output->fd >= 0)
		fchmod(output->fd, old ? old->st_mode & 0777 : new_file_mode());
	return output->fd;
}

static bool is_protected(const struct stat *file)
{
	for (size_t i = 0; i < protected_count; i++) {
		if (protected_files[i].device == file->st_dev &&
		    protected_files[i].inode == file->st_ino)
			return true;
	}
	return false;
}

void output_protect(const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0 || is_protected(&file))
		return;
	protected_files =
		must_resize(protected_files, protected_count + 1, sizeof(*protected_files));
	protected_files[protected_count++] = (struct file_identity){ file.st_dev, file.st_ino };
}

static bool names_gzip(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcmp(dot, ".gz");
}

int output_open(struct output *output, const char *path)
{
	struct stat old;

	*output = (struct output){ .name = path };
	if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		*output = (struct output){ .name = "standard output", .fd = STDOUT_FILENO };
	else if (stat(path, &old) < 0)
		output->fd = errno == ENOENT ? open_temporary(output, NULL) : -1;
	else if (is_protected(&old))
		return report_error("%s is being read, and would be lost; give another output",
				    path);
	else if (S_ISREG(old.st_mode))
		output->fd = open_temporary(output, &old);
	else
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (output->fd < 0) {
		fail(output);
		free(output->final_path);
		return EXIT_FAILURE;
	}
	output->is_terminal = isatty(output->fd);
	output->buffer = must_resize(NULL, OUTPUT_BUFFER_BYTES, 1);
	/* On a copy of the descriptor, which leaves ours to be synced after the trailer. */
	if (names_gzip(output->name) && !(output->gzip = gzdopen(dup(output->fd), "wb1")))
		return output_close(output, fail(output));
	return 0;
}

int output_open_file(struct output *output, const char *path)
{
	if (output_open(output, path))
		return EXIT_FAILURE;
	if (output->final_path && !output->gzip)
		return 0;
	return output_close(
		output,
		report_error("cannot write to %s; name a regular file, without .gz", output->name));
}

int output_flush(struct output *output)
{
	if (output->is_terminal)
		report_end_progress();
	for (size_t done = 0; done < output->used && !output->failed;) {
		const char *rest = output->buffer + done;
		size_t length = output->used - done;
		ssize_t written = output->gzip ? (ssize_t)gzfwrite(rest, 1, length, output->gzip) :
						 write(output->fd, rest, length);

		if (written > 0)
			done += (size_t)written;
		else if (written == 0 || errno != EINTR)
			fail(output);
	}
	output->used = 0;
	return output->failed ? EXIT_FAILURE : 0;
}

int output_close(struct output *output, int status)
{
	bool keep = output_flush(output) == 0 && status == 0 && output->final_path;

	if (output->gzip && gzclose(output->gzip) != Z_OK)
		fail(output);
	if (keep && (fsync(output->fd) < 0 || name_temporary(output) < 0))
		fail(output);
	if (output->fd != STDOUT_FILENO && close(output->fd) < 0)
		fail(output);
	if (keep && !output->failed && rename(temporary_path, output->final_path) < 0)
		fail(output);
	if (output->final_path)
		remove_temporary();
	free(output->final_path);
	free(output->buffer);
	return status == 0 && output->failed ? EXIT_FAILURE : status;
}

void output_write_in_parts(struct output *output, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		size_t part = MIN(length - done, OUTPUT_BUFFER_BYTES);

		output_advance(output, mempcpy(output_reserve(output, part),
					       (const char *)bytes + done, part));
		done += part;
	}
}

void output_printf(struct output *output, const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		fail(output);
		return;
	}
	output_write(output, text, (size_t)length);
	free(text);
}
