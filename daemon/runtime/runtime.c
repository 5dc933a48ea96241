#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/path.h"
#include "daemon/base/service_manager.h"
#include "lib/base/small_file.h"
#include "lib/base/util.h"
#include "lib/format/runtime_dir.h"

static int open_directory(struct runtime *runtime, const char *path, struct problem *problem)
{
	struct stat directory;
	int r = path_resolve(path, runtime->path);

	if (r == 0)
		r = make_directories(runtime->path, 0755);
	/* Someone may have put a link where a directory was missing. */
	if (r == 0)
		r = path_resolve(path, runtime->path);
	if (r == -EPERM && lstat(runtime->path, &directory) == 0)
		return problem_set(
			problem, r,
			"the runtime directory is reached through %s, a link that belongs to another user",
			runtime->path);
	if (r == 0)
		runtime->directory =
			open(runtime->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (r < 0 || runtime->directory < 0 || fstat(runtime->directory, &directory) < 0) {
		r = r < 0 ? r : -errno;
		return problem_set(problem, r, "cannot use the runtime directory %s: %s", path,
				   strerror(-r));
	}
	/* Its owner could replace the pages, and so lie to every client. */
	if (!runtime_is_operator(directory.st_uid))
		return problem_set(problem, -EPERM,
				   "the runtime directory %s belongs to another user", path);
	if (directory.st_mode & S_IWOTH)
		return problem_set(
			problem, -EPERM,
			"any user can write in the runtime directory %s; use a folder inside it, or chmod o-w",
			path);
	return 0;
}

/* Not on the directory or the state file: any reader of those could take the lock first. */
static int lock_out_others(struct runtime *runtime, struct problem *problem)
{
	runtime->lock =
		openat(runtime->directory, "lock", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (runtime->lock >= 0 && flock(runtime->lock, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return problem_set(
			problem, -EBUSY,
			"another accel-timesyncd is already running in %s; stop it, or use another --runtime-dir",
			runtime->path);
	return problem_set(problem, -errno, "cannot write in the runtime directory %s: %s",
			   runtime->path, strerror(errno));
}

static int listen_on_socket(struct runtime *runtime, struct problem *problem)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	mode_t mask;
	int r;

	runtime->listener = service_manager_socket();
	if (runtime->listener == -EINVAL)
		return problem_set(
			problem, -EINVAL,
			"systemd passed something other than a listening Unix stream socket");
	if (runtime->listener >= 0)
		return fcntl(runtime->listener, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", runtime->path,
		     RUNTIME_SOCKET_NAME) >= (int)sizeof(address.sun_path))
		return problem_set(
			problem, -ENAMETOOLONG,
			"the runtime directory's path is too long for a socket; use a shorter one than %s",
			runtime->path);
	unlinkat(runtime->directory, RUNTIME_SOCKET_NAME, 0);
	runtime->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mask = umask(0111);
	r = bind(runtime->listener, (struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0 || listen(runtime->listener, SOMAXCONN) < 0)
		return problem_set(problem, -errno, "cannot listen on %s: %s", address.sun_path,
				   strerror(errno));
	return 0;
}

/* IDs that an earlier boot leased count too, though its pages do not. */
static int read_earlier_state(struct runtime *runtime, struct problem *problem)
{
	struct daemon_state state;
	bool is_whole = read_bytes(&state, sizeof(state), "%s/%s", runtime->path,
				   STATE_FILE_NAME) == sizeof(state);
	int r = format_check(&state.format, STATE_MAGIC, PAGE_VERSION);

	if (r == -EPROTONOSUPPORT)
		return problem_set(problem, r,
				   "a newer version of timesync used %s; empty it first",
				   runtime->path);
	if (r == 0 && is_whole && state.next_id < INT64_MAX)
		runtime->first_id = state.next_id;
	return 0;
}

int runtime_open(struct runtime *runtime, const char *path, struct problem *problem)
{
	struct timesync_host_info *host = &runtime->host;
	int r;

	*runtime = (struct runtime){ .directory = -1, .lock = -1, .listener = -1 };
	gethostname(host->host_name, sizeof(host->host_name) - 1);
	host->started_ns = clock_ns(CLOCK_REALTIME);
	host->daemon_pid = getpid();
	runtime->started_monotonic_ns = clock_ns(CLOCK_MONOTONIC);
	r = host_boot_id(host->boot_id);
	if (r < 0)
		return problem_set(problem, r, "cannot read the boot ID from /proc: %s",
				   strerror(-r));
	runtime->boot_tag = host_boot_tag(host->boot_id);
	runtime->time_offsets = host_time_offsets();

	r = open_directory(runtime, path, problem);
	if (r == 0)
		r = lock_out_others(runtime, problem);
	if (r == 0)
		r = read_earlier_state(runtime, problem);
	return r < 0 ? r : listen_on_socket(runtime, problem);
}

int runtime_create_file(const struct runtime *runtime, const char *name, const void *start,
			size_t start_size, size_t size)
{
	static const char draft[] = ".draft";
	int fd, error;

	unlinkat(runtime->directory, draft, 0);
	fd = openat(runtime->directory, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0)
		return -errno;
	/* A hole in a mapped file would be SIGBUS on the day that its file system is full. */
	error = posix_fallocate(fd, 0, (off_t)size);
	errno = ENOSPC;
	if (!error && (write(fd, start, start_size) != (ssize_t)start_size ||
		       renameat(runtime->directory, draft, runtime->directory, name) < 0))
		error = errno;
	if (!error)
		return fd;
	unlinkat(runtime->directory, draft, 0);
	close(fd);
	return -error;
}

int runtime_publish(struct runtime *runtime, uint64_t least_id, struct problem *problem)
{
	struct daemon_state state = { .format = { .version = PAGE_VERSION } };
	struct stat file;
	void *mapping;
	int fd;

	runtime->first_id = MAX(runtime->first_id, least_id);
	memcpy(state.format.magic, STATE_MAGIC, sizeof(state.format.magic));
	memcpy(state.boot_id, runtime->host.boot_id, sizeof(state.boot_id));
	state.next_id = runtime->first_id;

	fd = runtime_create_file(runtime, STATE_FILE_NAME, &state, sizeof(state), sizeof(state));
	if (fd < 0)
		return problem_set(problem, fd, "cannot write in %s: %s", runtime->path,
				   strerror(-fd));
	mapping = fstat(fd, &file) < 0 ?
			  MAP_FAILED :
			  mmap(NULL, sizeof(state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (mapping == MAP_FAILED)
		return problem_set(problem, -ENOMEM, "cannot map the state file");
	runtime->state = mapping;
	runtime->state_inode = file.st_ino;
	return 0;
}

bool runtime_is_operator(uint32_t uid)
{
	return uid == 0 || uid == geteuid();
}

bool runtime_is_intact(const struct runtime *runtime)
{
	struct stat file;

	if (fstatat(runtime->directory, STATE_FILE_NAME, &file, 0) < 0)
		return errno != ENOENT;
	return file.st_ino == runtime->state_inode;
}

void runtime_close(struct runtime *runtime)
{
	if (runtime->state)
		munmap(runtime->state, sizeof(*runtime->state));
	close(runtime->listener);
	close(runtime->lock);
	close(runtime->directory);
}
