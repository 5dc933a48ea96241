#include "system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

const char *device_root(void)
{
	const char *root = secure_getenv("TIMESYNC_DEVICE_ROOT");

	return root ? root : "";
}

void read_link_name(char *name, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	char target[PATH_MAX];
	va_list arguments;
	ssize_t length;

	va_start(arguments, path_format);
	(void)vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	length = readlink(path, target, sizeof(target) - 1);
	target[MAX(length, 0)] = '\0';
	(void)snprintf(name, size, "%s", basename(target));
}

glob_t find_paths(const char *pattern)
{
	char rooted[PATH_MAX];
	glob_t paths = { 0 };

	SET_TEXT(rooted, "%s%s", device_root(), pattern);
	(void)glob(rooted, 0, NULL, &paths);
	return paths;
}

static int node_problem(const char *path, int error, struct problem *problem)
{
	struct stat node;

	if ((error == EACCES || error == EPERM) && stat(path, &node) == 0)
		return problem_set(problem, -EACCES,
				   "no permission on %s (owner %u, group %u, mode %04o) for user "
				   "%u: join its group, or grant access with a udev rule",
				   path, node.st_uid, node.st_gid, node.st_mode & ALLPERMS,
				   geteuid());
	return problem_set(problem, error == ENOENT ? -ENODEV : -error, "cannot open %s: %s", path,
			   strerror(error));
}

int node_check_access(const char *path, int access_mode, struct problem *problem)
{
	if (faccessat(AT_FDCWD, path, access_mode, AT_EACCESS) < 0)
		return node_problem(path, errno, problem);
	return 0;
}

int node_open(const char *path, int flags, struct problem *problem)
{
	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? node_problem(path, errno, problem) : fd;
}

int node_ioctl(int fd, unsigned long request, void *argument)
{
	return TEMP_FAILURE_RETRY(ioctl(fd, request, argument)) < 0 ? -errno : 0;
}

int counter_from_state(const void *state, size_t size, struct counter **out,
		       struct problem *problem)
{
	*out = malloc(size);
	if (!*out)
		return problem_set(problem, -ENOMEM, "out of memory");
	memcpy(*out, state, size);
	return 0;
}

void counter_free(struct counter *counter)
{
	free(counter);
}

int check_awake(const char *sysfs_device, struct problem *problem)
{
	char status[16];
	const int r = read_text(status, sizeof(status), "%s/power/runtime_status", sysfs_device);

	if (r == -ENOENT || strcmp(status, "active") == 0 || strcmp(status, "unsupported") == 0)
		return 0;
	return problem_set(
		problem, -ENODEV,
		"the device is not read while its power state is '%s'; to keep it awake, "
		"write 'on' to %s/power/control",
		r < 0 ? strerror(-r) : status, sysfs_device);
}

void warn_if_kept_awake(const char *pci_address, struct counter_traits *traits)
{
	char control[16];

	read_text(control, sizeof(control), "%s/sys/bus/pci/devices/%s/power/control",
		  device_root(), pci_address);
	if (strcmp(control, "auto") == 0)
		SET_TEXT(traits->warning,
			 "sampling keeps this GPU from powering down when idle; "
			 "`timesync release %s` lets it sleep",
			 pci_address);
}

int library_load(const char *path, const struct library_symbol *symbols, size_t count, void *table,
		 struct problem *problem)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
	int r = 0;

	if (!library)
		return problem_set(problem, -ENODEV, "no library: %s", dlerror());
	for (size_t i = 0; i < count && r == 0; i++) {
		void *function = dlsym(library, symbols[i].name);

		memcpy((char *)table + symbols[i].offset, &function, sizeof(function));
		if (!function && !symbols[i].optional)
			r = problem_set(problem, -ELIBBAD, "%s has no function %s", path,
					symbols[i].name);
	}
	dlclose(library);
	return r;
}
