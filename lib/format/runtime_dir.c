#include "runtime_dir.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "page.h"
#include "lib/base/util.h"

static bool from_environment(char path[PATH_MAX], const char *variable, const char *suffix)
{
	const char *value = secure_getenv(variable);

	return value && value[0] && snprintf(path, PATH_MAX, "%s%s", value, suffix) > 0;
}

static void users_own(char path[PATH_MAX])
{
	if (!from_environment(path, "XDG_RUNTIME_DIR", "/timesync"))
		(void)snprintf(path, PATH_MAX, "/tmp/timesync-%u", geteuid());
}

void runtime_dir_for_daemon(char path[PATH_MAX])
{
	if (from_environment(path, "TIMESYNC_RUNTIME_DIR", ""))
		return;
	if (geteuid() == 0)
		(void)snprintf(path, PATH_MAX, "%s", RUNTIME_DIR_SYSTEM);
	else
		users_own(path);
}

void runtime_dir_for_client(char path[PATH_MAX])
{
	struct stat directory;

	if (from_environment(path, "TIMESYNC_RUNTIME_DIR", ""))
		return;
	users_own(path);
	/* Anyone can make a directory under /tmp, so only the user's own is believed. */
	if (access(RUNTIME_DIR_SYSTEM "/" RUNTIME_SOCKET_NAME, F_OK) == 0 ||
	    lstat(path, &directory) < 0 || directory.st_uid != geteuid())
		(void)snprintf(path, PATH_MAX, "%s", RUNTIME_DIR_SYSTEM);
}
