#include "store_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/path.h"

/* SQLite locks only bytes near 2^30. */
#define LOCKED_BYTE (INT64_C(1) << 62)

static bool is_file_at(int fd, const char *path)
{
	struct stat held, found;

	return fstat(fd, &held) == 0 && stat(path, &found) == 0 && held.st_dev == found.st_dev &&
	       held.st_ino == found.st_ino;
}

static void close_unless_at(int *fd, const char *path)
{
	if (*fd < 0 || (path && is_file_at(*fd, path)))
		return;
	close(*fd);
	*fd = -1;
}

int store_lock_cover(struct store_lock *lock, const char *path)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = LOCKED_BYTE, .l_len = 1 };

	if (lock->within < 0)
		lock->within = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	/* Whoever can only read the store can lock it too, but not for writing. */
	if (lock->within >= 0 && fcntl(lock->within, F_OFD_SETLK, &range) < 0 &&
	    fcntl(lock->within, F_OFD_GETLK, &range) == 0 && range.l_type == F_WRLCK)
		return -EWOULDBLOCK;
	return 0;
}

int store_lock_take(struct store_lock *lock, const char *path)
{
	char name[PATH_MAX], folder[PATH_MAX];
	int r;

	close_unless_at(&lock->within, path);
	r = store_lock_cover(lock, path);
	SET_TEXT(name, "%s.lock", path);
	close_unless_at(&lock->beside, name);
	if (r < 0 || lock->beside >= 0)
		return r;
	SET_TEXT(folder, "%s", path);
	make_directories(dirname(folder), 0750);
	lock->beside = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (lock->beside >= 0 && flock(lock->beside, LOCK_EX | LOCK_NB) == 0)
		return 0;
	r = -errno;
	close_unless_at(&lock->beside, NULL);
	return r;
}

void store_lock_drop(struct store_lock *lock)
{
	close_unless_at(&lock->within, NULL);
	close_unless_at(&lock->beside, NULL);
}

int64_t store_lock_sign(const struct store_lock *lock, int64_t started_ns)
{
	int64_t last_ns;

	if (pread(lock->beside, &last_ns, sizeof(last_ns), 0) != sizeof(last_ns))
		last_ns = 0;
	/* Emptying it works on a full disk too. */
	if (ftruncate(lock->beside, 0) == 0 &&
	    pwrite(lock->beside, &started_ns, sizeof(started_ns), 0) < 0)
		log_message(LOG_DEBUG, NULL, "cannot write the store's lock: %s", strerror(errno));
	return last_ns;
}
