#include "service_manager.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#if HAVE_SYSTEMD

/* The source location would always be this file's. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

void service_manager_notify(const char *state)
{
	sd_notify(false, state);
}

uint64_t service_manager_watchdog_us(void)
{
	uint64_t interval_us;

	return sd_watchdog_enabled(false, &interval_us) > 0 ? interval_us : 0;
}

int service_manager_socket(void)
{
	if (sd_listen_fds(true) <= 0)
		return -ENOENT;
	return sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0 ?
		       SD_LISTEN_FDS_START :
		       -EINVAL;
}

/* The variable alone proves nothing: a child of a service inherits it. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	SET_TEXT(own, "%llu:%llu", (unsigned long long)status.st_dev,
		 (unsigned long long)status.st_ino);
	return strcmp(stream, own) == 0;
}

bool service_manager_log(int priority, const char *device, const char *line)
{
	return stderr_is_journal() &&
	       sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority,
			       device ? "TIMESYNC_DEVICE=%s" : NULL, device, NULL) >= 0;
}

#else

void service_manager_notify(const char *state)
{
}

uint64_t service_manager_watchdog_us(void)
{
	return 0;
}

int service_manager_socket(void)
{
	return -ENOENT;
}

bool service_manager_log(int priority, const char *device, const char *line)
{
	return false;
}

#endif
