/* killed_upgrade STORE N: upgrades a store as the daemon does, and dies half way through write N.
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/store/database.h"

static long writes_left;

static ssize_t write_or_die(int fd, const void *data, size_t size, off_t offset)
{
	if (--writes_left == 0 && pwrite(fd, data, size / 2, offset) >= 0)
		(void)raise(SIGKILL);
	return pwrite(fd, data, size, offset);
}

int main(int argc, char **argv)
{
	sqlite3_vfs *files = sqlite3_vfs_find(NULL);
	struct store store;

	if (argc != 3)
		return EXIT_FAILURE;
	writes_left = strtol(argv[2], NULL, 10);
	files->xSetSystemCall(files, "pwrite", (sqlite3_syscall_ptr)write_or_die);
	files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)write_or_die);
	if (store_open(&store, argv[1], true) < 0)
		return EXIT_FAILURE;
	store_leave_wal_mode(&store);
	store_close(&store);
	return EXIT_SUCCESS;
}
