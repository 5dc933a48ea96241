#include "scratch.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/io/report.h"

static const char *folder(void)
{
	const char *path = getenv("TMPDIR");

	/* Not /tmp, which is often held in memory. */
	return path && *path ? path : "/var/tmp";
}

int scratch_failed(void)
{
	return report_error("cannot use a scratch file in %s: %s; set TMPDIR to a folder with room",
			    folder(), strerror(errno));
}

int scratch_open(void)
{
	char path[PATH_MAX];
	int fd;

	SET_TEXT(path, "%s/timesync-XXXXXX", folder());
	fd = mkstemp(path);
	if (fd < 0)
		scratch_failed();
	else
		unlink(path);
	return fd;
}
