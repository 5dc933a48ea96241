#include "path.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#define MOST_LINKS 40 /* as for the kernel */

/* In a user namespace root has another number, which the root directory shows. */
static bool is_trusted(uid_t owner)
{
	struct stat root;

	return owner == 0 || owner == geteuid() || (stat("/", &root) == 0 && owner == root.st_uid);
}

static void go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		*slash = '\0';
}

/* Here the root directory is the empty text. */
static int follow(const char *path, char out[PATH_MAX], int *links_left)
{
	if (path[0] == '/')
		out[0] = '\0';
	for (size_t length; *(path += strspn(path, "/")); path += length) {
		size_t used = strlen(out);
		char target[PATH_MAX] = "";
		struct stat entry;
		int r;

		length = strcspn(path, "/");
		if (length <= 2 && strspn(path, ".") == length) {
			if (length == 2)
				go_up(out);
			continue;
		}
		if (used + length + 2 > PATH_MAX)
			return -ENAMETOOLONG;
		(void)sprintf(out + used, "/%.*s", (int)length, path);
		if (lstat(out, &entry) < 0 || !S_ISLNK(entry.st_mode))
			continue;
		if (!is_trusted(entry.st_uid))
			return -EPERM;
		if (--*links_left < 0)
			return -ELOOP;
		if (readlink(out, target, sizeof(target) - 1) < 0)
			return -errno;
		go_up(out);
		r = follow(target, out, links_left);
		if (r < 0)
			return r;
	}
	return 0;
}

int path_resolve(const char *path, char out[PATH_MAX])
{
	int links_left = MOST_LINKS, r;

	out[0] = '\0';
	if (path[0] != '/' && !getcwd(out, PATH_MAX))
		return -errno;
	if (strcmp(out, "/") == 0)
		out[0] = '\0';
	r = follow(path, out, &links_left);
	if (!out[0])
		(void)snprintf(out, PATH_MAX, "/");
	return r;
}

int make_directories(const char *path, mode_t mode)
{
	char partial[PATH_MAX];
	char *slash = partial;

	SET_TEXT(partial, "%s", path);
	while (*slash && (slash = strchr(slash + 1, '/')) && slash[1]) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
	return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}
